"""One posterior over families and versions of the likelihood, each weighted by its evidence.

A family with a version is a *candidate*, or two if it has two modes. Every candidate gets a rough pass. Those
that could carry weight are then refined, the noisiest first, until the index and the evidence are as accurate
as a fit needs.
"""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from ...core.arrays import Array, blocks
from ...core.estimate import AccuracyError, RuledOut
from ...core.parallel import on_all_cores
from ...core.progress import progress
from ..numerics.importance import FEW, ImportanceSample, Johnson, PointValues, joined, replicate_error
from .prior import FamilyPrior

# Work is in milliseconds, roughly. It is no measured time, so that the same data give the same answer.
_WORTH_SHARING = 600  # a round that goes to all the cores,
_TOO_LARGE = 1000  # unless one point takes so much, since each process would need gigabytes
_FIRST_ROUND = 20  # for a candidate, within 32 to 256 points
_DEAR = 150, 4000  # the work after which a fit takes its second goals, and its third
_MOST_WORK = 60_000  # after which the goals give way, and so does a candidate that is far behind,
_UTMOST_WORK = 1.2e6  # or after this, if it has not yet located its peak

#: The error in the mean index is to be a tenth of its deviation, but within these.
_INDEX_GOALS = (0.006, 0.006), (0.01, 0.02), (0.01, 0.03)
_EVIDENCE_GOALS = 0.04, 0.3, 0.3  # in its logarithm
_EFFECTIVE = 100  # points, of all the candidates together
_MARGIN = 5  # in the log evidence: no version is tried beyond one that is this far below the best
_OUTDONE = 15  # and one that is this far below needs no more rounds, unless it has its family's index to show
_MOST_ROUNDS = 30  # a law that has not settled by then will not
_MOST_POINTS = 2**15
_HOPELESS = 0.7  # an error in a log evidence, with which a candidate cannot be weighed
_USUAL_STEPS = 15  # of refinement, for the line of progress


class Unnormalised(Protocol):
    """The posterior within one candidate, up to its evidence, in coordinates of its own.

    Beside the "height" it finds the fields of `Priors`, "a", "spread", some posterior "means", and whatever a
    draw will need.
    """

    #: The error in the log evidence that no sample shows.
    bias: float

    @property
    def cost(self) -> float:
        """The work of one point."""

    def __call__(self, points: Array) -> PointValues: ...

    def start(self, relative: Johnson | None) -> Johnson:
        """A first proposal. `relative` is that of a candidate whose posterior should be similar."""


class Likelihood(Protocol):
    @property
    def promise(self) -> float:
        """A guess at the log evidence, which says which version to try first."""

    def __call__(self, prior: FamilyPrior) -> Sequence[Unnormalised]:
        """In parts that add up to it, each with one mode."""


def in_blocks(
    density: Callable[[Array, np.random.Generator], PointValues], points: Array, size: int, cost: float
) -> PointValues:
    """So many points at a time, on all the cores if that pays. A block's points seed its generator."""
    tasks = [
        partial(density, block, np.random.default_rng(zlib.crc32(block.round(3).tobytes())))
        for block in blocks(points, 1, size)
    ]
    parallel = len(tasks) > 1 and cost * len(points) > _WORTH_SHARING and cost < _TOO_LARGE
    results = on_all_cores(tasks) if parallel else (task() for task in tasks)
    return joined(progress(results, "Averaging", len(tasks)))


class Candidate(NamedTuple):
    family: str
    version: int
    prior: FamilyPrior
    density: Unnormalised
    sample: ImportanceSample

    @property
    def log_evidence(self) -> float:
        return self.sample.log_integral

    @property
    def work(self) -> float:
        return self.density.cost * self.sample.work

    @property
    def exhausted(self) -> bool:
        return self.sample.rounds > _MOST_ROUNDS or len(self.sample) > _MOST_POINTS


@contextmanager
def weighing(family: str) -> Iterator[None]:
    """A family whose evidence cannot be computed may be the best, so it is never left out."""
    try:
        yield
    except AccuracyError as error:
        raise AccuracyError(
            f"the {family} family cannot be weighed: {error}. An average without it could be far off. To "
            "take one all the same, name the other families"
        ) from error


def _best(candidates: Sequence[Candidate]) -> float:
    return max((candidate.log_evidence for candidate in candidates), default=-math.inf)


def _leading(candidates: Sequence[Candidate]) -> set[int]:
    """The versions whose evidence is near the best."""
    return {x.version for x in candidates if x.log_evidence > _best(candidates) - _MARGIN}


