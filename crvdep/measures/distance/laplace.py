"""The law of a sum of jumps, from its Lévy tail, by Euler's inversion of the Laplace transform.

With the tail tU, the sum less its mean has E[e^(−λS)] = e^(−tψ(λ)), where ψ(λ) = ∫ λ(e^(−λs) − 1) U(s) ds.
An FFT in log s writes U as a sum of powers c·s⁻ᵖ, and each of them adds c·Γ(1 − p)·λᵖ to ψ. Then

    P(S − origin > y) ≈ Σₖ wₖ Re[(1 − E e^(−βₖ(S − origin)/y)) / βₖ],   βₖ = A + iπk,

where wₖ = (−1)ᵏ eᴬ, halved at k = 0 and tapered by Euler's binomial average.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import scipy
from scipy import special

from ...core.arrays import Array, Complex

_DAMPING = 9.0  # A: it folds in e⁻¹⁸ of the tail, and magnifies rounding by e⁹
_POWER = 1.25  # Re p. It must lie between 1 and 2, and a low one keeps the digits of small sizes

_PADDING = 72  # in log s: 26 reach down to the least jump, and the rest keep the FFT's copies apart
_LEAST_JUMP = 3e-10  # of a typical jump: below it the tail fades out, since the FFT would see a step
_LEAST_SUM = 4e-8  # of a typical jump: the law is inverted from here upwards
_DEVIATIONS = 9  # the law is followed this far above its mean, and then past the largest jumps
_LARGEST_JUMPS = 6  # more than this many of the largest jumps come only when jumps are frequent
_SPARSEST = 8  # far below its standard deviation, a law is inverted at one in this many sizes
_ORIGIN_DEPTH = 60  # the law has less than e⁻⁶⁰ below the origin, which aliasing cannot magnify to matter
_START_DEPTH = 25  # and less than e⁻²⁵ below the first size that is inverted
_GREATEST_EXPONENT = 100  # only a lattice too coarse for the law gives more, and the next one then disagrees
_GAUSS = 0.5 + np.array([[-1], [1]]) / math.sqrt(12)  # the two Gauss nodes on [0, 1]


@lru_cache(maxsize=8)
def _inversion_rule(steps: int, period: int) -> tuple[Complex, Complex, Complex]:
    """βₖ, wₖ/βₖ, and Γ(1 − p)·βₖᵖ with a column for each power. A finer lattice has more terms."""
    terms = 40 + steps // 2 if steps < 128 else 256
    k = np.arange(terms)
    beta = _DAMPING + 1j * np.pi * k
    taper = special.bdtrc(np.maximum(k - terms // 2, -1), terms // 2, 0.5)  # 1 over the first half
    taper[0] = 0.5
    weights = math.exp(_DAMPING) * (-1.0) ** k * taper
    p = _POWER - 2j * np.pi * scipy.fft.fftfreq(period * steps, 1 / steps)
    return beta, weights / beta, np.exp(special.loggamma(1 - p) + p * np.log(beta[:, None]))


class SumOfJumps:
    """The laws with Lévy measure t·ρ, less their means, for t up to `most`.

    ρ has this tail, the second moment `m2`, a `typical` jump and none that counts above `top`. The lattice
    has `steps` sizes to a unit of their logarithm.
    """

    def __init__(
        self, tail: Callable[[Array], Array], m2: float, typical: float, top: float, most: float, steps: int
    ) -> None:
        self.m2 = m2
        self.room_for_jumps = _LARGEST_JUMPS * top
        period = _PADDING + 8 * math.ceil(
            math.log(self._end(most) / typical) / 8
        )  # few periods, for the cache
        self.beta, self.weights, kernel = _inversion_rule(steps, period)

        least = typical * _LEAST_JUMP
        s = least / 40 * np.exp(np.arange(period * steps) / steps)  # from where the fade is e⁻⁴⁰
        jumps = s[s < 4 * top]  # with a margin, so that the tail ends smoothly
        tails = tail(jumps) * np.exp(-least / jumps)
        self.m1 = float(tails @ jumps) / steps
        # Where the jumps have a greatest size, the law reaches to several times that. Otherwise less will do.
        large_jump = 1.5 * np.average(jumps, weights=tails * jumps**2)  # M₃/M₂
        self.room_for_jumps = min(self.room_for_jumps, max(top, _LARGEST_JUMPS * large_jump))

        # Small sizes weigh little in a squared distance, so below a knee only a share of them is kept.
        # A finer lattice lowers the knee, so that refining shows this error too.
        knee = math.sqrt(most * m2) * (12 / steps) ** 2
        y = s[s < 3 * self._end(most)]  # from an origin below the mean
        shares = np.cbrt(y / knee).clip(1 / _SPARSEST, 1) * (y > typical * _LEAST_SUM)
        chosen = np.flatnonzero(np.diff(np.floor(shares.cumsum()), prepend=0))  # at each whole number
        self.y = y[chosen]

        coefficients = scipy.fft.fft(tails * jumps**_POWER, len(s))
        sums = scipy.fft.ifft(kernel * coefficients, overwrite_x=True)
        self.psi = (sums[:, chosen] / self.y**_POWER).T  # ψ(βₖ/y), with a row for each y

    def _end(self, t: float) -> float:
        """A size that S as good as never exceeds."""
        return _DEVIATIONS * math.sqrt(t * self.m2) + self.room_for_jumps

    def _chernoff(self, t: float, depth: float) -> float:
        """A size x with P(S < x) ≤ e^(−depth), from the bound e^(λx − tψ(λ)) at the best λ = A/y."""
        sizes = (t * self.psi[:, 0].real - depth) * self.y / _DAMPING
        return sizes.max(initial=-t * self.m1)

    def survival(self, t: float, points: int) -> Array:
        """A row of rising sizes, and a row with the chance of exceeding each, from 1 down to 0."""
        # A narrow law far from 0 would need many terms, so the origin moves to just below it.
        origin = self._chernoff(t, _ORIGIN_DEPTH)
        first, last = self.y.searchsorted([self._chernoff(t, _START_DEPTH) - origin, self._end(t) - origin])
        rows = slice(max(first - 1, 0), last + 1)

        exponent = self.beta * (origin / self.y[rows, None]) - t * self.psi[rows]
        np.minimum(exponent.real, _GREATEST_EXPONENT, out=exponent.real)
        inverted = -(special.expm1(exponent) @ self.weights).real

        knots = np.log(self.y[rows])
        spline = scipy.interpolate.make_interp_spline(knots, inverted, k=7, check_finite=False)
        log_y = np.interp(np.linspace(0, 1, points), np.linspace(0, 1, len(knots)), knots)
        chance = np.maximum.accumulate(spline(log_y).clip(0, 1)[::-1])[::-1]  # it must not rise
        chance[[0, -1]] = 1, 0
        y = np.exp(log_y)
        if first <= 1:
            # Jumps are rare, and nearly all the law lies far below the lattice. It falls in the first steps.
            y[:3] = 0
        return np.array([origin + y, chance])


def quantile_gap(one: Array, other: Array) -> float:
    """∫ (F⁻¹ − G⁻¹)² for two survival functions that are linear between their points."""
    levels = np.sort(np.append(one[1, ::-1], other[1, ::-1]), kind="stable")
    widths = np.diff(levels)
    # Two Gauss nodes are exact for the square of a linear function, and avoid the ends of flat parts.
    nodes = levels[:-1] + widths * _GAUSS
    x, y = (np.interp(nodes, chance[::-1], sizes[::-1]) for sizes, chance in (one, other))
    return float(np.sum((x - y) ** 2 @ widths)) / 2
