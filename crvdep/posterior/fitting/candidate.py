"""The posterior of one family's unknowns, by adaptive importance sampling.

A `Triangular` law is fitted to tempered weights, round after round, until it covers the posterior. Then it is
held fixed, and quasi-random points come from it in independent replicates. The evidence at a point may be
noisy, since it is unbiased.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError, RuledOut
from ...core.progress import progress
from ...numerics.laws import sobol
from ..numerics.normal_approximation import normal_approximation
from ..numerics.triangular import Guarded, Triangular
from .likelihood import IMPOSSIBLE, Conditional, Likelihood, Point, results
from .prior import FamilyPrior

REPLICATES = 8
_ROUND = 32  # points in a round of adaptation
_MOST_ROUNDS = 40  # a law that has not settled by then will not
UTMOST_WORK = 1.2e6  # milliseconds, after which a candidate goes on only if the answer may rest on it
_PATIENCE = 8  # rounds, after which the largest weights of the pilot are cut down
_BROAD = 0.3  # a further power of the weights, for the law that guards the main one
_NARROW = 0.15  # a law with more of the prior's volume than this needs no guard, which costs evenness
_TEMPERED = 14  # the effective points that tempering keeps
_ROUGH = 14  # those at which a candidate can be ranked
_ADAPTED = 40  # and those at which its law is good to sample from
_PLAIN = 0.3  # from this power of the weights on, the pilot's log evidence is too low by less than
_OUTDONE = 12  # this, so a candidate that far behind is given up
_NOISE = 0.6  # the relative variance of an evidence, above which inner draws are a better buy than points
_FIRST = 8  # points in each replicate, at first
_MOST_REFITS = 3  # each throws the final points away
_POOR = 0.2  # the share of effective points below which the law is fitted again
_MOST_FAILED = 0.05  # of the points
_DEAR = 50  # milliseconds for a point, from which no round goes into polishing the law
_LIGHT = 0.05  # nor does one for a candidate with less weight


def effective(log_weights: Array) -> float:
    """Kish's effective number of points."""
    return 1 / np.sum(special.softmax(log_weights) ** 2) if np.isfinite(log_weights).any() else 0.0


@dataclass
class Particles:
    """Weighted points. They are dealt to the replicates in turn."""

    scores: Array
    points: list[Point] = field(default_factory=list)
    found: list[Conditional] = field(default_factory=list)
    log_weights: Array = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.points)

    def extend(self, scores: Array, points: list[Point], found: list[Conditional]) -> None:
        self.scores = np.r_[self.scores, scores]
        self.points += points
        self.found += found

    def weigh(self, prior: FamilyPrior, log_proposal: Array) -> None:
        log_prior = prior.log_density(self.scores)
        log_evidence = np.array([own.log_evidence for own in self.found])
        self.log_weights = log_prior + log_evidence - log_proposal - math.log(len(self))

    @property
    def log_evidence(self) -> float:
        return float(special.logsumexp(self.log_weights))

    @property
    def replicate(self) -> Integers:
        return np.arange(len(self)) % REPLICATES

    def work(self, data: Likelihood) -> float:
        """In milliseconds, roughly. A quarter of the cheapest point's time goes into its inner draws."""
        return data.cost * sum(3 + own.draws / data.efforts[0] for own in self.found) / 4

    def noise(self, power: float) -> float:
        """The typical noise of the evidences that count."""
        noises = np.array([min(own.noise, 1e3) for own in self.found])
        return float(special.softmax(power * self.log_weights) @ noises)


def _first_law(prior: FamilyPrior, start: "Candidate | None") -> Guarded:
    """Another version of the same family lends its whole law; another family, all but the index."""
    if start is not None and start.prior is prior:
        return start.law
    mean = np.zeros(len(prior.free))
    sd = np.ones(len(prior.free))
    broad = Triangular.independent(mean[prior.free], sd[prior.free])
    if start is not None:
        mean[start.prior.free] = start.law.main.mean
        sd[start.prior.free] = np.minimum(2 * start.law.main.sd, 1)
        mean[0] = 0
        sd[0] = 1
    return Guarded(Triangular.independent(mean[prior.free], sd[prior.free]), broad)


def _tempering(log_weights: Array) -> float:
    """The greatest power of the weights that leaves enough of them effective."""
    powers = 0.8 ** np.arange(100)
    return next((power for power in powers if effective(power * log_weights) >= _TEMPERED), powers[-1])


