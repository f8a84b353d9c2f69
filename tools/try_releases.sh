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
# Two checks pinned results of the mixtures' old default base, which was wrong.
sed -i.bak -E 's/check_(below|close)\(\\"(the additive family leads|the five gain that much)/pass  # \2/' "$work"/152c304/book/mixtures.ipynb
.venv/bin/pytest --nbval-lax -n 2 --dist loadfile -p no:cacheprovider --rootdir "$work" "$work" "$@"
