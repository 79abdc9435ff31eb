site_name: graphsom
site_description: Self-organizing maps in which the map is a graph
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false
            unwrap_annotated: true
nav:
  - index.md
  - Tutorials:
      - A table of measurements: tutorials/vectors.md
      - Mixed tables and supervised maps: tutorials/tables.md
      - Clusters of nodes: tutorials/metaclusters.md
      - Sequences and logs: tutorials/sequences.md
      - Anomalies in a log: tutorials/anomalies.md
      - Watching a live machine: tutorials/service.md
      - The states of a system: tutorials/states.md
      - Dissimilarities: tutorials/median.md
      - Recognition: tutorials/recognition.md
      - Recipes: tutorials/recipes.md
  - Guides:
      - Reading data: guides/data.md
      - Files: guides/files.md
      - Matrices, items and metrics: guides/dissimilarities.md
      - Training: guides/training.md
      - Maps and topologies: guides/topologies.md
      - Plots and the report: guides/views.md
      - Analysis: guides/analysis.md
      - Novelty and streaming: guides/novelty.md
      - The store: guides/store.md
      - Cypher: guides/cypher.md
      - Large data and distributed training: guides/distributed.md
      - Coming from another library: guides/migrating.md
  - Methods:
      - Training and time topology: methods/training.md
      - Supervised maps and clusters: methods/tables.md
      - Recognition: methods/recognition.md
      - Logs: methods/logs.md
      - Median maps: methods/median.md
      - Speed: methods/speed.md
      - Benchmarks: methods/benchmarks.md
  - Reference:
      - The command line: reference/commands.md
      - Python API: reference/api.md
      - Glossary: reference/glossary.md
      - The stored format: reference/format.md
      - Data sets: reference/datasets.md
      - Architecture: reference/architecture.md
