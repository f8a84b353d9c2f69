import math
import subprocess
import sys

import numpy as np
import pytest

from crvdep import Additive, Blocks, Compound, Gamma, compound_k, discretize, truncated_distance, wid

NEVER = [math.nan, math.inf, -math.inf, "2", None, True, 1j, -1]
CALLS = {
    "phi": (Compound, [0, 1e9, [1, 2], 10**400]),
    "z": (Additive, [1.0001]),
    "d": (lambda x: Compound(1, d=x), [1, 2.5, 10**5]),
    "a": (lambda x: Additive(0.5, a=x), [0]),
    "rate": (Gamma, [0]),
    "r": (lambda x: truncated_distance(Compound(1), x), [0]),
    "n": (lambda x: discretize(Compound(1), 1, x), [0, 2.5, 10**9]),
    "sizes": (Blocks, [[], [1], [2, 0], [1.5, 2], [[1, 2]], [2, True], 4]),
    "x": (Gamma().tail, [0, [1, "2"], np.array(["1"]), np.ma.array([1.0, 2], mask=[0, 1]), [10**400]]),
    "s": (Compound(1).sum_tail, [0, [1, [2, 3]]]),
}


@pytest.mark.parametrize("name", CALLS)
def test_bad_input_names_the_argument_and_its_range(name):
    call, own = CALLS[name]
    for value in NEVER + own:
        with pytest.raises((ValueError, TypeError), match=rf"^{name}\b.* must be .* in [\[(].*got"):
            call(value)


def test_an_array_names_the_entry_at_fault():
    with pytest.raises(ValueError, match=r"phi\[1, 0\] must be .* got nan"):
        compound_k([[1], [math.nan]])


def test_other_mistakes():
    with pytest.raises(ValueError, match="definition must be one of 'talk', 'published', got 'paper'"):
        wid(Compound(1), definition="paper")
    with pytest.raises(TypeError, match="model must be an instance of Model"):
        wid(Compound)
    with pytest.raises(TypeError, match="marginal must be an instance of Marginal"):
        Additive(0.5, marginal=Gamma)


def test_numpy_scalars_are_ordinary_input():
    assert Compound(np.float32(0.5), d=np.int8(3), a=np.array(2)) == Compound(0.5, d=3, a=2)
    assert Blocks(np.array([2, 3])) == Blocks([2, 3])


def test_the_names_load_nothing_but_numpy_and_the_special_functions():
    """The rest of SciPy would double the time. Write `scipy.optimize.brentq`, which loads when it is used."""
    code = (
        "import sys, numpy, scipy.special; before = set(sys.modules); from crvdep import *; "
        "light = {'crvdep', 'lazy_loader', 'numpy', *sys.stdlib_module_names}; "
        "print(*(name for name in set(sys.modules) - before if name.partition('.')[0] not in light))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "\n"
    )
