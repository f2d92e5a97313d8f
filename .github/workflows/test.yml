name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  unix:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # make compat takes the release from history
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - if: runner.os == 'macOS'
        run: make test
      # As root, so that no test has a reason to skip.
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y gunicorn socat
          sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" SOLOSOCK_NO_SKIP=1 make test
          sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" SOLOSOCK_NO_SKIP=1 make compat

  windows:
    runs-on: windows-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - run: go test ./...
