"""Given the partition, draw the exposures u again, and an unknown prior too, with the jumps integrated out.

Their law is that of a table of species. Some particles are drawn about its peak, and the present state takes
the place of one of them. To choose one by its importance weight keeps that law, however rough the proposal.
In a fit the particles of all the families compete. Any further choice among them has the same law, and costs
nothing. Such *spare* draws give the index and the families' weights with several times less noise.
"""

import contextlib

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...numerics.laws import categorical
from ...numerics.logarithms import log_sum
from ..numerics.importance import Johnson, PointValues, joined
from ..numerics.laplace import LogDensity, centred, laplace
from ..species.exposures import ROUGH
from ..species.likelihood import ByExposures
from ..species.partition import FURTHEST, Integrand, Partition, typical_exposures
from .prior import FAMILY, Hyperprior, Prior

#: The most sweeps between two such steps in a fit. Each of them gets a spare draw.
LONGEST_WAIT = 30

_PARTICLES = 32
_DEAR_PARTICLES = 8  # in a family that must build a model for each
# In log u, a peak of variance v may have far longer tails. So some particles get v·(1 + stretch·v).
_STRETCHES = np.array([0.0, 3.0, 60.0, 1000.0])
_SHARES = np.array([0.6, 0.22, 0.12, 0.06])
_NEAR = 2.0  # the log-density that the search for a peak may leave. The weights make up for it
_FEW = 8  # coordinates. With more, the proposal moves from the peak toward the mean


class _Stretched:
    """The proposal: a mixture of ever wider laws about a peak. The `unknowns` are the prior's coordinates."""

    def __init__(self, peak: Johnson, unknowns: int) -> None:
        covariance = peak.root @ peak.root.T
        of_exposures = np.pad(covariance[unknowns:, unknowns:], (unknowns, 0))
        self.mean = peak.mean
        self.roots = np.linalg.cholesky(
            covariance + _STRETCHES[:, None, None] * (of_exposures @ of_exposures)
        )
        self.standard = Johnson(0 * peak.mean, np.eye(len(peak.mean)), 0 * peak.mean)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        standard = self.standard.draw(rng.standard_normal((size, len(self.mean))))
        stretch = np.searchsorted(_SHARES.cumsum()[:-1], rng.random(size))
        return self.mean + np.vecdot(self.roots[stretch], standard[:, None])

    def log_density(self, x: Array) -> Array:
        standard = np.linalg.solve(self.roots, (x - self.mean).T).swapaxes(1, 2)
        each = self.standard.log_density(np.concatenate(standard)).reshape(len(_SHARES), -1)
        log_factors = np.log(_SHARES) - np.linalg.slogdet(self.roots).logabsdet
        return log_sum(each + log_factors[:, None], 0)


def particles(
    density: LogDensity,
    start: Array,
    unknowns: int,
    size: int,
    present: Array | None,
    rng: np.random.Generator,
) -> PointValues:
    """The density's values, each "point", and its "weight": the log of its part in the integral.

    The `present` point comes first, if there is one. The `start` of the search must not depend on it.
    """
    peak = laplace(density, start, unknowns, _NEAR)
    if peak is None:
        raise AccuracyError("the clusters are too unlikely under this prior for floats; try less dependence")
    proposal = _Stretched(centred(density, peak, unknowns, rng) if len(start) > _FEW else peak, unknowns)
    x = proposal.draw(size, rng)
    if present is not None:
        x[0] = present
    inside = np.abs(x).max(axis=1) <= FURTHEST
    found = density(np.where(inside[:, None], x, start), False)  # with no slope
    weight = np.where(inside, found["height"] - proposal.log_density(x) - np.log(size), -np.inf)
    return found | {"point": x, "weight": weight}


def redrawn_exposures(partition: Partition, prior: Prior, log_u: Array, rng: np.random.Generator) -> Array:
    """`log_u` has an entry for each group with data."""
    integrand = Integrand(partition, prior.model.latent(), prior.a, ROUGH)
    start = typical_exposures(prior.model, prior.a, partition.n[partition.observed])
    found = particles(integrand, start, 0, _PARTICLES, log_u, rng)
    return found["point"][np.argmax(found["weight"] + rng.gumbel(size=_PARTICLES))]


def redrawn_prior(
    partition: Partition, prior: Prior, log_u: Array, hyperprior: Hyperprior, rng: np.random.Generator
) -> tuple[Prior, Array]:
    """With its exposures. The families are equally likely before the data.

    A prior that was never drawn does not compete: a start may lie so far out that it would never be left.
    """

    def within(family: int) -> PointValues:
        density = ByExposures(partition, hyperprior.priors[family])
        size = _PARTICLES if density.prior.batched else _DEAR_PARTICLES
        present = None
        if family == prior.unknowns[FAMILY] and prior.drawn:
            present = density.point_of(prior.score, prior.model.latent(), prior.a, log_u)
        found = particles(density, density.guess(), density.unknowns, size, present, rng)
        reach = found["log_u"].max(axis=1)
        found["weight"][hyperprior.out_of_reach(family, found["index"], found["spread"], reach)] = -np.inf
        return found | {"family": np.full(size, family)}

    families = {}
    for family in hyperprior.priors:
        with contextlib.suppress(AccuracyError):  # the clusters or a particle are beyond its floats
            families[family] = within(family)
    own = families.get(int(prior.unknowns[FAMILY]))
    # If no step could come back here, none may leave.
    if own is None or (own["weight"][0] if prior.drawn else own["weight"].max()) == -np.inf:
        return prior, log_u
    found = joined(families.values())
    places = categorical(found["weight"][None], np.zeros(LONGEST_WAIT, int), rng)
    chosen = {name: values[places] for name, values in found.items()}
    drawn = hyperprior.at(chosen["family"][0], chosen["point"][0, 0], chosen["spread"][0])
    spares = zip(*(chosen[name].tolist() for name in ("family", "index", "spread", "a")), strict=True)
    return drawn._replace(spares=list(spares), drawn=True), chosen["log_u"][0]
