name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  launcher:
    name: ${{ matrix.task }} on ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-latest, macos-latest]
        task: [test, bundle]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
      - run: python packaging/launch.py ${{ matrix.task }}
      # An artifact keeps neither links nor permissions, unless they are inside an archive.
      - if: matrix.task == 'bundle'
        run: tar -czf bundle.tar.gz -C dist .
      - if: matrix.task == 'bundle'
        uses: actions/upload-artifact@v4
        with:
          name: bilinear-studio-${{ runner.os }}-${{ runner.arch }}
          path: bundle.tar.gz
          compression-level: 0
          retention-days: 14
