# The hooks call the tools of the active environment, so they are the versions that .ci/run uses.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^(graphsom|storage)/.*\.pyi?$
        pass_filenames: false
      - id: layers
        name: imports point down the layers
        entry: lint-imports
        language: system
        files: ^(graphsom|storage)/.*\.py$
        pass_filenames: false
