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

  wheel:
    strategy:
      matrix:
        python: ["3.11", "3.12", "3.13"]
    # The oldest system sets the oldest glibc that the wheel runs on. conda-forge's glslang and
    # headers are new enough for the cooperative-matrix kernels.
    runs-on: ubuntu-22.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - run: tools/wheel
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.python }}
          path: dist/
