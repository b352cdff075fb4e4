name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup default 1.95.0
      - run: packaging/build
      # The paper's references are exact, so this also shows that the platform gives the same bits.
      - run: packaging/try
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/

  advisories:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2

  alma:
    needs: build
    runs-on: ubuntu-latest
    container: almalinux:9
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: ubuntu-latest
          path: dist
      - run: packaging/try

  publish:
    if: github.ref_type == 'tag'
    needs: [build, advisories, alma]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          test -e "dist/cutflow-${GITHUB_REF_NAME#v}-x86_64-unknown-linux-gnu.tar.gz"
          (cd dist && sha256sum cutflow-* > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --draft --notes-file CHANGELOG.md
