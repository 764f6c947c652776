site_name: interleave
site_description: Online interleaving experiments for rankers
use_directory_urls: false  # so that the site also opens from the disk
strict: true

theme:
  name: material
  font: false  # no request to another host
  features: [navigation.sections, content.code.copy]

nav:
  - Overview: index.md
  - start.md
  - Guides:
      - guides/plan.md
      - guides/serve.md
      - guides/engines.md
      - guides/http.md
      - guides/clicks.md
      - guides/conversions.md
      - guides/recommendations.md
      - guides/sanity-runs.md
      - guides/manage.md
      - guides/results.md
      - guides/many-rankers.md
      - guides/lift.md
      - guides/offline.md
      - guides/export.md
      - guides/own-logs.md
      - guides/deploy.md
      - guides/extend.md
  - Reference:
      - reference/experiments.md
      - reference/client.md
      - reference/http.md
      - reference/events.md
      - reference/methods.md
      - reference/statistics.md
      - reference/health.md
      - reference/report.md
      - reference/dashboard.md
      - reference/offline-metrics.md
      - reference/files.md
      - reference/export.md
      - reference/simulation.md
      - reference/learning.md
      - reference/service.md
      - reference/stores.md
      - reference/commands.md
      - reference/hashing.md
      - reference/python.md
  - Evidence:
      - evidence/studies.md
      - evidence/calibration.md
      - evidence/performance.md
      - evidence/sizing.md
      - evidence/testing.md
  - glossary.md
  - architecture.md
  - changelog.md

exclude_docs: |
  *.py
  __pycache__/
not_in_nav: |
  source/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - docs/repository_links.py

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., service]
          options:
            extensions: [docs/bound_methods.py]
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_labels: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            inherited_members: true
            show_if_no_docstring: true
            members_order: source
            filters: ["!^_"]
