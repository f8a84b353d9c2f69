"""Fitting the series of a family to as few values of its index as will do. `series.py` defines u, s and x.

1. Walk from the middle towards each bound, to a cut at which the index is all but at the end of its reach.
2. Between the two cuts, add values near Chebyshev's points in s.
3. Fit x(s) by weighted least squares, with the fewest terms that pass leave-one-out cross-validation.
4. If none do, add more values. If that fails too, fit each half on its own.
"""

import bisect
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from numpy.polynomial import Chebyshev, chebyshev

from ..core.arrays import Array
from ..core.estimate import AccuracyError, Estimate
from .series import WIDTH, IndexSeries, Logits

LEAST_JUMP = 1e-7  # a greater change of the index between two neighbouring floats is a jump
_FLAT = 1e-8  # a change of the index below this, beyond its errors, is neither a rise nor a fall
_PROMISE = 333  # the greatest error of a series, in goals, beyond that of the index itself
_WHOLE_SIZES = range(21, 130, 4)  # the numbers of values to try for a single series
_PART_SIZES = (13, 17)  # and for a piece: few, since one that holds a kink must be halved anyway
_TERMS_PER_VALUE = 0.85  # with more, too few values are left over to check the fit
_MOST_VALUES = 3000  # enough for a few kinks, and a refusal of noise
_CHECKS = 2000  # the points at which a finished series is examined


class Node(NamedTuple):
    """One value of the index. Nodes sort by x."""

    x: float
    parameter: float
    value: Estimate


def _rises(piece: Chebyshev) -> bool:
    s = np.interp(chebyshev.chebpts2(_CHECKS), [-1, 1], piece.domain)
    return piece.deriv()(s).min() > 0


def _shortest_series(s: Array, x: Array, allowed: Array, most_terms: int) -> tuple[Chebyshev, Array] | None:
    """The shortest rising series through the end points that predicts each other x from all the rest.

    It comes with those misses, as shares of what is allowed.
    """
    domain = s[[0, -1]]
    y = (2 * s[1:-1] - domain.sum()) / np.ptp(domain)
    allowed = allowed[1:-1]

    # The series is the line through the ends, plus multiples of Tₖ₊₂ − Tₖ, which vanish at both.
    line = [(x[0] + x[-1]) / 2, (x[-1] - x[0]) / 2]
    count = min(int(_TERMS_PER_VALUE * len(y)), len(y) - 3, most_terms)
    basis = np.eye(count + 2, count, -2) - np.eye(count + 2, count)
    design = chebyshev.chebvander(y, count + 1) @ basis / allowed[:, None]
    response = (x[1:-1] - chebyshev.chebval(y, line)) / allowed

    # One factorisation serves every length: column k of each matrix belongs to the fit with k + 1 terms.
    q, r = np.linalg.qr(design)
    effects = q.T @ response
    residuals = response[:, None] - np.cumsum(q * effects, axis=1)
    leverage = np.cumsum(q**2, axis=1)
    left_out_misses = np.abs(residuals) / np.maximum(1 - leverage, 1e-14)

    for length in np.flatnonzero(left_out_misses.max(axis=0) <= 1) + 1:
        multiples = scipy.linalg.solve_triangular(r[:length, :length], effects[:length])
        terms = basis[: length + 2, :length] @ multiples + np.pad(line, (0, int(length)))
        piece = Chebyshev(terms, domain)
        if _rises(piece):
            return piece, left_out_misses[:, length - 1]
    return None


def _extended(values: Array) -> Array:
    """With one more value at each end, as far out again as the whole range."""
    return np.r_[2 * values[0] - values[-1], values, 2 * values[-1] - values[0]]


def _allowed_in_x(u: Array, x: Array, allowed_in_u: Array) -> Array:
    """How far each x may move, either way, before u has moved by what is allowed."""
    u = np.sort(u)  # noise may have put the values out of order
    known = _extended(u), _extended(x)  # a move may pass an end
    up = np.interp(u + allowed_in_u, *known) - x
    down = x - np.interp(u - allowed_in_u, *known)
    return np.maximum(np.minimum(up, down), 1e-15)


def _rises_by(left: Node, right: Node, amount: float) -> bool:
    """Whether the index surely rises by more than this from one node to another."""
    return right.value - left.value > amount + left.value.error + right.value.error


def edges_and_terms(pieces: Sequence[Chebyshev]) -> tuple[Array, Array]:
    longest = max(map(len, pieces))
    edges = np.r_[[piece.domain[0] for piece in pieces], pieces[-1].domain[1]]
    return edges, np.array([np.pad(piece.coef, (0, longest - len(piece))) for piece in pieces])


