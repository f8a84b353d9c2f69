#!/usr/bin/env bash
# Run the tests with each dependency of the library at the lowest version that pyproject.toml allows.
# The chapters' stored outputs belong to the locked versions, so they are not compared.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${PYTHON:-python3}" -m venv "$work/venv"
bin=$work/venv/bin
"$bin/python" - >"$work/floors" <<'END'
import tomllib

with open("pyproject.toml", "rb") as file:
    print("\n".join(tomllib.load(file)["project"]["dependencies"]).replace(">=", "=="))
END
"$bin/pip" install --quiet --constraint "$work/floors" --editable ".[book,test]"
"$bin/pytest" -n 2 --dist loadfile -p no:cacheprovider "$@"
