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
nav:
  - index.md
  - Tutorials:
      - A table of measurements: vectors.md
      - Mixed tables and supervised maps: tables.md
      - Clusters of nodes: metaclusters.md
      - Sequences and logs: sequences.md
      - Anomalies in a log: anomalies.md
      - Watching a live machine: service.md
      - The states of a system: states.md
      - Dissimilarities: median.md
      - Recognition: recognition.md
      - Recipes: recipes.md
  - Guides:
      - Reading data: data.md
      - Files: files.md
      - Matrices, items and metrics: dissimilarities.md
      - Training: training.md
      - Maps and topologies: topologies.md
      - Plots and the report: views.md
      - Analysis: analysis.md
      - Novelty and streaming: novelty.md
      - The store: store.md
      - Cypher: cypher.md
      - Large data and distributed training: distributed.md
      - Coming from another library: migrating.md
  - Methods:
      - Training and time topology: methods.md
      - Supervised maps and clusters: methods-tables.md
      - Recognition: methods-recognition.md
      - Logs: methods-logs.md
      - Median maps: methods-median.md
      - Speed: speed.md
      - Benchmarks: benchmarks.md
  - Reference:
      - The command line: commands.md
      - Python API: api.md
      - Glossary: glossary.md
      - The stored format: format.md
      - Data sets: datasets.md
      - Architecture: architecture.md
