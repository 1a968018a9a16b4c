name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-2025, macos-15]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - name: Keep line endings, since tests compare recordings by checksum
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip # with llama.cpp's compiled binding
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface/hub
          key: models-${{ runner.os }}
      - name: Install Qt's libraries, and choose the torch without CUDA
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          python -c "from draftscope.app.cli.qt_libraries import missing_packages; print(*missing_packages(x11=True))" |
            xargs sudo apt-get install -y -qq fonts-dejavu-core fonts-liberation
          echo "PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu" >> "$GITHUB_ENV"
      - run: python scripts/launch.py test
        env:
          # The cached binding may meet another processor on the next runner.
          CMAKE_ARGS: -DGGML_NATIVE=OFF

  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install uv
      - run: python -m scripts.check_wheels
