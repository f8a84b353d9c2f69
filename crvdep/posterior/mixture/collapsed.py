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
from ..latent.nodes import Latent
from ..numerics.importance import PointValues, joined
from ..numerics.laplace import LogDensity
from ..species.exposures import ROUGH
from ..species.likelihood import ByExposures
from ..species.partition import FURTHEST, Integrand, Partition, typical_exposures
from .prior import FAMILY, Hyperprior, Prior
from .proposal import AboutPeak, ByConcentration

#: The most sweeps between two such steps in a fit. Each sweep gets a spare draw.
LONGEST_WAIT = 30

_PARTICLES = 32
_DEAR_PARTICLES = 8  # in a family that must build a model for each


def particles(
    density: LogDensity,
    proposal: AboutPeak | ByConcentration,
    latent: Latent,
    size: int,
    present: Array | None,
    rng: np.random.Generator,
) -> PointValues:
    """The density's values, each "point", and its "weight": the log of its part in the integral.

    Its "reach" is the greatest `Latent.reach` of its exposures.
    The `present` point comes first, if there is one. The `proposal` must not depend on it.
    """
    x = proposal.draw(size, rng)
    if present is not None:
        x[0] = present
    reach = latent.reach(x[:, proposal.unknowns :]).max(axis=1)
    inside = reach < FURTHEST
    found = density(x * inside[:, None], False)  # no slope is needed. Points outside are replaced by 0
    weight = np.where(inside, found["height"] - proposal.log_density(x) - np.log(size), -np.inf)
    return found | {"point": x, "reach": reach, "weight": weight}


def redrawn_exposures(partition: Partition, prior: Prior, log_u: Array, rng: np.random.Generator) -> Array:
    """`log_u` has an entry for each group with data."""
    latent = prior.model.latent()
    integrand = Integrand(partition, latent, prior.a, ROUGH)
    start = typical_exposures(prior.model, prior.a, partition.n[partition.observed])
    proposal: AboutPeak | ByConcentration
    proposal = AboutPeak(integrand, start, 0, rng)
    if latent.hierarchy:
        _, rate = latent.hierarchy
        proposal = ByConcentration(proposal, partition, lambda _: rate)
    found = particles(integrand, proposal, latent, _PARTICLES, log_u, rng)
    return found["point"][np.argmax(found["weight"] + rng.gumbel(size=_PARTICLES))]


def redrawn_prior(
    partition: Partition, prior: Prior, log_u: Array, hyperprior: Hyperprior, rng: np.random.Generator
) -> tuple[Prior, Array]:
    """A new prior and its log u. The families are equally likely before the data.

    A chain's starting prior does not compete: it may lie so far out that it would never be left.
    """

    def within(family: int) -> PointValues:
        density = ByExposures(partition, hyperprior.priors[family])
        size = _PARTICLES if density.prior.batched else _DEAR_PARTICLES
        present = None
        if family == prior.unknowns[FAMILY] and prior.drawn:
            present = density.point_of(prior.score, prior.model.latent(), prior.a, log_u)
        latent = density.prior.middle.latent()  # any member shows whether the family is a hierarchy
        near = AboutPeak(density, density.guess(), density.unknowns, rng)
        proposal = ByConcentration(near, partition, density.prior.rates) if latent.hierarchy else near
        found = particles(density, proposal, latent, size, present, rng)
        too_dear = hyperprior.too_many_atoms(family, found["index"], found["spread"], found["reach"])
        found["weight"][too_dear] = -np.inf
        return found | {"family": np.full(size, family)}

    families = {}
    for family in hyperprior.priors:
        with contextlib.suppress(AccuracyError):  # the clusters or a particle are beyond its floats
            families[family] = within(family)
    own = families.get(int(prior.unknowns[FAMILY]))
    # A state with no weight stays, since no step could come back to it. At a start, its whole family counts.
    if own is None or (own["weight"][0] if prior.drawn else own["weight"].max()) == -np.inf:
        return prior, log_u
    found = joined(families.values())
    places = categorical(found["weight"][None], np.zeros(LONGEST_WAIT, int), rng)
    chosen = {name: values[places] for name, values in found.items()}
    index_score = chosen["point"][0, 0]  # the first choice is the new state
    drawn = hyperprior.at(chosen["family"][0], index_score, chosen["spread"][0])
    spares = zip(*(chosen[name].tolist() for name in ("family", "index", "spread", "a")), strict=True)
    return drawn._replace(spares=list(spares), drawn=True), chosen["log_u"][0]