class Average:
    def __init__(
        self, priors: Mapping[str, Callable[[], FamilyPrior]], versions: Sequence[Likelihood]
    ) -> None:
        """Families have equal prior weights, and so do versions."""
        self.versions = versions
        self.candidates: list[Candidate] = []
        #: Why a family cannot take the data.
        self.failures: dict[str, Exception] = {}
        # A hierarchy has the cheapest evidence, so it finds the way for the others.
        hierarchy_first = sorted(priors, key=lambda name: name != "hierarchical")
        for family in progress(hierarchy_first, "Comparing the families"):
            try:
                with weighing(family):
                    self._scout(family, priors[family]())
            except (TypeError, ValueError) as error:
                self.failures[family] = error
                self.candidates = [candidate for candidate in self.candidates if candidate.family != family]
        if not self.candidates:
            raise next(iter(self.failures.values()))
        for step in progress(range(_USUAL_STEPS), "Refining"):  # the last one lasts until all is done
            while self._refine() and step == _USUAL_STEPS - 1:
                pass

    def ranked(self, family: str) -> list[Candidate]:
        """A family's candidates, the best first."""
        members = [candidate for candidate in self.candidates if candidate.family == family]
        return sorted(members, key=lambda candidate: -candidate.log_evidence)

    def _scout(self, family: str, prior: FamilyPrior) -> None:
        """The first family is the pioneer: it works outward from the most promising version.

        The others try its leading versions, and go further only while their best is not its best.
        """
        pioneer = self.ranked(self.candidates[0].family) if self.candidates else []
        promises = [version.promise for version in self.versions]
        home = pioneer[0].version if pioneer else int(np.argmax(promises))
        untried = set(range(len(self.versions)))
        waiting = _leading(pioneer) or {home}
        while waiting:
            for version in sorted(waiting, key=lambda version: abs(version - home)):
                relatives = self.ranked(family) or pioneer
                try:
                    for density in self.versions[version](prior):
                        self.candidates.append(self._rough(family, prior, version, density, relatives))
                except RuledOut:
                    if not self.ranked(family):  # or else only this version has no evidence
                        raise
            untried -= waiting
            ranked = self.ranked(family)
            leaders = {best.version for best in ranked[:1]} - {home} if pioneer else _leading(ranked)
            waiting = untried & {version + step for version in leaders for step in (-1, 1)}

    def _rough(
        self, family: str, prior: FamilyPrior, version: int, density: Unnormalised, relatives: list[Candidate]
    ) -> Candidate:
        """A candidate whose sample has a few effective points, unless it is clearly outdone."""
        law = density.start(relatives[0].sample.law if relatives else None)
        size = 2 ** int(np.clip(math.log2(_FIRST_ROUND / density.cost), 5, 8))
        sample = ImportanceSample(density, law, size, np.random.default_rng(len(self.candidates)))
        candidate = Candidate(family, version, prior, density, sample)
        while sample.effective < FEW:
            if sample.rounds > 2 and not sample.effective:
                raise RuledOut(
                    "the data are impossible, or too unlikely for floats, at every point that was tried"
                )
            located = sample.rounds > 2 and sample.effective > 3
            if located and sample.log_integral < _best(self.ranked(family)) - _OUTDONE:
                break
            behind = sample.log_integral < _best(self.candidates) - _OUTDONE
            allowed = _MOST_WORK if located else _UTMOST_WORK
            if candidate.exhausted or (behind and candidate.work > allowed):
                break
            sample.improve()
        return candidate

    def _refine(self) -> bool:
        """One step, if there is anything left to do."""
        candidate = self._neediest()
        if candidate is None:
            return False
        with weighing(candidate.family):
            if candidate.exhausted:
                raise AccuracyError("its evidence is too noisy")
            candidate.sample.improve()
        return True

    def _neediest(self) -> Candidate | None:
        """The candidate on which more points are best spent, if any are needed."""
        shares = special.softmax([candidate.log_evidence for candidate in self.candidates])
        for candidate, share in zip(self.candidates, shares, strict=True):
            noisy = candidate.sample.error > _HOPELESS and share < 0.99
            if share > 0.05 and (noisy or candidate.sample.effective < 2 * FEW):
                return candidate  # whatever it costs
        samples = [candidate.sample for candidate in self.candidates]
        work = np.array([candidate.work for candidate in self.candidates])
        excess = _excess(samples, shares, int(np.searchsorted(_DEAR, work.sum())))
        worst = excess[:, excess.sum(axis=0).argmax()]
        affordable = (work < _MOST_WORK) & [len(sample) < _MOST_POINTS for sample in samples]
        if worst.sum() <= 1 or worst @ affordable < worst.sum() / 3:
            return None
        return self.candidates[np.argmax(worst * affordable / work)]


def _excess(samples: Sequence[ImportanceSample], shares: Array, stage: int) -> Array:
    """For each sample and each of three goals, what it adds to the squared error, over what is allowed."""
    weights = [share * special.softmax(x.log_weights) for share, x in zip(shares, samples, strict=True)]
    indices = np.concatenate([sample.found["index"] for sample in samples])
    mean = np.concatenate(weights) @ indices
    sd = math.sqrt(np.concatenate(weights) @ (indices - mean) ** 2)
    index_goal = np.clip(sd / 10, *_INDEX_GOALS[stage])
    rows = []
    for sample, weight, share in zip(samples, weights, shares, strict=True):
        index_error = replicate_error(np.bincount(sample.replicate, weight * (sample.found["index"] - mean)))
        in_index = (index_error / index_goal) ** 2
        in_evidence = (share * sample.error / _EVIDENCE_GOALS[stage]) ** 2
        rows.append([in_index, in_evidence, weight @ weight * _EFFECTIVE])
    return np.array(rows)
