"""The Lévy measure of jumps that are each multiplied by an independent score."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from ..core.estimate import AccuracyError, Estimate
from ..numerics.lattice import STEP, Lattice, upper_share
from .base import Marginal
from .density import Tabulated
from .stretch import Stretch
from .table import Table

_DEPTH = 30.0  # how far below its bulk, in log x, a lattice goes


def on_lattice(table: Table, log_low: float) -> Lattice:
    """The part of a measure above a size, with the mass and the mean of every cell kept."""
    first = math.floor(log_low / STEP)
    log_x = STEP * np.arange(first, math.ceil(table.landmarks[-1] / STEP) + 2)
    below, above = np.exp(table.log_moment_below(1, log_x)), table.moment_above(1, log_x)
    mass = np.maximum(-np.diff(table.tail(log_x)), 0)
    moment = np.where(below[1:] < above[1:], np.diff(below), -np.diff(above))
    upper = upper_share(mass, moment * np.exp(-log_x[:-1]))
    return Lattice(first, np.r_[mass - upper, 0] + np.r_[0, upper])


def law_on_lattice(table: Table) -> Lattice:
    """A probability on the lattice. Whatever lies below its first node is put there."""
    low = max(float(table.log_inverse(np.array(table.mass * (1 - 1e-10)))), table.landmarks[5] - _DEPTH)
    first, masses = on_lattice(table, low)
    masses[0] += max(1 - masses.sum(), 0)
    return Lattice(first, masses)


def product_table(directing: Table, scores: Lattice) -> Table:
    log_m = scores.log_nodes
    # Enough small jumps that the largest score still finds all its partners.
    jumps = on_lattice(directing, directing.landmarks[5] - _DEPTH - np.ptp(log_m))
    product = jumps.times(scores)
    z, values = product.log_nodes[len(log_m) :], product.masses[len(log_m) :] / STEP
    second = float(STEP * values @ np.exp(2 * z))
    with np.errstate(over="ignore"):  # a harmonic mean of slopes that have underflowed
        curve = scipy.interpolate.PchipInterpolator(z, values)
    edges = np.r_[z[::16], z[-1]]
    sigma = max(directing.sigma, -1) if values[0] > 0 else -1.0
    return Table(curve, edges, Stretch(), sigma, rtol=1e-7, floor=lambda z: 1e-12 * second * np.exp(-2 * z))


@dataclass(frozen=True, eq=False, repr=False)
class Product(Tabulated):
    """The marginal of `GeneralCompound`. Its moments are exact, and the table is held to them."""

    directing: Marginal
    scores: Marginal

    def __post_init__(self) -> None:
        if abs(self.table.moments[2] / self.m2 - 1) > 3e-5:
            raise AccuracyError(
                "directing and scores are too narrow or too heavy-tailed to multiply; FromJumps takes "
                "measures that are nearly atomic"
            )

    def _moment(self, p: float) -> Estimate:
        x, y = (Marginal.moment(factor, p) for factor in (self.directing, self.scores))
        return Estimate(x * y, x * y.error + y * x.error)
