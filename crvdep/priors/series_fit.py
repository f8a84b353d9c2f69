"""Fitting the series of a family to as few values of its index as will do."""

import bisect
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from numpy.polynomial import Chebyshev, chebyshev

from ..core.arrays import Array
from ..core.estimate import AccuracyError, Estimate
from .series import WIDTH, IndexSeries, Logits

STEP = 1e-7  # a greater change of the index between two neighbouring floats is a jump
_GOAL, _TAIL_GOAL = 3e-9, 1e-4  # for a value left out of the fit: in the index, and in its logit
_PROMISE = 1e-6  # beyond the error of the index itself
_NEAR = 1e-8  # the series goes at least this near each end of the reach, if the index is that accurate
_SIZES = {"whole": range(21, 130, 4), "part": (13, 17)}  # numbers of values to try before halving a piece
_MOST = 3000  # enough values for a few kinks, and a refusal of noise


class Node(NamedTuple):
    x: float
    parameter: float
    value: Estimate


def _least_series(s: Array, x: Array, allowed: Array, most: int) -> tuple[Chebyshev, Array] | None:
    """The shortest rising series through the end points that predicts each other x from all the rest.

    It comes with those misses, as shares of what is allowed.
    """
    domain, line = s[[0, -1]], [(x[0] + x[-1]) / 2, (x[-1] - x[0]) / 2]
    y = (2 * s[1:-1] - domain.sum()) / np.ptp(domain)
    count = min(int(0.85 * len(y)), len(y) - 3, most)
    basis = np.eye(count + 2, count, -2) - np.eye(count + 2, count)  # Tₖ₊₂ − Tₖ, which vanish at both ends
    q, r = np.linalg.qr(chebyshev.chebvander(y, count + 1) @ basis / allowed[1:-1, None])
    rest = (x[1:-1] - chebyshev.chebval(y, line)) / allowed[1:-1]
    # One factorisation serves every length: a residual over 1 − leverage is the miss of a point left out.
    parts, leverage = q.T @ rest, np.cumsum(q**2, axis=1)
    misses = np.abs(rest[:, None] - np.cumsum(q * parts, axis=1)) / np.maximum(1 - leverage, 1e-14)
    for k in np.flatnonzero(misses.max(axis=0) <= 1) + 1:
        terms = basis[: k + 2, :k] @ scipy.linalg.solve_triangular(r[:k, :k], parts[:k])
        piece = Chebyshev(terms + np.pad(line, (0, int(k))), domain)
        if piece.deriv()(np.interp(chebyshev.chebpts2(2000), [-1, 1], domain)).min() > 0:
            return piece, misses[:, k - 1]
    return None