def _fitted_law(scores: Array, log_weights: Array) -> Guarded:
    main = Triangular.fitted(scores, special.softmax(log_weights))
    if main.sd.prod() >= _NARROW:
        return Guarded(main, main)
    return Guarded(main, Triangular.fitted(scores, special.softmax(_BROAD * log_weights)))


def _given(
    data: Likelihood, point: Point, effort: int, seed: int, near: Array | None, means: bool
) -> Conditional | Exception:
    try:
        return data.given(point, effort, seed, near, means)
    except (AccuracyError, RuledOut) as error:
        return error


class Candidate:
    """One family, with one version of the data's likelihood."""

    def __init__(self, prior: FamilyPrior, data: Likelihood, seed: int, start: "Candidate | None") -> None:
        """`start` is a candidate whose posterior should be similar."""
        self.prior = prior
        self.data = data
        self.rng = np.random.default_rng(seed)
        self.law = _first_law(prior, start)
        self.effort = data.efforts[0]
        if start is not None and start.data.efforts == data.efforts and start.data.cost > _DEAR:
            self.effort = start.effort  # to learn it again would take several dear rounds
        self.pilot = Particles(np.zeros((0, prior.free.sum())))
        self.rounds: list[tuple[Guarded, int]] = []
        self.power = 0.0
        #: Scores, each with the state that was found there, from which a neighbour may start.
        self.visited: list[tuple[Array, Array]] = []
        self.failure: Exception | None = None
        self.failed = 0
        #: The points from the final law, and for each replicate the sum of their weighted means.
        self.final: Particles | None = None
        self.sums = np.zeros(0)
        self.log_unit = 0.0  # of those sums
        self.seeds: list[int] = []
        self.bias = 0.0
        self.refits = 0

    @property
    def particles(self) -> Particles:
        return self.final or self.pilot

    @property
    def unsampled_error(self) -> float:
        """In the log evidence: that of the latent nodes, and the share of the points that failed."""
        return self.bias + (self.failed / len(self.final) if self.final else 0)

    def _nearest_state(self, score: Array) -> Array | None:
        if not self.visited:
            return None
        places = np.array([place for place, _ in self.visited])
        distances = np.sum(((places - score) / self.law.main.sd) ** 2, axis=1)
        return self.visited[distances.argmin()][1]

    def _visit(
        self, scores: Array, points: list[Point], means: bool, seed: int | None = None
    ) -> Iterator[Conditional]:
        """The posterior given each of these points."""
        seeds = self.rng.integers(2**31, size=len(points)).tolist() if seed is None else [seed] * len(points)
        tasks = [
            partial(_given, self.data, point, self.effort, own, self._nearest_state(score), means)
            for score, point, own in zip(scores, points, seeds, strict=True)
        ]
        for score, found in zip(progress(scores, "Averaging"), results(tasks, self.data), strict=True):
            if isinstance(found, Exception):
                self.failure = found
                self.failed += isinstance(found, AccuracyError)
                found = IMPOSSIBLE
            if found.log_evidence > -math.inf and not means:
                self.visited.append((score.copy(), found.state))
            yield found

    def _start_at_the_peak(self, start: Array) -> None:
        """Tempering would take many rounds to close in on a narrow one."""

        def log_density(score: Array) -> float:
            points = self.prior.points(score[None])
            (found,) = self._visit(score[None], points, False, seed=0)  # one seed, for a smooth function
            return found.log_evidence + self.prior.log_density(score[None])[0]

        normal = normal_approximation(log_density, start)
        if normal is not None:
            peak, root = normal
            points = peak + special.ndtri(sobol(256, len(peak), 0)) @ root.T
            main = Triangular.fitted(points, np.full(len(points), 1 / len(points)))
            self.law = Guarded(main, replace(main, sd=2 * main.sd))

    def _learn(self, scores: Array, points: list[Point], found: list[Conditional]) -> None:
        """Add points from the present law to the pilot, and fit the law to all of them."""
        self.rounds.append((self.law, len(points)))
        pilot = self.pilot
        pilot.extend(scores, points, found)
        each = [law.log_density(pilot.scores) + math.log(size / len(pilot)) for law, size in self.rounds]
        pilot.weigh(self.prior, special.logsumexp(each, axis=0))
        if np.isfinite(pilot.log_weights).sum() < _TEMPERED:
            return
        if len(self.rounds) > _PATIENCE:  # a few lucky evidences would else outweigh all later rounds
            ceiling = np.sort(pilot.log_weights)[-min(len(self.rounds) // 3, _TEMPERED)]
            pilot.log_weights = pilot.log_weights.clip(max=ceiling)
        before = self.power
        self.power = _tempering(pilot.log_weights)
        self.law = _fitted_law(pilot.scores, self.power * pilot.log_weights)
        # Noise matters once it, and not the distance from the posterior, holds the weights back.
        if self.power == 1 or self.power < 2 * before:
            recent = Particles(scores, points, found, pilot.log_weights[-len(points) :])
            if np.isfinite(recent.log_weights).any() and recent.noise(self.power) > _NOISE:
                self.effort = min(2 * self.effort, self.data.efforts[1])

    def _outdone_by(self, log_evidence: float) -> bool:
        return self.power > _PLAIN and self.pilot.log_evidence < log_evidence - _OUTDONE

    def adapt(self, enough: int = _ROUGH, rival: float = -math.inf, leader: float = -math.inf) -> None:
        """Until so many points are effective, or the candidate plainly has no weight.

        `rival` is the best log evidence in its own family, and `leader` the best in any. A family that is far
        behind still has its index to show, so it goes on while that is not too dear.
        """
        if self.data.likely_spread is not None and not self.rounds:
            self._start_at_the_peak(self.prior.start(self.data.likely_spread))
        while effective(self.pilot.log_weights) < enough:
            if self._outdone_by(rival):
                return
            if self._outdone_by(leader) and self.pilot.work(self.data) > UTMOST_WORK:
                raise AccuracyError("its evidence is far below the best, and its index is slow to find")
            hopeless = len(self.rounds) >= 4 and not np.isfinite(self.pilot.log_weights).any()
            if hopeless or len(self.rounds) >= _MOST_ROUNDS:
                raise self._refusal()
            scores = self.law.draw(sobol(_ROUND, 1 + self.prior.free.sum(), int(self.rng.integers(2**31))))
            points = self.prior.points(scores)
            self._learn(scores, points, list(self._visit(scores, points, means=False)))

    def _refusal(self) -> Exception:
        if self.failure is not None:
            return self.failure
        if not np.isfinite(self.pilot.log_weights).any():
            return RuledOut(
                "the data are impossible, or too unlikely for floats, at every point that was tried"
            )
        return AccuracyError(
            f"after {len(self.pilot)} points, about {effective(self.pilot.log_weights):.0f} carry all the "
            "weight: its evidence is too noisy to be sampled on these data"
        )

    def refine(self, weight: float) -> None:
        """Draw the first points from the final law, or as many again; or fit it anew if it is poor."""
        if self.final is None:
            self.adapt(_ADAPTED if self.data.cost < _DEAR and weight > _LIGHT else _ROUGH)
            best = int(self.pilot.log_weights.argmax())
            self.data, self.bias = self.data.settled(self.pilot.points[best], self.pilot.found[best].state)
        elif effective(self.final.log_weights) < _POOR * len(self.final) and self.refits < _MOST_REFITS:
            self.refits += 1
            self._learn(self.final.scores, self.final.points, self.final.found)
        else:
            self._double(self.final)
            return
        self.final = Particles(self.pilot.scores[:0])
        self.seeds = self.rng.integers(2**31, size=REPLICATES).tolist()
        self.sums = np.zeros(0)
        self.log_unit = self.pilot.log_evidence
        self.failed = 0
        self._double(self.final)

    def _double(self, final: Particles) -> None:
        start = len(final) // REPLICATES
        stop = max(2 * start, _FIRST)
        uniforms = np.stack(
            [sobol(stop, 1 + self.prior.free.sum(), seed)[start:] for seed in self.seeds], axis=1
        )
        scores = self.law.draw(np.concatenate(uniforms))
        points = self.prior.points(scores)
        log_ratios = self.prior.log_density(scores) - self.law.log_density(scores)
        found = []
        for k, own in enumerate(self._visit(scores, points, means=True)):
            if own.log_evidence > -math.inf:
                if not len(self.sums):
                    self.sums = np.zeros((REPLICATES, *own.means.shape))
                weight = math.exp(min(own.log_evidence + log_ratios[k] - self.log_unit, 300))
                self.sums[k % REPLICATES] += weight * own.means
            found.append(own._replace(means=np.zeros(0)))
        final.extend(scores, points, found)
        final.weigh(self.prior, self.law.log_density(final.scores))
        if self.failed > _MOST_FAILED * len(final) or not len(self.sums):
            raise self._refusal()
