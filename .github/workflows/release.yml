# Builds everything that we ship. For a tag, it is attached to a draft release; no registry is published to.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # Two builds of a runtime differ, so every platform carries this one.
  runtimes:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: { python-version: "3.12" }
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: python release/dist.py packed --only-runtimes
      - uses: actions/upload-artifact@v7
        with: { name: runtimes, path: packed }

  platform:
    needs: runtimes
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    steps:
      - name: Turn on symbolic links, through which the packages share sources
        run: git config --global core.symlinks true
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: { python-version: "3.12" }
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: actions/download-artifact@v8
        with: { name: runtimes, path: packed }
      - name: Build the binary and the wheel
        run: |
          python -m pip install -r release/requirements.txt
          python release/dist.py dist --runtimes packed/runtimes.bin
      - name: Try them
        run: |
          python -m pip install dist/*.whl
          python -c 'from scorebox import evaluate'
          for command in target/release/scorebox scorebox; do
            "$command" run examples/quickstart/suite.toml -s examples/languages/python/scorer.py --offline
          done
      - uses: actions/upload-artifact@v7
        with: { name: "dist-${{ matrix.target }}", path: dist }

  packages:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Pack the crates and the SDKs
        run: |
          # The host depends on one crate of the plugins' workspace.
          cargo package --locked --workspace --exclude scorebox-python --exclude scorebox-native-bench --exclude xtask \
            --config 'patch.crates-io.scorebox-syntax.path="plugins/sdk/rust/syntax"'
          cargo package --locked --manifest-path plugins/Cargo.toml -p scorebox-sdk -p scorebox-sdk-macros -p scorebox-syntax
          mkdir dist
          cp target/package/*.crate plugins/target/package/*.crate dist
          # npm leaves out symbolic links, so its licence is a copy.
          cp LICENSE host/assets/sdk/js
          npm pack ./host/assets/sdk/js --pack-destination dist
      - uses: actions/upload-artifact@v7
        with: { name: dist-packages, path: dist }

  draft:
    if: github.ref_type == 'tag'
    needs: [platform, packages]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with: { pattern: "dist-*", merge-multiple: true }
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          files=(*)
          sha256sum -- "${files[@]}" > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes "${files[@]}" SHA256SUMS
