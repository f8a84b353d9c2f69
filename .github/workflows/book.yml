name: book

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Give the book its address, for the launch buttons
        run: |
          cat >> _config.yml <<END
          repository:
            url: $GITHUB_SERVER_URL/$GITHUB_REPOSITORY
            branch: main
          launch_buttons:
            binderhub_url: https://mybinder.org
            notebook_interface: jupyterlab
          END
      - run: bash .ci/run
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  # The README's two commands, on each system and at both ends of the range of Pythons.
  platforms:
    if: github.event_name != 'schedule'
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.14" }
          - { os: macos-latest, python: "3.13" }
          - { os: windows-latest, python: "3.11" }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Windows'
        run: command -v make || choco install make --no-progress
      - run: make book test

  # The lowest version of each package that the library declares.
  lowest:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make lowest-test

  # Stan, R, PyMC and NumPyro, at their newest. The runner comes with conda.
  interop:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - run: PATH="$PATH:$CONDA/bin" make interop-test

  publish:
    if: github.ref == 'refs/heads/main'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5

  # A job of its own, so that another site's bad day does not stop publication.
  links:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --constraint requirements.lock ".[book]"
      - run: jupyter-book build . --builder linkcheck

  # The newest release of everything, to see drift before a reader does.
  unlocked:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14" # the newest for which POT has a wheel
      - run: make test book LOCK=/dev/null
