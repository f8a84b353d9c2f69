"""The posterior of one family's unknowns, by adaptive importance sampling.

A `Triangular` law is fitted to tempered weights, round after round, until it covers the posterior. Then it is
held fixed, and only its own points count, since a law flatters the points that it was fitted to. They are
quasi-random, in independent replicates. The evidence at a point may be noisy, since it is unbiased.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import scipy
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
MOST_POINTS = 4096
UTMOST_WORK = 1.2e6  # milliseconds, after which a candidate goes on only if the answer may rest on it

_ROUND = 32  # points in a round of adaptation
_MOST_ROUNDS = 40  # a law that has not settled by then will not
_PATIENCE = 8  # rounds, after which the largest weights are cut down before the law is fitted
_BROAD = 0.3  # a further power of the weights, for the law that guards the main one
_NARROW = 0.15  # a law with more of the prior's volume than this needs no guard, which costs evenness
_FEW = 12  # effective points: tempering keeps so many, and so many rank a candidate
_ADAPTED = 30  # those at which its law is good to sample from
_EVEN = 0.6  # a law that has this share of effective points is good already
_POOR = 0.2  # and one that falls below this is fitted again,
_MOST_REFITS = 3  # so many times at most,
_KEPT = 512  # unless that would throw away so many points
_PLAIN = 0.3  # from this power of the weights on, the rough log evidence is too low by less than
_OUTDONE = 12  # this, so a candidate that far behind is given up
_NOISE = 1.2  # the relative variance of an evidence, above which inner draws are a better buy than points
_DEAR = 50  # milliseconds for a point, from which no round goes into polishing the law
_LIGHT = 0.05  # nor does one for a candidate with less weight
_MOST_FAILED = 0.05  # of the points


def effective(log_weights: Array) -> float:
    """Kish's effective number of points."""
    return 1 / np.sum(special.softmax(log_weights) ** 2) if np.isfinite(log_weights).any() else 0.0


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
    return next((power for power in powers if effective(power * log_weights) >= _FEW), powers[-1])


def _fitted_law(scores: Array, log_weights: Array) -> Guarded:
    main = Triangular.fitted(scores, special.softmax(log_weights))
    if main.sd.prod() >= _NARROW:
        return Guarded(main, main)
    return Guarded(main, Triangular.fitted(scores, special.softmax(_BROAD * log_weights)))


