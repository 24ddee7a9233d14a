name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # The tests install Debian's packages, such as its Chromium.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with: { go-version: stable, cache: false }
      - uses: actions/setup-node@v7
        with: { node-version: 22 }
      # For the pinned Rust that rebuilds the built-in plugins.
      - uses: mamba-org/setup-micromamba@v2
        with: { init-shell: none }
      - run: |
          apt-get -qq update && apt-get -qq install -y python3-pip python3-venv
          rustup component add clippy rustfmt
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run
