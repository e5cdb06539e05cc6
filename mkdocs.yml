site_name: cellwise
site_description: Fast, accurate linear algebra on huge batches of small matrices
use_directory_urls: false  # So that the built site can be read from disk.
exclude_docs: |
  __pycache__/
  /_site/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
extra_css: [width.css]

hooks: [docs/_site/reference_pages.py]
nav:
  - index.md
  - differences.md
  - examples.md
  - Guide:
      - accelerate.md
      - namespace.md
      - fuse.md
      - fused-derivatives.md
      - loops.md
      - linalg.md
      - arrays.md
      - decompositions.md
      - general-matrices.md
      - contraction.md
      - native.md
      - frameworks.md
      - derivatives.md
      - gpu.md
      - oracle.md
      - testing.md
      - reference.md
  - What to expect:
      - performance.md
      - accuracy.md
      - robustness.md
      - support.md
  - API reference:
      - api/cellwise.md
      - api/linalg.md
      - api/epilogues.md
      - api/testing.md
      - api/launch.md
  - Textbook reference:
      - api/reference.md
      - api/reference-lu.md
      - api/reference-structured.md
      - api/reference-products.md
      - api/reference-norms.md
      - api/reference-hermitian.md
      - api/reference-svd.md
      - api/reference-general.md
      - api/reference-tools.md
  - For contributors:
      - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          # The source is read and not imported, so the site needs no built core.
          paths: [src]
          options:
            allow_inspection: false
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/_site/docstrings.py]
            filters: public
            members_order: alphabetical
            show_root_toc_entry: false
            show_source: false
