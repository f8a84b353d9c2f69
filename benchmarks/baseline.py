"""The index of a compound model by the textbook route, as a yardstick.

SciPy's adaptive `quad` integrates G(U₊(s)) over s. At each s, a second `quad` gives U₊ from its
definition, and Brent's method inverts E₁ for G. All tolerances are SciPy's defaults, about 1e-8.
"""

import math
from collections.abc import Callable
from functools import cache

from scipy import integrate, optimize, special


def _g(r: float) -> float:
    if not 1e-200 < r < 500:
        return float(r >= 500)
    return math.exp(-math.exp(optimize.brentq(lambda t: special.exp1(math.exp(t)) - r, -r - 1, 6.5)))


def _cost(sum_tail: Callable[[float], float], d: int) -> float:
    return 2 * d - 2 * integrate.quad(lambda s: _g(sum_tail(s)), 0, math.inf, limit=200)[0]


@cache
def _greatest_cost(d: int) -> float:
    return _cost(lambda s: d * special.exp1(s), d)


def published_index(phi: float, d: int) -> float:
    def sum_tail(s: float) -> float:
        def scores_exceed(u: float) -> float:
            return special.gammaincc(d * phi, s / u) / u if u else 0.0

        return integrate.quad(scores_exceed, 0, 1, weight="alg", wvar=(0, phi - 1))[0]

    return 1 - _cost(sum_tail, d) / _greatest_cost(d)
