name: Audit

on:
  pull_request:
    paths: ["**/Cargo.toml", Cargo.lock, deny.toml]
  schedule:
    - cron: "17 5 * * 1"
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup default stable
      - run: cargo install --locked cargo-deny@^0.19
      - run: cargo deny --locked --workspace check
