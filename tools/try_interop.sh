#!/usr/bin/env bash
# Install Stan, R, PyMC and NumPyro from conda-forge, and run tests/interop in them. Arguments go to pytest.
set -euo pipefail
prefix=${INTEROP_ENV:-$PWD/.interop}
packages=(python=3.12 cmdstan r-base pymc-base numpyro pytest numpy scipy pot matplotlib-base click pandas
    joblib lazy-loader tqdm)

if ! conda=$(type -P micromamba || type -P mamba || type -P conda); then
    echo "This needs micromamba, mamba or conda on PATH, to install Stan and R from conda-forge." >&2
    echo "Install one of them; micromamba is a single file, and Miniforge has the other two." >&2
    exit 1
fi

# The list is written last, so an install that was cut short is done again.
if [[ ! -f $prefix/.packages || $(<"$prefix/.packages") != "${packages[*]}" ]]; then
    if [[ -d $prefix/conda-meta ]]; then action=install; else action=create; fi
    "$conda" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
    echo "${packages[*]}" >"$prefix/.packages"
fi
PYTHONPATH=$PWD "$conda" run --prefix "$prefix" "$prefix/bin/python" -m pytest tests/interop "$@"
