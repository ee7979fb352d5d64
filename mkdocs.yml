# Build the manual with `python -m mkdocs build`, and open site/index.html.
site_name: napari-interp
site_description: Warp, resize and filter 3-D volumes, and see what padding and align_corners did
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/hooks.py

theme:
  name: material
  font: false  # Web fonts would be fetched from the network.
  icon:
    logo: material/cube-scan
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections, navigation.tabs, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [assets/manual.css]
extra:
  # Without a script of this name, the offline plugin would fetch one from the network.
  polyfills: [assets/iframe-worker.js]

markdown_extensions:
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: spacy
            # Types are in the docstrings' own words, and some parameters share one entry.
            docstring_options: {warn_missing_types: false}
            extensions: [docs/docstrings.py]
            members: false
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start:
      - index.md
      - install.md
      - Tutorials:
          - tutorials/inspect-a-ct.md
          - tutorials/two-samplers.md
  # docs/hooks.py lists the guides here, as their index page groups them.
  - How-to guides:
      - how-to/index.md
  - Concepts:
      - Coordinates and align_corners: concepts/coordinates.md
      - concepts/padding.md
      - concepts/interpolation.md
      - concepts/geometry.md
      - concepts/diagnosis.md
      - concepts/performance.md
  - Reference:
      - reference/index.md
      - reference/python.md
      - reference/python-arrays.md
      - reference/python-testing.md
      - reference/commands.md
      - reference/widgets.md
      - reference/3d.md
      - reference/scenes.md
      - reference/measurements.md
      - reference/registration.md
      - reference/recipes.md
      - reference/formats.md
      - reference/dicom.md
      - reference/transforms.md
      - reference/conventions.md
      - reference/diagnosis.md
      - reference/onnx.md
      - reference/ascend.md
      - reference/limits.md
      - reference/benchmark.md
  - Development:
      - CONTRIBUTING.md
      - architecture.md
      - CHANGELOG.md
