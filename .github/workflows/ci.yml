name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    # .ci/run installs a browser with Debian's apt-get, as root.
    container: python:3.11-bookworm
    timeout-minutes: 30
    env:
      GRAPHSOM_DATA: /tmp/graphsom-data
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Fetch the public data sets
        env:
          ARCHIVE: ${{ vars.GRAPHSOM_DATA_URL }}
        run: |
          mkdir "$GRAPHSOM_DATA"
          curl --fail --location --output /tmp/data.tar.gz "$ARCHIVE"
          tar --extract --file /tmp/data.tar.gz --directory "$GRAPHSOM_DATA"
      - name: Run every check
        run: |
          git config --global --add safe.directory '*'
          .ci/run
