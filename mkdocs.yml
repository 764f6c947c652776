site_name: interleave
site_description: Online interleaving experiments for rankers
use_directory_urls: false  # so that the site also opens from the disk
strict: true

theme:
  name: material
  font: false  # no request to another host
  features: [navigation.sections, content.code.copy]

nav:
  - Start:
      - Overview: index.md
      - From install to rollout: start.md
      - Which method: choosing.md
  - Connect:
      - client.md
      - engines.md
      - api.md
      - integration.md
      - events.md
      - import-events.md
      - recommendations.md
  - Run an experiment:
      - experiments.md
      - launch.md
      - sanity-runs.md
      - planned-end.md
      - as-code.md
      - methods.md
      - counterfactual.md
      - duels.md
      - simulation.md
      - learning.md
      - webhook.md
  - Read a result:
      - statistics.md
      - health.md
      - questions.md
      - dashboard.md
      - metrics.md
      - python.md
      - export.md
      - own-logs.md
      - forecast.md
  - Operate:
      - operations.md
      - stores.md
      - evidence/performance.md
      - changelog.md
  - Look up:
      - reference.md
      - files.md
      - hashing.md
      - evidence/calibration.md
      - studies.md
      - architecture.md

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
