name: test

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
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --locked

  checks:
    runs-on: ubuntu-latest
    # Debian, for its Chromium.
    container: rust:1.95
    steps:
      - uses: actions/checkout@v4
        # The public API is held against an earlier commit.
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run

  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          before: tests/fixtures/lora/bf16/base
          after: tests/fixtures/lora/bf16/merged
          args: |
            --lora=tests/fixtures/lora/bf16/adapter
            --applied-within=0.05
