"""The law of a sum of jumps, from its Lévy tail, by Euler's inversion of the Laplace transform."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from ...core.arrays import Array
from ...numerics.quadrature import gauss_panels

# The transform is taken on Re λ = 9/y, which folds in e⁻¹⁸ of the tail and magnifies rounding by e⁹.
_DAMPING = 9.0
_STENCIL = np.arange(-4, 6)
_BEHIND, _AHEAD = 40, 2  # the range of log(s/y) that the transform sees
_SMALLEST = 22  # jumps below e⁻²² of the unit are replaced by their mean
_LARGEST_JUMPS = 6  # more than this many of the largest jumps come only when jumps are frequent
_GAUSS = 0.5 + np.array([[-1], [1]]) / math.sqrt(12)
_FLAT = 0.01  # below this λs the kernel is so smooth that its weights are those of the trapezoid rule
_SPARSEST = 8  # far below its standard deviation, a law is inverted at one in this many sizes


@lru_cache(maxsize=8)
def _kernel(steps: int) -> tuple[Any, Any, Array]:
    """λy for each term, the weights that give ψ(λ) from the tail on the lattice, and Euler's weights.

    ψ(λ) = ∫ λe^(−λs) U(s) ds oscillates, but U is smooth in log s. So U is interpolated and the rest
    is integrated exactly. The weights depend on s/y alone, so one set serves every y.
    """
    terms = 40 + steps // 2 if steps < 128 else 256
    beta = _DAMPING + 1j * np.pi * np.arange(terms)
    nodes, weights = gauss_panels(np.array([0.0, 1.0]), 16)
    # Seeded, since it shuffles its nodes.
    lagrange = scipy.interpolate.BarycentricInterpolator(_STENCIL, np.eye(len(_STENCIL)), rng=0)
    basis = lagrange(nodes).T * weights / steps

    def integrand(cells: Array) -> Any:
        """λs·e^(−λs) at these places on the lattice. The terms are powers of one wave."""
        ratio = np.exp(cells / steps - _BEHIND)[..., None]
        waves = np.repeat(np.exp(-1j * np.pi * ratio), terms, axis=-1)
        waves[..., :1] = ratio * np.exp(-_DAMPING * ratio)
        return waves.cumprod(axis=-1) * beta

    kernel = np.zeros(((_BEHIND + _AHEAD) * steps, terms), dtype=complex)
    flat = int(steps * (_BEHIND + math.log(_FLAT / abs(beta[-1]))))
    for cell in range(flat - 5, len(kernel) - 6):
        kernel[cell + _STENCIL] += (basis @ integrand(cell + nodes).view(float)).view(complex)
    kernel[:flat] = integrand(np.arange(float(flat))) / steps
    k = np.arange(terms)
    taper = special.bdtrc(np.maximum(k - terms // 2, -1), terms // 2, 0.5)
    return beta, kernel, math.exp(_DAMPING) * (-1.0) ** k * np.where(k == 0, 0.5, taper)


class SumOfJumps:
    """The laws with Lévy measure t·ρ, for t up to `most`, given the tail and two moments of ρ.

    `log_top` is the log-size above which jumps do not count; `steps` is the lattice's points per unit.
    """

    def __init__(
        self,
        tail: Callable[[Array], Array],
        moments: tuple[float, float],
        log_top: float,
        most: float,
        steps: int,
    ) -> None:
        self.mean, self.second = moments
        self.beta, kernel, self.weights = _kernel(steps)
        log_unit = math.log(self.second / self.mean)
        self.top = _LARGEST_JUMPS * math.exp(log_top)
        count = math.ceil(steps * (math.log(self._end(most)) - log_unit + 16)) + 2
        s = np.exp(log_unit - 16 - _BEHIND + np.arange(count + len(kernel) - 1) / steps)
        self.inside = np.searchsorted(s, np.exp([log_unit - _SMALLEST, log_top + 0.5]))
        values = np.zeros(len(s))
        values[slice(*self.inside)] = tail(s[slice(*self.inside)])
        self.drift = self.mean - values @ s / steps
        # Where the jumps have a greatest size, the law reaches to several times that.
        large = np.average(s, weights=values * s**2)
        self.top = min(self.top, max(math.exp(log_top), 1.5 * _LARGEST_JUMPS * large))
        # Small sizes weigh little in a squared distance, so they can lie further apart.
        y, knee = s[_BEHIND * steps :][:count], math.sqrt(most * self.second) * (12 / steps) ** 2
        place = np.cumsum(np.cbrt(y / knee).clip(1 / _SPARSEST, 1))
        self.rows = np.unique(np.floor(place - place[-1] + 0.5), return_index=True)[1]
        self.y, self.place, self.log_y = y[self.rows], place, np.log(y)
        self.windows, self.kernel = sliding_window_view(values, len(kernel)), kernel.view(float)
        self.real_exponent = np.correlate(values, kernel[:, 0].real)[self.rows]
        self._known = np.full((len(self.rows), len(self.beta)), np.nan, dtype=complex)

    def _exponent(self, rows: slice) -> Any:
        """ψ(β/y) for some of the sizes y. It serves every t, so each row is computed once."""
        new = rows.start + np.flatnonzero(np.isnan(self._known[rows, 0]))
        for k in range(0, len(new), 64):
            starts = self.rows[block := new[k : k + 64]]
            used = slice(*np.maximum(self.inside - starts[[-1, 0]], 0))  # the rest of a window is 0
            self._known[block] = (self.windows[starts, used] @ self.kernel[used]).view(complex)
        return self._known[rows]

    def _end(self, t: float) -> float:
        return t * self.mean + 9 * math.sqrt(t * self.second) + self.top

    def survival(self, t: float, points: int) -> tuple[Array, Array]:
        """Rising sizes, and the chance of exceeding each, from 1 down to 0."""
        # A narrow law far from 0 would need many terms. Chernoff's bound says where it starts, and the
        # origin moves there.
        origin, start = (
            max(0.0, float(np.max((t * self.real_exponent - depth) * self.y / _DAMPING)))
            for depth in (60, 25)
        )
        first = max(int(np.searchsorted(self.y, start - origin)) - 1, 0)
        rows = slice(first, np.searchsorted(self.y, self._end(t) - t * self.drift - origin) + 1)
        y = self.y[rows]
        exponent = self.beta * (origin / y[:, None]) - t * self._exponent(rows)
        # Only a lattice too coarse for so many jumps gives more, and the next one then disagrees with it.
        np.minimum(exponent.real, 100, out=exponent.real)
        transform = special.expm1(exponent)
        chance = -(transform @ (self.weights / self.beta)).real
        low, high = self.place[self.rows[rows][[0, -1]]]
        log_y = np.interp(np.linspace(low, high, points), self.place, self.log_y)
        chance = scipy.interpolate.make_interp_spline(np.log(y), chance, k=7, check_finite=False)(log_y)
        chance = np.maximum.accumulate(np.clip(chance, 0, 1)[::-1])[::-1]
        chance[0], chance[-1] = 1, 0
        y = np.exp(log_y)
        if first == 0:
            y[:3] = 0  # when jumps are rare, nearly all the law lies far below the lattice
        return t * self.drift + origin + y, chance


def quantile_gap(one: tuple[Array, Array], other: tuple[Array, Array]) -> float:
    """∫ (F⁻¹ − G⁻¹)² for two survival functions that are linear between their points."""
    levels = np.sort(np.concatenate([one[1][::-1], other[1][::-1]]), kind="stable")
    widths = levels[1:] - levels[:-1]
    # Two Gauss nodes are exact for the square of a linear function, and avoid the ends of flat parts.
    nodes = levels[:-1] + widths * _GAUSS
    x, y = (np.interp(nodes, chance[::-1], size[::-1]) for size, chance in (one, other))
    return float(np.sum((x - y) ** 2 @ widths)) / 2
