#!/usr/bin/env bash
# Run the notebooks of each release, from git, against today's library. They must run, and pass their own checks.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for folder in tests/release/*/interface.json; do
  release=$(basename "$(dirname "$folder")")
  mkdir "$work/$release"
  git archive "$release" book | tar -x -C "$work/$release"
done
.venv/bin/pytest --nbval-lax -n 2 --dist loadfile -p no:cacheprovider --rootdir "$work" "$work" "$@"
