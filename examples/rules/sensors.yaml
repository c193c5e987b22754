# Each shot goes with the reading that is within three seconds of it, even if midnight lies between them.
name: frames
when:
  event: file.added
  folder: /field
  key: []
  within: PT3S
  need:
    camera: {name: "cam_*.png", time: {timezone: Europe/Madrid}}
    probe: {name: "probe_*.json", time: {pattern: '_(\d+)\.', format: epoch_ms}}
pipeline:
  nodes:
    gauge: {engine: add-gauge}
    save: {engine: output-writer, after: [gauge]}
---
# What the first job writes fires the second: once a day has 90% of its twelve frames, and no more are coming.
name: days
when:
  event: file.added
  folder: /frames
  key: day
  time: {timezone: Europe/Madrid}
  quiet: PT3S
  need:
    frames: {name: "frame_*.png", expected: 12, share: 90%}
pipeline:
  nodes:
    stitch: {engine: stitch-day}
    save: {engine: output-writer, after: [stitch]}
