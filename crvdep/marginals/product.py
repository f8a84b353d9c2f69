"""The Lévy measure of jumps that are each multiplied by an independent score.

Its tail is U(x) = E U₀(x/m), for the directing tail U₀ and the score m. In log x that is a convolution, which
is summed on a geometric lattice.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from ..core.arrays import Array
from ..core.estimate import AccuracyError, Estimate
from ..numerics.lattice import STEP, Lattice
from .base import Marginal, Tabulated
from .stretch import Stretch
from .table import BULK, Table

_DEPTH = 30.0  # how far below its bulk, in log x, a lattice goes
_LEFT_BELOW = 1e-10  # the share of a law that may lie below its lattice
_NODES_PER_PANEL = 16  # of the lattice, in the first panels of the table
_MOMENT_AGREEMENT = 3e-5  # of the table with the exact second moment, for an index that is right to 1e-4


def _on_lattice(table: Table, log_low: float) -> Lattice:
    """The part of a measure above a size, with the mass and the mean of every cell kept."""
    first = math.floor(log_low / STEP)
    log_x = STEP * np.arange(first, math.ceil(table.landmarks[-1] / STEP) + 2)
    mass = np.maximum(-np.diff(table.tail(log_x)), 0)
    below = np.exp(table.log_moment_below(1, log_x))
    above = table.moment_above(1, log_x)
    moment = np.where(below[1:] < above[1:], np.diff(below), -np.diff(above))  # the smaller loses less
    upper = np.clip((moment * np.exp(-log_x[:-1]) - mass) / math.expm1(STEP), 0, mass)  # to its upper node
    return Lattice(first, np.r_[mass - upper, 0] + np.r_[0, upper])


def law_on_lattice(table: Table) -> Lattice:
    """A probability on the lattice. Whatever lies below its first node is put there."""
    log_quantile = float(table.log_inverse(np.array(table.mass * (1 - _LEFT_BELOW))))
    first, masses = _on_lattice(table, max(log_quantile, table.landmarks[BULK] - _DEPTH))
    masses[0] += max(1 - masses.sum(), 0)
    return Lattice(first, masses)


def product_table(directing: Table, scores: Lattice) -> Table:
    # Enough small jumps that the largest score still finds all its partners.
    jumps = _on_lattice(directing, directing.landmarks[BULK] - _DEPTH - np.ptp(scores.log_nodes))
    product = jumps.times(scores)
    complete = slice(len(scores.masses), None)  # the nodes below lack some of their terms
    log_x = product.log_nodes[complete]
    values = product.masses[complete] / STEP
    second_moment = float(STEP * values @ np.exp(2 * log_x))

    def floor(z: Array) -> Array:
        return 1e-12 * second_moment * np.exp(-2 * z)

    with np.errstate(over="ignore"):  # a harmonic mean of slopes that have underflowed
        intensity = scipy.interpolate.PchipInterpolator(log_x, values)
    edges = np.r_[log_x[::_NODES_PER_PANEL], log_x[-1]]
    sigma = max(directing.sigma, -1) if values[0] > 0 else -1.0
    return Table(intensity, edges, Stretch(), sigma, rtol=1e-7, floor=floor)


@dataclass(frozen=True, eq=False, repr=False)
class Product(Tabulated):
    """The marginal of `GeneralCompound`. Its moments are exact, and the table is held to them."""

    directing: Marginal
    scores: Marginal

    def __post_init__(self) -> None:
        if abs(self.table.moments[2] / self.m2 - 1) > _MOMENT_AGREEMENT:
            raise AccuracyError(
                "directing and scores are too narrow or too heavy-tailed to multiply; FromJumps takes "
                "measures that are nearly atomic"
            )

    def _moment(self, p: float) -> Estimate:
        jump = Marginal.moment(self.directing, p)
        score = Marginal.moment(self.scores, p)
        return Estimate(jump * score, jump * score.error + score * jump.error)
