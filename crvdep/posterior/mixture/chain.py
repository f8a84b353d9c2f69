"""One Markov chain for a mixture. Its state is the partition, the exposures u, the prior and the widths.

A sweep

1. now and then splits or merges, and moves the rest of the state, with the jumps and the laws integrated out;
2. draws the posterior measure given u, and as a rule uᵢ ~ Gamma(nᵢ)/Tᵢ given its total masses T;
3. draws each atom's normal law, given its observations if it has any;
4. lets one group choose its clusters anew, if each group keeps or drops a jump by itself, as in `Thinned`;
5. seats all the observations. One that falls in the dust, by the prior's density, opens a cluster.

The jumps, u and the seats are overrelaxed where they can be: a draw lies opposite to the last.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError
from ...numerics.laws import categorical, log_gamma_draws
from ...numerics.logarithms import log
from ..latent.nodes import UNEXPOSED, Jumps, RatesAtNodes
from ..latent.patterns import Patterns
from ..latent.subsets import Subsets
from ..species.exposures import ROUGH
from ..species.franchise import SATURATED
from ..species.measure import Measure, Truncation
from ..species.partition import FURTHEST, Partition, depth_for, needs_for
from ..species.unseen import unseen_cells
from .collapsed import LONGEST_WAIT, redrawn_exposures, redrawn_prior
from .data import Measurements
from .holdings import redrawn_shares
from .overrelaxation import log_opposite
from .prior import Hyperprior, Prior
from .seating import Menu, Seating, menu
from .split_merge import RULES, Points, split_or_merge

_TOLERANCE = 5e-4  # double hits of the dust, for each new cluster in as many observations again
_FAINT = 0.003  # the observations that an empty atom expects, below which it joins the dust
_MOST_ATOMS = 5e4  # in one sweep. With more, a run takes hours
_SPLIT_EVERY = 6  # sweeps; a try costs about half as much as one of them
_EXPOSURES_EVERY = 4  # sweeps, in a fit, whose collapsed steps move u too; or else every sweep
_SHORTEST_WAIT = 8  # sweeps between collapsed steps. In fewer the partition hardly changes
#: Sweeps between collapsed steps, if the prior is fixed and has shared jumps. Those tie the total masses
#: together, whose ratios would else crawl.
_TIED = 180


#: For groups that are independent given a latent value: for one group and some clusters, the logs of new
#: jumps from the prior, given the same latent values.
Afresh = Callable[[int, Integers], Array]


class Draw(NamedTuple):
    #: Of the atoms' normal laws, in standard units. The dust counts as one more atom after them.
    coefficients: Array
    menu: Menu
    labels: Integers
    unknowns: tuple[float, ...]
    #: The greatest `Latent.reach` of an exposure, which shows whether the chain came near the end of floats.
    reach: float
    widths: Array | float = 1.0
    #: Another draw of the unknowns. The rest was not drawn under it, but unlike `unknowns` it seldom repeats.
    spare: tuple[float, ...] = ()

    @property
    def clusters(self) -> float:
        return self.labels.max() + 1.0


@dataclass
class State:
    labels: Integers
    #: For the groups with data.
    log_u: Array
    prior: Prior
    rng: np.random.Generator
    widths: Array | float = 1.0
    sweeps: int = 0


def compact(labels: Integers) -> Integers:
    """The same partition, labelled 0, 1, 2, …"""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


class Pace(NamedTuple):
    #: Sweeps from one collapsed step to the next.
    wait: int
    #: Of a sweep, roughly, in milliseconds. It is no measured time, so that a seed fixes the result.
    cost: float


def pace(data: Measurements, hyperprior: Hyperprior | None) -> Pace:
    """A collapsed step of a fit may fail many times in a row, so it gets up to a third of the work."""
    sweep = (1 + len(data.y) / 7000) * (1 + len(data.columns) / 4) + len(data.groups) / 30
    if hyperprior is None:
        return Pace(LONGEST_WAIT, sweep)
    step = len(hyperprior.priors) * (6 + len(data.groups))
    wait = int(np.clip(math.ceil(2 * step / sweep), _SHORTEST_WAIT, LONGEST_WAIT))
    return Pace(wait, sweep + step / wait)


class Sweeper:
    """What the sweeps of one chain have in common. It changes the `state` that it is given."""

    def __init__(self, data: Measurements, state: State, hyperprior: Hyperprior | None) -> None:
        self.state = state
        self.hyperprior = hyperprior
        self.data = data
        self.sizes = data.sizes
        self.d = len(self.sizes)
        self.observed = self.sizes > 0
        self.everyone = Points.of_all(data, state.widths)
        #: With one more, the log-density of the dust.
        self.features = np.c_[self.everyone.features, self.everyone.normals.log_predictive(self.everyone.x)]
        self.seating = Seating(self.features, data.row, self.d)
        self.latent = state.prior.model.latent()
        self._set_exposures(state.log_u)
        #: The last sweep's log-jumps, while they are still a draw given the partition and u. The clusters
        #: that opened in the dust have none, and come last.
        self.last_jumps: Array | None = None
        tied = isinstance(self.latent, Subsets) and not hyperprior
        self.collapse_every = _TIED if tied else pace(data, hyperprior).wait

    def _set_exposures(self, log_u: Array) -> None:
        """From those of the groups with data, and with all that depends on them."""
        self.state.log_u = log_u if self.latent.hierarchy else np.minimum(log_u, FURTHEST)
        #: Those at which the jumps are drawn. Past `SATURATED` their logs would lose their digits.
        self.log_u = np.full(self.d, UNEXPOSED)
        self.log_u[self.observed] = np.minimum(self.state.log_u, SATURATED)
        self.needs = needs_for(self.log_u, len(self.data.y), ROUGH, depth_for(self.sizes, self.state.prior.a))
        self._truncated: Truncation | None = None

    def _jumps(self) -> Jumps:
        """Their nodes resolve every peak, so that each step keeps the same law."""
        return (self.latent.jumps if isinstance(self.latent, Subsets) else self.latent.nodes)(self.needs)

    def _gamma_jumps(self, subsets: Subsets, table: Integers) -> Array:
        """A cluster's jump is in a subset S that holds its groups, and is Gamma(size − σ, rate + Σ_S u).

        The chance of S is as its weight, over that rate to the power size − σ.
        """
        assert subsets.gamma
        sigma, rate = subsets.gamma
        rng = self.state.rng
        sizes = table.sum(axis=1)
        shapes = sizes - sigma
        u = np.exp(self.log_u)
        log_rates = np.log(rate + subsets.members @ u)
        log_chances = np.log(subsets.weights) - shapes[:, None] * log_rates
        log_chances[table @ ~subsets.members.T > 0] = -np.inf
        subset = (log_chances + rng.gumbel(size=log_chances.shape)).argmax(axis=1)

        log_gammas = log_gamma_draws(shapes, rng)
        if self.last_jumps is not None:
            # A cluster of one has a last jump only if that was too large for the dust, so it is no fair draw.
            (old,) = np.nonzero(sizes[: len(self.last_jumps)] > 1)
            last = self.last_jumps[old]
            last_gammas = np.exp(last.max(axis=1) + np.log(rate + np.isfinite(last) @ u))
            log_gammas[old] = log_opposite(shapes[old], last_gammas, rng)
        return np.where(subsets.members[subset], (log_gammas - log_rates[subset])[:, None], -np.inf)

    def _seen_jumps(self, table: Integers) -> tuple[Array, Afresh | None]:
        if isinstance(self.latent, Subsets) and self.latent.gamma:
            return self._gamma_jumps(self.latent, table), None
        rng = self.state.rng
        rates = self._jumps().rates(self.log_u, Patterns(table))
        if isinstance(rates, RatesAtNodes):
            node = rates.draw_nodes(np.arange(len(table)), rng)

            def afresh(group: int, clusters: Integers) -> Array:
                nothing = np.zeros((len(clusters), 1))
                kernel = rates.nodes.kernels[group]
                return kernel.draw(node[clusters], nothing, nothing + UNEXPOSED, rng, 1.0)[:, 0]

            return rates.nodes.draw(node, table.astype(float), self.log_u, rng), afresh
        return rates.draw((np.arange(len(table)),), rng), None

    def _truncation(self) -> Truncation:
        if self._truncated is None:
            unseen = unseen_cells(self.latent, self.needs, self.log_u, self.state.prior.a)
            # u is about n/T. A group with no data starts from the least, which `Truncation.draw` can raise.
            log_w = np.where(self.observed, self.log_u, self.log_u[self.observed].min())
            self._truncated = Truncation(unseen, log_w, np.maximum(self.sizes, 1), _TOLERANCE)
            atoms = self._truncated.ends[-1]
            if atoms > _MOST_ATOMS and self.hyperprior is None:  # a fit soon leaves such a prior
                raise AccuracyError(
                    f"every sweep would need {atoms:.2g} atoms; choose a prior with a smaller a or σ, or "
                    "with more dependence, or else Independent"
                )
        return self._truncated

    def _draw_exposures(self, log_totals: Array) -> None:
        last = (self.log_u + log_totals)[self.observed]  # each u·T is gamma
        new = log_opposite(self.sizes[self.observed], np.exp(last), self.state.rng)
        self._set_exposures(self.state.log_u + (new - last))

    def log_rates(self, q: Integers) -> Array:
        """log(a·u^q·τ_q), for rows of counts q."""
        patterns = Patterns(q)
        log_rates = self._jumps().rates(self.log_u, patterns).logs
        return log_rates + patterns.log_factorials + math.log(self.state.prior.a)

    def _split_or_merge(self) -> None:
        state = self.state
        rule = RULES[state.sweeps // _SPLIT_EVERY % len(RULES)]
        labels = split_or_merge(self.everyone, state.labels, rule, self.log_rates, self.d, state.rng)
        if labels is not state.labels:
            state.labels = compact(labels)
            self.last_jumps = None

    def _redraw_widths(self, ends: tuple[float, float]) -> None:
        sums = self.everyone.sums(self.state.labels)
        self.state.widths = self.everyone.normals.redrawn_widths(sums, ends, self.state.rng)
        normals = self.everyone.normals.with_widths(self.state.widths)
        self.everyone = self.everyone._replace(normals=normals)
        self.features[:, -1] = normals.log_predictive(self.everyone.x)
        self.seating.set_last_feature(self.features[:, -1])

    def _collapsed_step(self) -> None:
        state = self.state
        partition = Partition(self.data.counts(state.labels).T)
        if self.hyperprior is None:
            log_u = redrawn_exposures(partition, state.prior, state.log_u, state.rng)
        else:
            state.prior, log_u = redrawn_prior(
                partition, state.prior, state.log_u, self.hyperprior, state.rng
            )
            self.latent = state.prior.model.latent()
        self._set_exposures(log_u)
        self.last_jumps = None

    def _without_faint_atoms(self, measure: Measure, clusters: int) -> tuple[Array, Integers]:
        """The shares, with the dust last, and the atoms that they are of.

        An empty atom's law is a draw from the prior, so a faint one is as good as dust.
        """
        faint = (self.sizes + 1) @ measure.shares < _FAINT  # with one more, for a group with no data
        faint[:clusters] = False
        kept = np.flatnonzero(~faint)
        dust = measure.dust + measure.shares @ faint
        return np.concatenate([measure.shares[:, kept], dust[:, None]], axis=1), kept

    def _laws(self, atoms: int) -> Array:
        """The coefficients of each atom's log-density. Last comes the dust, whose own is the last feature."""
        sums = self.everyone.sums(self.state.labels, atoms)
        coefficients = np.zeros((atoms + 1, self.features.shape[1]))
        coefficients[:-1, :-1] = self.everyone.normals.draw(sums, self.state.rng)
        coefficients[-1, -1] = 1
        return coefficients

    def _choose_clusters(
        self, log_jumps: Array, afresh: Afresh, log_totals: Array, shares: Array, coefficients: Array
    ) -> Integers:
        """One group's turn at `holdings.py`. It changes that group's row of `shares`, and gives new seats.

        What may change must not depend on the group's own seats and jumps. So the *free* clusters are those
        that hold an observation of another group. A log-jump of −∞ is a jump that a group lacks.
        """
        state = self.state
        turn = state.sweeps % len(state.log_u)
        group = np.flatnonzero(self.observed)[turn]
        members = self.data.row == group
        free = np.flatnonzero(np.bincount(state.labels[~members]))
        if np.delete(log_jumps[free], group, axis=1).min(initial=0) > -np.inf:  # no other group lacks one
            return state.labels

        def from_prior(clusters: Integers) -> Array:
            """New jumps, in units of the group's total mass."""
            return np.exp(np.minimum(afresh(group, clusters) - log_totals[group], FURTHEST))

        log_densities = coefficients @ self.features[members].T
        masses = redrawn_shares(shares[group], log_densities, free, from_prior, state.rng)
        shares[group] = masses / masses.sum()
        log_u = state.log_u.copy()
        log_u[turn] -= math.log(masses.sum())  # u·T is gamma, whatever T is
        self._set_exposures(log_u)
        seats = state.labels.copy()
        seats[members] = categorical(log_densities.T + log(masses), np.arange(members.sum()), state.rng)
        return seats

    def sweep(self) -> Draw:
        state = self.state
        rng = state.rng
        state.sweeps += 1
        # The offsets only stagger the occasional moves. Any would keep the law.
        if state.sweeps % _SPLIT_EVERY == 1 and self.data.width_range:
            self._redraw_widths(self.data.width_range)
        if state.sweeps % _SPLIT_EVERY == 0:
            self._split_or_merge()
        if state.sweeps % self.collapse_every == 0:
            self._collapsed_step()

        table = self.data.counts(state.labels)
        log_jumps, afresh = self._seen_jumps(table)
        measure = self._truncation().draw(log_jumps, rng)
        if self.hyperprior is None or state.sweeps % _EXPOSURES_EVERY == _EXPOSURES_EVERY // 2:
            self._draw_exposures(measure.log_totals)

        shares, atoms = self._without_faint_atoms(measure, len(table))
        coefficients = self._laws(len(atoms))
        present = state.labels
        if afresh:
            present = self._choose_clusters(log_jumps, afresh, measure.log_totals, shares, coefficients)
        choices = menu(shares)
        seats = self.seating.draw(coefficients, choices, present, rng)
        occupied = np.flatnonzero(np.bincount(seats, minlength=len(atoms))[: len(atoms)])
        self.last_jumps = measure.log_jumps[atoms[occupied]]
        in_dust = np.flatnonzero(seats == len(atoms))
        seats[in_dust] += np.arange(len(in_dust))  # each opens a cluster
        state.labels = compact(seats)
        laws = coefficients[:-1, :-1]
        prior = state.prior
        spare = prior.spares[state.sweeps % len(prior.spares)]
        reach = self.latent.reach(state.log_u).max()
        return Draw(laws, choices, state.labels, prior.unknowns, reach, state.widths, spare)


def _small(draw: Draw) -> Draw:
    """In as little memory as will do."""
    atoms = draw.menu.atoms.astype(np.min_scalar_type(len(draw.coefficients)))
    labels = draw.labels.astype(np.min_scalar_type(draw.labels.max()))
    return draw._replace(menu=Menu(atoms, draw.menu.shares.astype(np.float32)), labels=labels)


def advance(
    data: Measurements, state: State, hyperprior: Hyperprior | None, until: int, stride: int
) -> tuple[State, list[Draw]]:
    """Sweep until the chain has that length, and keep each draw whose number is a multiple of `stride`."""
    sweeper = Sweeper(data, state, hyperprior)
    draws = []
    while state.sweeps < until:
        draw = sweeper.sweep()
        if state.sweeps % stride == 0:
            draws.append(_small(draw))
    return state, draws
