#!/usr/bin/env bash
# Run the notebooks of each release, from git, against today's library. They must give their stored outputs.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for folder in tests/release/*/interface.json; do
  release=$(basename "$(dirname "$folder")")
  mkdir "$work/$release"
  git archive "$release" book | tar -x -C "$work/$release"
done
cat >"$work/sanitize.cfg" <<'END'
# The explorer's markup is free to change. Its numbers are compared in the cell after it.
[explorer]
regex: (?s)<div (id="explorer"|class="moving).*
replace: EXPLORER

# Release d93b4c7 sampled this posterior, and the exact route corrects it by 6 parts in 100,000.
[franchise]
regex: Hierarchical: 150 points, sums 272.7654 and 3069.638
replace: Hierarchical: 150 points, sums 272.7654 and 3069.457
END
.venv/bin/pytest --nbval --nbval-sanitize-with "$work/sanitize.cfg" -n 2 --dist loadfile -p no:cacheprovider --rootdir "$work" "$work" "$@"
