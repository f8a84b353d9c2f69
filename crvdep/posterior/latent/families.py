"""The latent value of each family in the library, with a quadrature rule for it."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...marginals.base import Marginal
from ...marginals.gamma import GeneralizedGamma
from ...marginals.table import Table
from ...models.plane import Plane
from ...numerics.logarithms import log, log_sum, softplus
from ...numerics.quadrature import gauss_panels
from .base import SPREAD, Latent, Line, Nodes
from .counts import Counts, count_edges
from .kernels import GammaKernel, Kernel, PointKernel
from .palm import pair_latent
from .rule import rule, rule_edges, rule_kernel

_E_FOLDS = 40  # a rule stops where its integrand has fallen by this many, which is below rounding
_FAR_PANEL = 0.7  # in log t: past the data there is only e⁻ᵗ to follow, so each panel doubles t


def compound_latent(
    phi: float, marginal: GeneralizedGamma, log_directing: Callable[[Array], tuple[Array, Array]]
) -> Latent:
    """The directing jump J, on the scale −y that rises with it."""
    sigma = marginal.sigma
    shape = phi + sigma

    def at(minus_y: Array) -> tuple[Array, Kernel]:
        log_j, log_mass = log_directing(-minus_y)
        return log_mass, GammaKernel(phi, log_j)

    def nodes(counts: Counts) -> Nodes:
        d = len(counts.shape)
        log_e = log(counts.exposure / marginal.rate)
        start = -math.log1p(shape) - np.logaddexp.reduce(log_e + counts.slack, initial=0)
        # Events push J toward its greatest value only as far as the exposure does not explain them.
        push = counts.shape @ special.expit(counts.slack - log_e)
        stop = math.log(2 * push + 50) - math.log1p(shape)
        # However many the events, d scores leave log J an uncertainty of 1/√(dφ).
        most = min(counts.most, d * shape + 6)
        edges = count_edges(most, start, stop, _E_FOLDS / (1 - sigma), _E_FOLDS / min(shape, 1))
        places, widths = gauss_panels(edges, counts.order)
        return Line(places, widths, at).nodes(d)

    return Latent(nodes, lined=True)


def hierarchical_latent(alpha: float, rate: float) -> Latent:
    """The jump t of the base."""

    def kernel(log_t: Array) -> GammaKernel:
        return GammaKernel(alpha * np.exp(log_t), -math.log(rate))

    def at(log_t: Array) -> tuple[Array, Kernel]:
        return -np.exp(log_t), kernel(log_t)

    def nodes(counts: Counts) -> Nodes:
        # A latent value t brings no event with chance e^(−t·load), and each event adds at most a power of t.
        log_e = log(counts.exposure / rate)
        greatest_load = alpha * softplus(log_e + counts.slack).sum()
        least_load = alpha * softplus(log_e - counts.slack).sum()
        start = -math.log1p(greatest_load)
        stop = math.log((2 * sum(counts.shape) + 50) / (1 + least_load))
        # The rate of jumps with any events at all falls only as e^(−t), so the nodes must go further.
        far = np.arange(stop, math.log(_E_FOLDS) + _FAR_PANEL, _FAR_PANEL)[1:]
        edges = np.r_[count_edges(counts.most, start, stop, _E_FOLDS), far]
        places, widths = gauss_panels(edges, counts.order)
        return Line(places, widths, at).nodes(len(counts.shape))

    return Latent(nodes, summed=kernel, lined=True)


def thinned_latent(p: float, marginal: Marginal) -> Latent:
    """The size of a jump of the pool."""
    table = marginal.table

    def at(z: Array) -> tuple[Array, Kernel]:
        return table.log_intensity(z) - math.log(p), PointKernel(table.axis.log_size(z), p)

    def nodes(counts: Counts) -> Nodes:
        d = len(counts.shape)
        if not marginal.smooth:
            log_x, log_masses = rule(table, counts)
            return Nodes(log_masses - math.log(p), [PointKernel(log_x, p)] * d)
        places, widths = gauss_panels(rule_edges(table, counts), counts.order)
        return Line(places, widths, at).nodes(d)

    return Latent(nodes, lined=marginal.smooth)


def _factor_rule(factor: Table, other: Table, counts: Counts) -> tuple[Array, Array]:
    """A rule for one factor of a jump, which sees the exposures through a typical value of the other."""
    exposure = counts.exposure * other.moments[2] / other.moments[1]
    return rule(factor, counts._replace(exposure=exposure, slack=counts.slack + SPREAD))


def scored_latent(directing: Table, scores: Table, product: Table) -> Latent:
    """The directing jump, with scores of any law."""

    def nodes(counts: Counts) -> Nodes:
        log_j, log_masses = _factor_rule(directing, scores, counts)
        log_m, log_chances = _factor_rule(scores, directing, counts)
        log_chances = log_chances - log_sum(log_chances, 0)
        log_x, log_chances = np.broadcast_arrays(log_j[:, None] + log_m, log_chances)
        kernel = rule_kernel(product, rule_edges(product, counts), counts.order, log_x, log_chances)
        return Nodes(log_masses, [kernel] * len(counts.shape))

    return Latent(nodes)


def density_latent(table: Table, plane: Plane) -> Latent:
    """One group's jump, with the other's along a line of the plane."""

    def partners(log_x: Array, group: int, counts: Counts) -> tuple[Array, Array]:
        log_y_edges = table.axis.log_size(rule_edges(table, counts))
        log_ratios, masses = plane.rule(log_x, group, log_y_edges, counts.order)
        return log_x[:, None] + log_ratios, log(masses)

    return pair_latent(table, partners)


def listed_latent(points: Array, masses: Array) -> Latent:
    """The jump itself."""
    return Latent(lambda _: Nodes(np.log(masses), [PointKernel(log(sizes)) for sizes in points.T]))
