"""The logarithm of a smooth function, with its error, from a few dear and perhaps noisy values."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.arrays import Array
from ..core.estimate import EPSILON

_NODES = 10  # a polynomial of degree 7 at most, and two more terms to judge it
_SAFETY = 2.0  # the next two terms are a guess at the error, not a bound
_UNKNOWN = 1e12  # stands for an infinite error, or slope, where there are too few values to tell


class Band(NamedTuple):
    """A logarithm, and how much greater it may be: through the lack of values, and through their errors."""

    value: Array
    doubt: Array
    noise: Array


class Surrogate:
    """Local polynomials through values at x. A value is −inf where the function is 0, and NaN if unknown."""

    def __init__(self, known: dict[float, tuple[float, float]]) -> None:
        self.nodes = np.array(sorted(known))
        self.values, errors = np.array([known[x] for x in self.nodes]).T
        self.good = np.isfinite(self.values)
        self._x, self._y = self.nodes[self.good], self.values[self.good]
        self._errors = errors[self.good] + 16 * EPSILON * np.abs(self._y)
        #: Whether each interval has values at both ends.
        self.spanned = self.good[:-1] & self.good[1:]

    def interval(self, x: Array) -> Array:
        return np.clip(np.searchsorted(self.nodes, x) - 1, 0, len(self.nodes) - 2)

    def __call__(self, x: Array) -> Band:
        band, where = np.empty((3, len(x))), self.interval(x)
        for k in np.unique(where):
            band[:, where == k] = (self._between if self.spanned[k] else self._beyond)(k, x[where == k])
        return Band(*band)

    def _between(self, k: int, x: Array) -> Array:
        low, high = self.nodes[k : k + 2]
        # The two ends come first, and then their neighbours by distance.
        near = np.argsort(np.maximum(low - self._x, self._x - high), kind="stable")[:_NODES]
        return _surest(*(tuple(own[near].tolist()) for own in (self._x, self._y, self._errors)))(x)

    def _beyond(self, k: int, x: Array) -> Array:
        """Past the last value on either side, a fall may stop at once, and a rise may go on."""
        value, top = np.full((2, len(x)), -np.inf)
        if np.all(self.values[k : k + 2] == -np.inf):
            return np.array([value, 0 * x, 0 * x])
        right = int(np.searchsorted(self._x, self.nodes[k], side="right"))
        for last, before in ((right - 1, right - 2), (right, right + 1)):
            if 0 <= last < len(self._x):
                rise, fall, distance = _UNKNOWN, 0.0, np.abs(x - self._x[last])
                if 0 <= before < len(self._x):
                    step, width = self._y[last] - self._y[before], abs(self._x[last] - self._x[before])
                    rise = max(step - self._errors[[last, before]].sum(), 0) / width
                    fall = max(-step, 0) / width
                value = np.maximum(value, self._y[last] - fall * distance)
                top = np.maximum(top, self._y[last] + self._errors[last] + rise * distance)
        return np.array([value, top - value + np.log(2), 0 * x])  # twice, as the function may also be 0


@lru_cache(maxsize=256)  # a new value leaves most intervals their neighbours
def _surest(*known: tuple[float, ...]) -> Callable[[Array], Array]:
    """The band between the first two nodes, from the surest polynomial of any degree, in x or in expit(x).

    Far out, the function is either linear in x or tends to a limit, as a series in exp(−|x|).
    """
    nodes, values, errors = np.array(known)
    ends = low, high = nodes[:2]

    def arch(x: Array) -> Array:
        return 4 * (x - low) * (high - x) / (high - low) ** 2

    def line(x: Array) -> Array:
        return np.array([np.interp(x, ends, values[:2]), _UNKNOWN * arch(x), np.interp(x, ends, errors[:2])])

    # A band is judged at the middle of the interval, on either axis.
    middles = np.array([ends.mean(), np.clip(special.logit(special.expit(ends).mean()), low, high)])
    with np.errstate(all="ignore"):
        bands = [
            line,
            *(band for singular in (False, True) for band in _newton(nodes, values, errors, singular)),
        ]
        best = min(bands, key=lambda band: band(middles)[1:].sum())  # a NaN never beats the first
    least = best(middles)[1].max()

    def surest(x: Array) -> Array:
        band = best(x)
        band[1] = np.maximum(band[1], least * arch(x))
        return band

    return surest


def _newton(nodes: Array, values: Array, errors: Array, singular: bool) -> list[Callable[[Array], Array]]:
    """The bands of the polynomials through the first 2, 3, … nodes, from Newton's form."""
    nodes = special.expit(nodes) if singular else nodes
    gaps = nodes[:, None] - nodes + np.eye(len(nodes))
    differences = np.tril(1 / np.cumprod(gaps, axis=1).T)  # row k takes the values to their kth difference
    terms = differences @ (values - values[0])
    # A node far outside the others says that much less about what lies between them, and a far node says
    # next to nothing of a logarithmic singularity beside the interval.
    spans = np.maximum.accumulate(nodes) - np.minimum.accumulate(nodes)
    sizes = _SAFETY * np.abs(terms) * spans / (spans[1] if singular else np.roll(spans, 1))

    def band(n: int, x: Array) -> Array:
        products = np.ones((n + 2, len(x)))
        np.cumprod((special.expit(x) if singular else x) - nodes[: n + 1, None], axis=0, out=products[1:])
        doubt, noise = sizes[n : n + 2] @ np.abs(products[n:]), np.abs(differences[:n, :n].T @ products[:n])
        return np.array([values[0] + terms[:n] @ products[:n], doubt, errors[:n] @ noise])

    return [partial(band, n) for n in range(2, len(nodes) - 1)]