class SeriesFit:
    """Values of one family's index, in the order in which it rises."""

    def __init__(
        self, index: Callable[[float], Estimate], logits: Logits, ends: list[Estimate], name: str
    ) -> None:
        self.index, self.logits, self.name, self.asked = index, logits, name, 0
        self.nodes = [Node(-math.inf, logits.first, min(ends)), Node(math.inf, logits.last, max(ends))]
        self.doubt = 0.0  # the greatest miss that the fits leave possible
        if max(ends) - min(ends) <= 1e-8 + ends[0].error + ends[1].error:
            raise self._not_monotone()

    def _not_monotone(self) -> ValueError:
        bounds = tuple(sorted([self.logits.first, self.logits.last]))
        return ValueError(f"the index of {self.name} must rise or fall throughout bounds, got {bounds}")

    def _too_rough(self) -> AccuracyError:
        return AccuracyError(f"the index of {self.name} is too rough to tabulate; narrow bounds")

    def _add(self, x: float, left: Node, right: Node) -> bool:
        """Compute the index at an x between two neighbours. False if floats have no room there."""
        self.asked += 1
        if self.asked > _MOST:
            raise self._too_rough()
        parameter = float(self.logits.parameter(x))
        x = float(self.logits.x(parameter))
        if not left.x < x < right.x:
            if right.value - left.value > STEP + left.value.error + right.value.error:
                raise ValueError(
                    f"the index of {self.name} jumps from {left.value:.8g} to {right.value:.8g} at "
                    f"{parameter:g}; keep bounds to one side of that"
                )
            return False
        bisect.insort(self.nodes, Node(x, parameter, self.index(parameter)))
        values, errors = np.array([(node.value, node.value.error) for node in self.nodes]).T
        if np.any(np.maximum.accumulate(values - 2 * errors) > values + 2 * errors + 1e-8):
            raise self._not_monotone()
        return True

    def _cut(self, side: int, start: float) -> Node:
        """A node close to one end of the reach, 0 or −1, that can still be told from that end."""
        end, span, inwards = self.nodes[side].value, np.ptp(self.logits.reach), 1 if side == 0 else -1

        def room(node: Node) -> float:
            near = min(_NEAR + 3 * (node.value.error + end.error), span / 10)
            return inwards * (node.value - end) / near

        def lost(node: Node) -> bool:
            return room(node) < (0.02 if node.value.error < _NEAR / 100 else 0.4)

        while True:
            nodes = self.nodes[::inwards]
            k = max(k for k, node in enumerate(nodes) if lost(node))
            outer, inner = nodes[k : k + 2]
            if room(inner) <= 1:
                return inner
            if math.isinf(outer.x):
                x = inner.x - inwards * min(max(2, abs(inner.x - start)), 3 + math.log(room(inner)))
                x = inner.x - inwards * max(abs(x - inner.x), abs(inner.x - start) / 4)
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
        """Halve the widest gaps in angle, which leads towards Chebyshev's points."""
        for _ in range(size - len(self._between(left, right)[0])):
            nodes, s = self._between(left, right)
            angle = np.arccos(np.interp(s, s[[0, -1]], [1, -1]))
            for k in np.argsort(-np.diff(angle))[:3]:
                wanted = np.interp(-np.cos(angle[k : k + 2].mean()), [-1, 1], s[[0, -1]])
                x = np.interp(wanted, s[k : k + 2], [nodes[k].x, nodes[k + 1].x])
                if self._add(x, *nodes[k : k + 2]):
                    break

    def _fit(self, nodes: list[Node], s: Array, most: int) -> Chebyshev | None:
        x, noise = np.array([(node.x, node.value.error) for node in nodes]).T
        noise += np.where(s < 0, self.nodes[0].value.error, self.nodes[-1].value.error)
        u = WIDTH * np.sinh(s)
        scale = self.logits.index_slope(u)
        allowed = np.minimum(_GOAL / scale, _TAIL_GOAL) + noise / scale  # in u
        # The same in x. Noise may have put the values out of order, and the window may pass an end.
        u = np.sort(u)
        us, xs = (np.r_[2 * v[0] - v[-1], v, 2 * v[-1] - v[0]] for v in (u, x))
        window = np.minimum(np.interp(u + allowed, us, xs) - x, x - np.interp(u - allowed, us, xs))
        found = _least_series(s, x, np.maximum(window, 1e-15), most)
        if found is None:
            return None
        self.doubt = max(self.doubt, np.max(found[1] * (allowed * scale)[1:-1]))
        return found[0]

    def _pieces(self, left: Node, right: Node, kind: str) -> list[Chebyshev]:
        """One series if it can be had, and otherwise those of the two halves."""
        nodes, s = self._between(left, right)
        if (rise := right.value - left.value) > _NEAR + left.value.error + right.value.error:
            for size in _SIZES[kind]:
                self._fill(left, right, size)
                nodes, s = self._between(left, right)
                if len(nodes) > 8 and (piece := self._fit(nodes, s, _SIZES[kind][-1])) is not None:
                    return [piece]
            k = np.abs(s - s[[0, -1]].mean()).argmin()
            if s[0] < s[k] < s[-1]:
                return self._pieces(left, nodes[k], "part") + self._pieces(nodes[k], right, "part")
            if rise > STEP + left.value.error + right.value.error:
                # Nothing has come between the two ends yet. Halving on finds the climb, or names the jump.
                self._fill(left, right, len(nodes) + _SIZES["part"][0])
                return self._pieces(left, right, "part")
        self.doubt = max(self.doubt, rise)
        return [Chebyshev([(left.x + right.x) / 2, (right.x - left.x) / 2], s[[0, -1]])]

    def series(self, middle: float) -> tuple[IndexSeries, float]:
        """The series and its error in the index. The search starts from the parameter `middle`."""
        start = float(self.logits.x(middle))
        self._add(start, *self.nodes)
        left, right = self._cut(0, start), self._cut(-1, start)
        if not (-math.inf < left.x < right.x < math.inf and left.value < right.value):
            raise self._too_rough()
        series = IndexSeries(self.logits, tuple(self._pieces(left, right, "whole")))
        nodes, _ = self._between(left, right)
        parameters, values, noise = np.array([(n.parameter, n.value, n.value.error) for n in nodes]).T
        grid = self.logits.index(WIDTH * np.sinh(np.linspace(series.edges[0], series.edges[-1], 2001)))
        back = np.abs(series.index(series.parameter(grid)) - grid).max()
        # Between nodes the miss can be a few times the goal, even where no node shows one.
        miss = max(self.doubt, np.abs(series.index(parameters) - values).max(), back, 3 * _GOAL)
        # Beyond a cut, the line and the truth both lie between the index there and the end of the reach.
        beyond = [values[0] - self.logits.reach[0], self.logits.reach[1] - values[-1]] + noise[[0, -1]]
        error = max(2 * miss + noise.max(), beyond.max())
        if error > _PROMISE + 10 * max(node.value.error for node in self.nodes):
            raise self._too_rough()
        return series, float(error)
