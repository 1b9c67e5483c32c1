name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {toolchain: conda, python: "3.11"}
          - {toolchain: system, python: "3.13"}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      GCOPS_TOOLCHAIN: ${{ matrix.toolchain }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.toolchain == 'conda'
      - run: .ci/run
