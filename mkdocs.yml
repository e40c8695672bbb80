site_name: glancelab
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
extra_css: [manual.css]
hooks: [scripts/reference_pages.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            filters: ["!^_"]
            heading_level: 3
            separate_signature: true
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Tutorials: [tutorials/benchmark.md, tutorials/many-models.md, tutorials/first-experiment.md, tutorials/own-model.md]
  - Models against people: [benchmark.md, recorded-trials.md, dynamic-observers.md, analysis.md, figures.md]
  - Experiments: [lab.md, paradigms.md, designs.md, planning.md, languages.md, recruitment.md, stimuli.md]
  - Images and models: [commands.md, images.md, networks.md, scene-models.md, hmax.md, one-shot.md, deformable.md, fragments.md, locating.md, parsing.md, shape.md, clusters.md]
  - Other tools' files: [reading.md, reading-desktop.md, reading-online.md, trial-identity.md, gaze.md, landmarks.md]
  - Reference: [reference/python.md, reference/command-line.md, reference/models.md, reference/stimuli.md, reference/experiments.md, reference/strings.md]
  - About: [studies.md, performance.md, citing.md, formats.md, architecture.md]
