site_name: gsjax
nav:
  - index.md
  - Your own data: own-data.md
  - Labelling: labeling.md
  - Export: export.md
  - Training: training.md
  - Data sets: data.md
  - GPUs and clusters: scaling.md
  - Python: python.md
  - The papers: papers.md
  - Results: results.md
  - Speed: speed.md
  - Config reference: config.md
  - API reference: api.md
  - Architecture: architecture.md
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_source: false
            show_root_heading: true
            members_order: source
            docstring_options: { warn_missing_types: false, warn_unknown_params: true }
