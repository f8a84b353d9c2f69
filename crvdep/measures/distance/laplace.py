"""The law of a sum of jumps, from its Lévy tail, by Euler's inversion of the Laplace transform.

With the tail tU, the sum S has E[e^(−λS)] = e^(−tψ(λ)), where ψ(λ) = ∫ λe^(−λs) U(s) ds. Then

    P(S > y) ≈ Σₖ wₖ Re[(1 − e^(−tψ(βₖ/y))) / βₖ],   βₖ = A + iπk,

where wₖ = (−1)ᵏ eᴬ, halved at k = 0 and tapered by Euler's binomial average. The sizes s and y lie on one
lattice, evenly spaced in the logarithm, so that every ψ(βₖ/y) is a moving weighted sum of values of U.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from ...core.arrays import Array, Complex
from ...numerics.quadrature import gauss_panels

_DAMPING = 9.0  # A: it folds in e⁻¹⁸ of the tail, and magnifies rounding by e⁹
_STENCIL = np.arange(-4, 6)  # the ten nodes through which U is interpolated on the cell [0, 1]
_BEHIND = 40  # the transform sees log(s/y) down to minus this,
_AHEAD = 2  # and up to this, where e^(−As/y) has died out
_FLAT = 0.01  # below this λs the kernel is so smooth that its weights are those of the trapezoid rule

# The unit of size is M₂/m₁, that of a typical jump.
_LEAST_SUM = 16  # the law is inverted from e⁻¹⁶ of the unit upwards
_LEAST_JUMP = 22  # jumps below e⁻²² of the unit are replaced by their mean
_DEVIATIONS = 9  # the law is followed this far above its mean, and then past the largest jumps
_LARGEST_JUMPS = 6  # more than this many of the largest jumps come only when jumps are frequent
_SPARSEST = 8  # far below its standard deviation, a law is inverted at one in this many sizes

_ORIGIN_DEPTH = 60  # the law has less than e⁻⁶⁰ below the origin, which aliasing cannot magnify to matter
_START_DEPTH = 25  # and less than e⁻²⁵ below the first size that is inverted
_GREATEST_EXPONENT = 100  # keeps the transform finite
_BLOCK = 64  # sizes in one matrix product: neighbours have their zeros in the same places
_GAUSS = 0.5 + np.array([[-1], [1]]) / math.sqrt(12)  # the two Gauss nodes on [0, 1]


def _euler_weights(terms: int) -> Array:
    k = np.arange(terms)
    half = terms // 2
    taper = special.bdtrc(np.maximum(k - half, -1), half, 0.5)  # 1 over the first half of the terms
    taper[0] = 0.5
    return math.exp(_DAMPING) * (-1.0) ** k * taper


def _exponent_weights(beta: Complex, steps: int) -> Complex:
    """The weights that give ψ(β/y) from U, with a row for each s/y and a column for each β.

    λe^(−λs) oscillates, but U is smooth in log s. So U is interpolated and the rest is integrated
    exactly. The weights depend on s/y alone, so one set serves every y.
    """
    nodes, weights = gauss_panels(np.array([0.0, 1.0]), 16)
    # Seeded, since it shuffles its nodes.
    lagrange = scipy.interpolate.BarycentricInterpolator(_STENCIL, np.eye(len(_STENCIL)), rng=0)
    basis = lagrange(nodes).T * weights / steps

    def integrand(places: Array) -> Complex:
        """λs·e^(−λs) at these places on the lattice. The terms are powers of one wave."""
        ratio = np.exp(places / steps - _BEHIND)[..., None]
        waves = np.repeat(np.exp(-1j * np.pi * ratio), len(beta), axis=-1)
        waves[..., :1] = ratio * np.exp(-_DAMPING * ratio)
        return waves.cumprod(axis=-1) * beta

    kernel = np.zeros(((_BEHIND + _AHEAD) * steps, len(beta)), dtype=complex)
    flat = int(steps * (_BEHIND + math.log(_FLAT / abs(beta[-1]))))
    reach = _STENCIL[-1]
    for cell in range(flat - reach, len(kernel) - reach - 1):
        parts = integrand(cell + nodes).view(float)  # real and imaginary, for a faster product
        kernel[cell + _STENCIL] += (basis @ parts).view(complex)
    kernel[:flat] = integrand(np.arange(float(flat))) / steps
    return kernel


@lru_cache(maxsize=8)
def _inversion_rule(steps: int) -> tuple[Complex, Complex, Array]:
    """β, the weights for ψ, and Euler's weights. A finer lattice has more terms."""
    terms = 40 + steps // 2 if steps < 128 else 256
    beta = _DAMPING + 1j * np.pi * np.arange(terms)
    return beta, _exponent_weights(beta, steps), _euler_weights(terms)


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
        self.m1, self.m2 = moments
        self.beta, kernel, self.euler_weights = _inversion_rule(steps)
        self.room_for_jumps = _LARGEST_JUMPS * math.exp(log_top)

        # The lattice of jumps s extends that of sums y by the kernel's reach on both sides.
        log_unit = math.log(self.m2 / self.m1)
        count = math.ceil(steps * (math.log(self._end(most)) - log_unit + _LEAST_SUM)) + 2
        s = np.exp(log_unit - _LEAST_SUM - _BEHIND + np.arange(count + len(kernel) - 1) / steps)
        y = s[_BEHIND * steps :][:count]

        self.support = np.searchsorted(s, np.exp([log_unit - _LEAST_JUMP, log_top + 0.5]))
        inside = slice(*self.support)
        tails = np.zeros(len(s))
        tails[inside] = tail(s[inside])
        self.drift = self.m1 - tails @ s / steps  # the mean of the jumps that were left out

        # Where the jumps have a greatest size, the law reaches to several times that. Otherwise less will do.
        large_jump = np.average(s, weights=tails * s**2)
        enough = max(math.exp(log_top), 1.5 * _LARGEST_JUMPS * large_jump)
        self.room_for_jumps = min(self.room_for_jumps, enough)

        # Small sizes weigh little in a squared distance, so they can lie further apart.
        # `place` grows by 1 from each size at which the law is inverted to the next.
        knee = math.sqrt(most * self.m2) * (12 / steps) ** 2
        self.place = np.cumsum(np.cbrt(y / knee).clip(1 / _SPARSEST, 1))
        self.log_y = np.log(y)
        _, self.chosen = np.unique(np.floor(self.place - self.place[-1] + 0.5), return_index=True)
        self.y = y[self.chosen]

        self.windows = sliding_window_view(tails, len(kernel))
        self.kernel = kernel.view(float)
        self.real_psi = np.correlate(tails, kernel[:, 0].real)[self.chosen]  # ψ(A/y)
        self._known_psi = np.full((len(self.y), len(self.beta)), np.nan, dtype=complex)

    def _psi(self, rows: slice) -> Complex:
        """ψ(β/y) for some of the sizes y. It serves every t, so each row is computed once."""
        missing = rows.start + np.flatnonzero(np.isnan(self._known_psi[rows, 0]))
        for k in range(0, len(missing), _BLOCK):
            block = missing[k : k + _BLOCK]
            starts = self.chosen[block]
            nonzero = slice(*np.maximum(self.support - starts[[-1, 0]], 0))
            self._known_psi[block] = (self.windows[starts, nonzero] @ self.kernel[nonzero]).view(complex)
        return self._known_psi[rows]

    def _end(self, t: float) -> float:
        """A size that the sum as good as never exceeds."""
        return t * self.m1 + _DEVIATIONS * math.sqrt(t * self.m2) + self.room_for_jumps

    def _chernoff(self, t: float, depth: float) -> float:
        """A size x with P(S < x) ≤ e^(−depth), from the bound e^(λx − tψ(λ)) at the best λ = A/y."""
        sizes = (t * self.real_psi - depth) * self.y / _DAMPING
        return max(0.0, float(np.max(sizes)))

    def _invert(self, t: float, origin: float, rows: slice) -> Array:
        """P(S − origin > y) for some of the sizes y."""
        exponent = self.beta * (origin / self.y[rows, None]) - t * self._psi(rows)
        # Only a lattice too coarse for so many jumps gives more, and the next one then disagrees with it.
        np.minimum(exponent.real, _GREATEST_EXPONENT, out=exponent.real)
        return -(special.expm1(exponent) @ (self.euler_weights / self.beta)).real

    def survival(self, t: float, points: int) -> tuple[Array, Array]:
        """Rising sizes, and the chance of exceeding each, from 1 down to 0."""
        # A narrow law far from 0 would need many terms, so the origin moves to just below it.
        origin = self._chernoff(t, _ORIGIN_DEPTH)
        start = self._chernoff(t, _START_DEPTH) - origin
        end = self._end(t) - t * self.drift - origin
        first = max(int(np.searchsorted(self.y, start)) - 1, 0)
        rows = slice(first, np.searchsorted(self.y, end) + 1)

        inverted = self._invert(t, origin, rows)
        spline = scipy.interpolate.make_interp_spline(np.log(self.y[rows]), inverted, k=7, check_finite=False)
        low, high = self.place[self.chosen[rows][[0, -1]]]
        log_y = np.interp(np.linspace(low, high, points), self.place, self.log_y)

        chance = np.clip(spline(log_y), 0, 1)
        chance = np.maximum.accumulate(chance[::-1])[::-1]  # it must not rise
        chance[0] = 1
        chance[-1] = 0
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

    def quantiles(sizes: Array, chance: Array) -> Array:
        return np.interp(nodes, chance[::-1], sizes[::-1])

    difference = quantiles(*one) - quantiles(*other)
    return float(np.sum(difference**2 @ widths)) / 2
