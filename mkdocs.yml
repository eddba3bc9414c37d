# The manual as a site. `make docs` builds it into build/site, and fails on any warning.
site_name: ctcx
site_dir: build/site
use_directory_urls: false  # so that the site also opens from the disk
strict: true
hooks: [ci/mkdocs_hooks.py]  # which is why the paths below start at the repository's root

theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code as the site is built

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - md_in_html
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub does

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false  # read the source, and import nothing
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_", "^__(call|contains|len)__$"]
            heading_level: 2
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

# These are the pages outside docs/ that the manual links to.
not_in_nav: |
  /*/**
  !/docs/**

nav:
  - ctcx: README.md
  - docs/installation.md
  - docs/performance.md
  - Train:
      - docs/api.md
      - docs/torch.md
      - docs/jax.md
      - docs/tensorflow.md
      - docs/keras.md
      - docs/mlx-and-paddle.md
      - docs/gpu.md
      - docs/memory.md
      - docs/recipes.md
      - docs/troubleshooting.md
  - Align:
      - docs/alphabets.md
      - docs/vocabularies.md
      - docs/alignment.md
      - docs/command.md
      - docs/corpora.md
  - Decode:
      - docs/decoding.md
      - docs/language-models.md
      - docs/patterns.md
      - docs/prefix-scores.md
      - docs/ocr.md
  - Switch:
      - docs/migration.md
      - docs/toolkits.md
  - Reference:
      - docs/reference/loss.md
      - docs/reference/text.md
      - docs/reference/speech.md
      - docs/reference/compat.md
      - docs/glossary.md
  - Internals:
      - docs/method.md
      - docs/architecture.md
      - docs/gpu-checks.md
