# In this folder: TIDEMILL_PLUGINS=tides.py tidemill run tides.yaml
name: tides
source: {adapter: gauge, path: gauge.log}
pipeline:
  nodes:
    top: {engine: highest}
    save: {engine: output-writer, after: [top]}
