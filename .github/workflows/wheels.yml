# Builds the packages for Linux, macOS and Windows, and tests each on its own system. It publishes nothing.
name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: wheels-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  PYTHON: python
  CARGO_INCREMENTAL: 0

jobs:
  package:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: linux-x86_64, runner: ubuntu-24.04, kind: x86_64}
          - {name: linux-aarch64, runner: ubuntu-24.04-arm, kind: aarch64}
          - {name: source, runner: ubuntu-24.04, kind: source}
          - {name: macos-arm64, runner: macos-15}
          - {name: windows-x86_64, runner: windows-2025}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Build for Linux
        if: runner.os == 'Linux'
        run: scripts/package ${{ matrix.kind }}
      - name: Build for this system
        if: runner.os != 'Linux'
        run: python -m pip wheel --no-deps --wheel-dir wheelhouse .
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.name }}
          path: wheelhouse
          if-no-files-found: error
      - name: Test the library
        if: matrix.kind != 'source'
        run: cargo test --locked --package voxlane
      - name: Test the package
        run: scripts/test-package wheelhouse/voxlane-*