class SeriesFit:
    """Values of one family's index, in the order in which it rises."""

    def __init__(
        self, index: Callable[[float], Estimate], logits: Logits, ends: list[Estimate], name: str, goal: float
    ) -> None:
        self.goal = goal  # the miss allowed in the index, at a value left out of the fit
        self.tail_goal = goal**0.47  # the same in u, which binds near the ends of the reach
        self.near = goal / 0.3  # the series goes this near each end of the reach, if the index is so accurate
        self.index = index
        self.logits = logits
        self.name = name
        self.nodes = [Node(-math.inf, logits.first, min(ends)), Node(math.inf, logits.last, max(ends))]
        self.attempts = 0
        self.worst_miss = 0.0  # in the index: the greatest that the fits leave possible
        if not _rises_by(self.nodes[0], self.nodes[1], _FLAT):
            raise self._not_monotone()

    def fit(self, middle: float) -> tuple[Array, Array, float]:
        """The edges of the pieces, their terms, and the error. The search starts from this parameter."""
        start = float(self.logits.x(middle))
        self._add(start, *self.nodes)
        left = self._cut(0, start)
        right = self._cut(-1, start)
        if not (-math.inf < left.x < right.x < math.inf and left.value < right.value):
            raise self._too_rough()

        edges, terms = edges_and_terms(self._pieces(left, right, _WHOLE_SIZES))
        error = self._error(IndexSeries(self.logits, edges, terms, math.nan), left, right)
        if error > _PROMISE * self.goal + 10 * max(node.value.error for node in self.nodes):
            raise self._too_rough()
        return edges, terms, error

    def _not_monotone(self) -> ValueError:
        bounds = tuple(sorted([self.logits.first, self.logits.last]))
        return ValueError(f"the index of {self.name} must rise or fall throughout bounds, got {bounds}")

    def _too_rough(self) -> AccuracyError:
        return AccuracyError(f"the index of {self.name} is too rough to tabulate; narrow bounds")

    def _add(self, x: float, left: Node, right: Node) -> bool:
        """Compute the index at an x between two neighbours. False if floats have no room there."""
        self.attempts += 1
        if self.attempts > _MOST_VALUES:
            raise self._too_rough()

        parameter = float(self.logits.parameter(x))
        x = float(self.logits.x(parameter))  # that of the rounded parameter
        if not left.x < x < right.x:
            if _rises_by(left, right, LEAST_JUMP):
                raise ValueError(
                    f"the index of {self.name} jumps from {left.value:.8g} to {right.value:.8g} at "
                    f"{parameter:g}; keep bounds to one side of that"
                )
            return False

        bisect.insort(self.nodes, Node(x, parameter, self.index(parameter)))
        values, errors = np.array([(node.value, node.value.error) for node in self.nodes]).T
        surely_reached = np.maximum.accumulate(values - 2 * errors)
        if np.any(surely_reached > values + 2 * errors + _FLAT):
            raise self._not_monotone()
        return True

    def _cut(self, side: int, start: float) -> Node:
        """A node close to one end of the reach, 0 or −1, that can still be told from that end."""
        end = self.nodes[side].value
        inwards = 1 if side == 0 else -1
        span = np.ptp(self.logits.reach)

        def distance(node: Node) -> float:
            """From the end, in units of what is near enough."""
            near = min(self.near + 3 * (node.value.error + end.error), span / 10)
            return inwards * (node.value - end) / near

        def too_close(node: Node) -> bool:
            accurate = node.value.error < self.near / 100
            return distance(node) < (0.02 if accurate else 0.4)

        while True:
            nodes = self.nodes[::inwards]
            last_too_close = max(k for k, node in enumerate(nodes) if too_close(node))
            outer, inner = nodes[last_too_close : last_too_close + 2]
            if distance(inner) <= 1:
                return inner

            if math.isinf(outer.x):
                # Double the way from the start, but not far past where a slope of 1 would lead.
                travelled = abs(inner.x - start)
                x = inner.x - inwards * min(max(2, travelled), 3 + math.log(distance(inner)))
                # The slope may be much less, so go on by a quarter at least.
                x = inner.x - inwards * max(abs(x - inner.x), travelled / 4)
            elif math.isinf(inner.x):
                x = outer.x + inwards * max(2, abs(outer.x - start))
            else:
                x = (outer.x + inner.x) / 2
            if not self._add(x, *sorted([outer, inner])):
                return inner

    def _between(self, left: Node, right: Node) -> tuple[list[Node], Array]:
        """The nodes from one to another, and s at each."""
        nodes = [node for node in self.nodes if left.x <= node.x <= right.x]
        values = np.clip([node.value for node in nodes], left.value, right.value)
        return nodes, np.arcsinh(self.logits.u(values) / WIDTH)

    def _fill(self, left: Node, right: Node, size: int) -> None:
        """Add nodes up to this number. Halving the widest gap in angle leads towards Chebyshev's points."""
        present = len(self._between(left, right)[0])
        for _ in range(size - present):
            nodes, s = self._between(left, right)
            domain = s[[0, -1]]
            angle = np.arccos(np.interp(s, domain, [1, -1]))
            widest = np.argsort(-np.diff(angle))[:3]  # floats may have no room in the first
            for k in widest:
                gap = slice(k, k + 2)
                wanted_s = np.interp(-np.cos(angle[gap].mean()), [-1, 1], domain)
                x = np.interp(wanted_s, s[gap], [node.x for node in nodes[gap]])
                if self._add(x, *nodes[gap]):
                    break

    def _fit(self, nodes: list[Node], s: Array, most_terms: int) -> Chebyshev | None:
        """One piece through these nodes, if one meets the goal."""
        x, noise = np.array([(node.x, node.value.error) for node in nodes]).T
        # u is measured from the nearer end of the reach, which has its own error.
        noise += np.where(s < 0, self.nodes[0].value.error, self.nodes[-1].value.error)
        u = WIDTH * np.sinh(s)
        index_slope = self.logits.index_slope(u)
        allowed_in_u = np.minimum(self.goal / index_slope, self.tail_goal) + noise / index_slope

        fitted = _shortest_series(s, x, _allowed_in_x(u, x, allowed_in_u), most_terms)
        if fitted is None:
            return None
        piece, shares = fitted
        allowed_in_index = (allowed_in_u * index_slope)[1:-1]
        self.worst_miss = max(self.worst_miss, np.max(shares * allowed_in_index))
        return piece

    def _pieces(self, left: Node, right: Node, sizes: Sequence[int]) -> list[Chebyshev]:
        """One series if it can be had, and otherwise those of the two halves."""
        if not _rises_by(left, right, self.near):
            return [self._line(left, right)]

        for size in sizes:
            self._fill(left, right, size)
            nodes, s = self._between(left, right)
            piece = self._fit(nodes, s, sizes[-1]) if len(nodes) > 8 else None  # fewer cannot check a fit
            if piece is not None:
                return [piece]

        middle = np.abs(s - s[[0, -1]].mean()).argmin()
        if s[0] < s[middle] < s[-1]:
            lower_half = self._pieces(left, nodes[middle], _PART_SIZES)
            upper_half = self._pieces(nodes[middle], right, _PART_SIZES)
            return lower_half + upper_half
        if _rises_by(left, right, LEAST_JUMP):
            # Nothing has come between the two ends yet. Halving on finds the climb, or names the jump.
            self._fill(left, right, len(nodes) + _PART_SIZES[0])
            return self._pieces(left, right, _PART_SIZES)
        return [self._line(left, right)]

    def _line(self, left: Node, right: Node) -> Chebyshev:
        """A straight piece, where the index rises so little that all of the rise may count as error."""
        self.worst_miss = max(self.worst_miss, right.value - left.value)
        _, s = self._between(left, right)
        return Chebyshev([(left.x + right.x) / 2, (right.x - left.x) / 2], s[[0, -1]])

    def _error(self, series: IndexSeries, left: Node, right: Node) -> float:
        """The greatest error in the index of a series between these cuts, whichever way it is read."""
        nodes, _ = self._between(left, right)
        parameters, values, noise = np.array([(n.parameter, n.value, n.value.error) for n in nodes]).T
        at_nodes = np.abs(series.index(parameters) - values).max()

        s = np.linspace(series.edges[0], series.edges[-1], _CHECKS + 1)
        indices = self.logits.index(WIDTH * np.sinh(s))
        round_trip = np.abs(series.index(series.parameter(indices)) - indices).max()

        # Between nodes the miss can be a few times the goal, even where no node shows one.
        miss = max(self.worst_miss, at_nodes, round_trip, 3 * self.goal)
        # Beyond a cut, the line and the truth both lie between the index there and the end of the reach.
        low, high = self.logits.reach
        beyond_cuts = max(values[0] - low + noise[0], high - values[-1] + noise[-1])
        return float(max(2 * miss + noise.max(), beyond_cuts))
