# A tag such as v0.1.0 makes a draft release. Started by hand, it only builds the archives.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  audit:
    uses: ./.github/workflows/audit.yml

  build:
    strategy:
      fail-fast: false
      matrix:
        # A program needs a glibc as new as that of the system that built it, hence the older Ubuntu.
        include:
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    env:
      NAME: metasquad-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup default stable
      - name: Build
        run: cargo install --locked --path controller --features temporal --no-track --root "$RUNNER_TEMP/$NAME"
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$("$RUNNER_TEMP/$NAME/bin/metasquad" --version)" = "metasquad ${GITHUB_REF_NAME#v}"
      - name: Run the demo outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          "$NAME/bin/metasquad" demo
      - name: Pack
        run: |
          cd "$RUNNER_TEMP/$NAME"
          mkdir -p share/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,doc/metasquad}
          bin/metasquad man share/man/man1
          bin/metasquad completions bash > share/bash-completion/completions/metasquad
          bin/metasquad completions zsh > share/zsh/site-functions/_metasquad
          bin/metasquad completions fish > share/fish/vendor_completions.d/metasquad.fish
          cp -R "$GITHUB_WORKSPACE"/{LICENSE,README.md,docs,examples/systemd} share/doc/metasquad
          tar -czf "$GITHUB_WORKSPACE/$NAME.tar.gz" -C .. "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.NAME }}
          path: ${{ env.NAME }}.tar.gz
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: [audit, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum metasquad-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes metasquad-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
