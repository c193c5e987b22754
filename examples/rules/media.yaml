# Three rules over one folder. Each group is known by the start of its files' names.
name: image-pairs
when:
  event: file.added
  folder: /field
  key: {pattern: '^(.+)_(?:left|right)\.png$'}
  need:
    left: {name: "*_left.png"}
    right: {name: "*_right.png"}
pipeline:
  nodes:
    combine: {engine: combine-images}
    save: {engine: output-writer, after: [combine]}
---
name: music-mixes
when:
  event: file.added
  folder: /field
  key: {pattern: '^(.+)_sample_'}
  need:
    samples: {name: "*_sample_*", type: "audio/*", count: 2}
pipeline:
  nodes:
    mix: {engine: mix-samples}
    save: {engine: output-writer, after: [mix]}
---
name: whole-recordings
when:
  event: file.added
  folder: /field
  type: "audio/*"
  key: {pattern: '^(.+)_part\d'}
  need:
    first: {name: "*_part1.wav"}
    second: {name: "*_part2.wav"}
pipeline:
  nodes:
    join: {engine: join-recordings}
    save: {engine: output-writer, after: [join]}
