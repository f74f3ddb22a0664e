# Builds the packages for each platform. For a version's tag it also drafts a release, which a
# maintainer then publishes. Nothing goes to a package registry.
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
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check that the tag is the crate's version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Install the Rust that Cargo.toml names
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          echo "RUSTUP_TOOLCHAIN=$version" >>"$GITHUB_ENV"
      - run: packaging/build dist
      - name: Start each package
        run: |
          cd "$RUNNER_TEMP"
          tar -xzf "$GITHUB_WORKSPACE"/dist/*.tar.gz --strip-components 1
          ./patch-desk --version
          python3 -m venv venv
          venv/bin/pip install --no-index "$GITHUB_WORKSPACE"/dist/*.whl
          venv/bin/patch-desk --version
          npm install --prefix npm --offline --ignore-scripts "$GITHUB_WORKSPACE"/dist/*.tgz
          npm/node_modules/.bin/patch-desk --version
      - uses: actions/upload-artifact@v7
        with:
          name: packages-${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: built
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        # Every platform makes the npm launcher, and one copy is enough.
        run: |
          mkdir dist
          for file in built/*/*; do cp "$file" dist; done
          gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes "CHANGELOG.md lists the changes."
