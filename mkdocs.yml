# Build the manual with `mkdocs build --strict`, or read it as you edit with `mkdocs serve`.
site_name: gonadia
site_description: Stage the estrous and spermatogenic cycles from microscope images
use_directory_urls: false  # so that the built site also opens from a folder
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false  # the default would fetch fonts from Google
  palette:
    primary: teal
    accent: teal
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.top]

extra_css: [style.css]
hooks: [docs/generated_pages.py]
watch: [src, README.md, CHANGELOG.md]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: true
            show_source: false
            show_bases: false
            separate_signature: true
            line_length: 90
            members_order: source
            docstring_options:
              warn_missing_types: false  # keyword arguments that a function passes on have no annotation
            filters: ["!^_"]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - install.md
      - accuracy.md
  - Tutorials:
      - tutorials/smears.md
      - tutorials/markers.md
      - tutorials/he.md
      - tutorials/notebook.md
  - How to:
      - how-to/app.md
      - how-to/smears.md
      - how-to/testis.md
      - how-to/markers.md
      - how-to/findings.md
      - how-to/groups.md
      - how-to/study.md
      - how-to/qupath.md
      - how-to/train.md
      - how-to/cluster.md
      - how-to/dog-by-eye.md
  - Help:
      - troubleshooting.md
      - glossary.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/tables.md
      - reference/flags.md
      - reference/images.md
      - reference/sheets.md
      - reference/protocols.md
      - reference/models.md
      - reference/speed.md
  - The project:
      - changelog.md
      - contributing.md
      - retraining.md