def _given(
    data: Likelihood, point: Point, effort: int, seed: int, near: Array | None
) -> Conditional | Exception:
    try:
        return data.given(point, effort, seed, near)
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
        self.power = 0.0
        self.bias = 0.0
        self.failure: Exception | None = None
        self.failed = 0
        #: Scores, each with the state that was found there, from which a neighbour may start.
        self.visited: list[tuple[Array, Array]] = []
        self.rounds: list[tuple[Guarded, int]] = []
        #: Of all the points: their scores, and the prior times the evidence there.
        self.scores = np.zeros((0, prior.free.sum()))
        self.log_heights = np.zeros(0)
        #: The points so far, or once the law is fixed, its own. Their weights add up to the evidence.
        self.points: list[Point] = []
        self.found: list[Conditional] = []
        self.log_weights = np.zeros(0)
        self.fixed = False
        self.refits = 0
        self.seeds = np.zeros(0, dtype=int)

    @property
    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(self.log_weights))

    @property
    def replicate(self) -> Integers:
        return np.arange(len(self.points)) % REPLICATES

    @property
    def unsampled_error(self) -> float:
        """In the log evidence: that of the latent nodes, and the share of the points that failed."""
        return self.bias + self.failed / len(self.points)

    @property
    def work(self) -> float:
        """In milliseconds, roughly. A quarter of the cheapest point's time goes into its inner draws."""
        return self.data.cost * sum(3 + own.draws / self.data.efforts[0] for own in self.found) / 4

    def _nearest_states(self, scores: Array) -> list[Array | None]:
        if not self.visited:
            return [None] * len(scores)
        places, states = zip(*self.visited, strict=True)
        distances = scipy.spatial.distance.cdist(scores, places, "seuclidean", V=self.law.main.sd**2)
        return [states[k] for k in distances.argmin(axis=1)]

    def _visit(self, scores: Array, points: list[Point], seeds: list[int]) -> Iterator[Conditional]:
        """The posterior given each of these points."""
        tasks = [
            partial(_given, self.data, point, self.effort, seed, near)
            for point, seed, near in zip(points, seeds, self._nearest_states(scores), strict=True)
        ]
        for score, found in zip(progress(scores, "Averaging"), results(tasks, self.data), strict=True):
            if isinstance(found, Exception):
                self.failure = found
                self.failed += isinstance(found, AccuracyError)
                found = IMPOSSIBLE
            if found.log_evidence > -math.inf:
                self.visited.append((score.copy(), found.state))
            yield found

    def _start_at_the_peak(self, start: Array) -> None:
        """Tempering would take many rounds to close in on a narrow one."""

        def log_density(score: Array) -> float:
            points, log_prior = self.prior.weighed_points(score[None])
            (found,) = self._visit(score[None], points, [0])  # one seed, for a smooth function
            return found.log_evidence + log_prior[0]

        normal = normal_approximation(log_density, start)
        self.failed = 0
        if normal is not None:
            peak, root = normal
            points = peak + special.ndtri(sobol(256, len(peak), 0)) @ root.T
            main = Triangular.fitted(points, np.full(len(points), 1 / len(points)))
            self.law = Guarded(main, replace(main, sd=2 * main.sd))
            self._settle(self.prior.point_at(peak), self._nearest_states(peak[None])[0])

    def _settle(self, point: Point, state: Array | None) -> None:
        if state is not None:
            self.data, self.bias = self.data.settled(point, state)

    def _round(self, start: int, stop: int) -> Array:
        """That stretch of the present law's points. Returns the weights of all that it has had."""
        if start == 0:
            self.seeds = self.rng.integers(2**31, size=REPLICATES)
        each = [sobol(stop // REPLICATES, 1 + self.scores.shape[1], seed) for seed in self.seeds]
        scores = self.law.draw(np.concatenate(np.stack(each, axis=1))[start:])
        points, log_prior = self.prior.weighed_points(scores)
        found = list(self._visit(scores, points, self.rng.integers(2**31, size=len(points)).tolist()))
        self.rounds.append((self.law, len(points)))
        self.points += points
        self.found += found
        self.scores = np.r_[self.scores, scores]
        self.log_heights = np.r_[self.log_heights, log_prior + [own.log_evidence for own in found]]
        return self.log_heights[-stop:] - self.law.log_density(self.scores[-stop:]) - math.log(stop)

    def _count_only(self, log_weights: Array) -> None:
        self.fixed = True
        self.log_weights = log_weights
        del self.points[: -len(log_weights)], self.found[: -len(log_weights)]

    def _adapt(self) -> None:
        log_weights = self._round(0, _ROUND)
        if effective(log_weights) > _EVEN * _ROUND:
            self._count_only(log_weights)
        else:
            self.log_weights = self._learn()

    def _learn(self) -> Array:
        """Fit the law to all the points, and return their weights under the mixture of all the laws."""
        mixture = [law.log_density(self.scores) + math.log(size) for law, size in self.rounds]
        log_weights = self.log_heights - np.logaddexp.reduce(mixture)
        if np.isfinite(log_weights).sum() < _FEW:
            return log_weights
        if len(self.rounds) > _PATIENCE:  # a few lucky evidences would else outweigh all later rounds
            log_weights.clip(max=np.sort(log_weights)[-min(len(self.rounds) // 3, _FEW)], out=log_weights)
        before = self.power
        self.power = _tempering(log_weights)
        self.law = _fitted_law(self.scores, self.power * log_weights)
        # Noise matters once it, and not the distance from the posterior, holds the weights back.
        if self.power == 1 or self.power < 2 * before:
            weights = special.softmax(self.power * log_weights[-_ROUND:].clip(-1e300))
            if weights @ [min(own.noise, 1e3) for own in self.found[-_ROUND:]] > _NOISE:
                self.effort = min(2 * self.effort, self.data.efforts[1])
        return log_weights

    def _outdone_by(self, log_evidence: float) -> bool:
        return self.power > _PLAIN and self.log_evidence < log_evidence - _OUTDONE

    def scout(self, rival: float, leader: float) -> None:
        """Until the candidate can be ranked, or plainly has no weight.

        `rival` is the best log evidence in its own family, and `leader` the best in any. A family that is far
        behind still has its index to show, so it goes on while that is not too dear.
        """
        if self.data.likely_spread is not None:
            self._start_at_the_peak(self.prior.start(self.data.likely_spread))
        while effective(self.log_weights) < _FEW and not self._outdone_by(rival):
            if self._outdone_by(leader) and self.work > UTMOST_WORK:
                raise AccuracyError("its evidence is far below the best, and its index is slow to find")
            hopeless = len(self.rounds) >= 4 and self.log_evidence == -math.inf
            if hopeless or len(self.rounds) >= _MOST_ROUNDS:
                raise self._refusal()
            self._adapt()
        if self.data.likely_spread is None:
            best = int(self.log_weights.argmax())
            self._settle(self.points[best], self.found[best].state)

    def refine(self, weight: float) -> None:
        """One more round: to adapt the law, or the first points from it, or as many again."""
        size = len(self.points)
        if size >= MOST_POINTS:
            raise AccuracyError("its evidence is too noisy to be weighed on these data")
        worth_polishing = weight > _LIGHT and self.data.cost < _DEAR and len(self.rounds) < _MOST_ROUNDS
        if not self.fixed and worth_polishing and effective(self.log_weights) < _ADAPTED:
            self._adapt()
            return
        poor = effective(self.log_weights) < _POOR * size
        if self.fixed and poor and self.refits < _MOST_REFITS and size < _KEPT:
            self.refits += 1
            self.fixed = False
            self._learn()
        if self.fixed:
            self._count_only(self._round(size, 2 * size))
        else:
            self.failed = 0
            self._count_only(self._round(0, 2 * _ROUND if weight > _LIGHT else _ROUND))
        if self.failed > _MOST_FAILED * len(self.points):
            raise self._refusal()

    def _refusal(self) -> Exception:
        if self.failure is not None:
            return self.failure
        if self.log_evidence == -math.inf:
            return RuledOut(
                "the data are impossible, or too unlikely for floats, at every point that was tried"
            )
        return AccuracyError(
            f"after {len(self.points)} points, about {effective(self.log_weights):.0f} carry all the "
            "weight: its evidence is too noisy to be sampled on these data"
        )
