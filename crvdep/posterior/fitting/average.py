"""One posterior over families and versions of the likelihood, each weighted by its evidence.

Every candidate gets a rough pass. Those that could carry weight are then refined, the noisiest first, until
the index and the evidence are as accurate as a fit needs.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...core.progress import progress
from .candidate import REPLICATES, UTMOST_WORK, Candidate, Particles, effective
from .likelihood import Likelihood
from .prior import FamilyPrior

_NEGLIGIBLE = 3e-4  # a weight from the rough pass, which is within a factor of 3 or so
_MARGIN = 7  # in the log evidence: no version is tried beyond one that is this far below the best
_CHEAP = 5  # milliseconds for a point
_FEWEST_EFFECTIVE = 50  # points, nearly whatever they cost
_MOST_WORK = 60_000  # milliseconds for a candidate's points, roughly, after which the goals give way
_USUAL_STEPS = 15  # of refinement, for the line of progress
_MOST_POINTS = 4096  # of one candidate
_WEIGHTY = 0.05  # a family with less weight may stay noisy
_HOPELESS = 0.7  # an error in a family's log evidence, with which it cannot be weighed
#: With eight replicates, this many standard errors cover 99%.
STANDARD_ERRORS = 3.5


def replicate_error(parts: ArrayLike) -> Array:
    """The error of a sum over the replicates, which lie along the first axis."""
    return STANDARD_ERRORS * math.sqrt(np.shape(parts)[0]) * np.std(np.asarray(parts), axis=0, ddof=1)


class _Goals(NamedTuple):
    """The errors of the mean index and of the log evidence, and the effective number of points."""

    mean_index: float
    log_evidence: float
    points: int


_WHERE_CHEAP = _Goals(0.01, 0.05, 300)
_WHERE_DEAR = _Goals(0.02, 0.1, 150)


class Member(NamedTuple):
    family: str
    version: int
    candidate: Candidate


class Average:
    def __init__(
        self, priors: Mapping[str, Callable[[], FamilyPrior]], versions: Sequence[Likelihood]
    ) -> None:
        """Families have equal prior weights, and so do versions."""
        self.versions = versions
        self.members: list[Member] = []
        #: Why a family, or one version of it, could not be computed.
        self.failures: dict[tuple[str, int | None], Exception] = {}
        self.notes: list[str] = []
        for family in progress(priors, "Comparing the families"):
            try:
                prior = priors[family]()
            except (AccuracyError, TypeError, ValueError) as error:
                self.failures[family, None] = error
                continue
            self.notes += prior.notes
            self._scout(family, prior)
        self._refine()

    def _scout(self, family: str, prior: FamilyPrior) -> None:
        """The first family works outward from the most promising version. The others start from its best."""
        first = [m for m in self.members if m.family == self.members[0].family]
        known = {m.version: m.candidate.pilot.log_evidence for m in first}
        waiting = _near_the_best(known) or [int(np.argmax([version.promise for version in self.versions]))]
        favourite = waiting[0] if known else None
        own: dict[int, float] = {}
        while waiting:
            version = waiting.pop(0)
            relatives = [m for m in self.members if m.family == family] or self.members
            start = max((m.candidate for m in relatives), key=lambda c: c.pilot.log_evidence, default=None)
            candidate = Candidate(prior, self.versions[version], len(self.members), start)
            rival = max(own.values(), default=-math.inf)
            leader = max((m.candidate.pilot.log_evidence for m in self.members), default=-math.inf)
            member = Member(family, version, candidate)
            self.members.append(member)
            adapted = self._try(member, partial(candidate.adapt, rival=rival, leader=leader))
            own[version] = candidate.pilot.log_evidence if adapted else -math.inf
            if not waiting:
                leaders = _near_the_best(own)
                if known:
                    leaders = [k for k in leaders[:1] if k != favourite]
                beside = {k + step for k in leaders for step in (-1, 1)}
                waiting = sorted(beside.intersection(range(len(self.versions))) - own.keys())

    def _try(self, member: Member, step: Callable[[], None]) -> bool:
        try:
            step()
        except (AccuracyError, ValueError) as error:
            self.failures[member.family, member.version] = error
            self.members.remove(member)
            return False
        return True

    def _refine(self) -> None:
        """How many steps it takes is not known. So the line of progress counts the usual number."""
        for step in progress(range(_USUAL_STEPS), "Refining"):
            while self._step() and step == _USUAL_STEPS - 1:
                pass

    def _step(self) -> bool:
        """Whether there was anything left to do."""
        if not self.members:
            raise next(iter(self.failures.values()))
        member = self._neediest() or self._unfit()
        if member is None:
            return False
        if len(member.candidate.particles) < _MOST_POINTS:
            self._try(member, partial(member.candidate.refine, self.weights()[self.members.index(member)]))
        else:
            self._try(member, _too_noisy)
        return True

    def weights(self) -> Array:
        return special.softmax([m.candidate.particles.log_evidence for m in self.members])

    def _neediest(self) -> Member | None:
        """The candidate on which more points are best spent, if any are needed."""
        weights = self.weights()
        for member, weight in sorted(zip(self.members, weights, strict=True), key=lambda pair: -pair[1]):
            if member.candidate.final is None and weight > _NEGLIGIBLE:
                return member
        goals = _WHERE_DEAR if self.members[weights.argmax()].candidate.data.cost > _CHEAP else _WHERE_CHEAP
        each = [member.candidate.particles for member in self.members]
        excess = _excess(each, goals)
        worst = excess[:, excess.sum(axis=0).argmax()]
        can_grow = np.array([_has_room(member.candidate) for member in self.members])
        if worst.sum() <= 1 or worst @ can_grow < worst.sum() / 3:
            return None
        return self.members[np.argmax(worst * can_grow / [len(own) for own in each])]

    def _unfit(self) -> Member | None:
        """A candidate with weight that is too noisy to stand. It gets more points, whatever they cost."""
        for member, weight in zip(self.members, self.weights(), strict=True):
            own = member.candidate.particles
            error = replicate_error(np.bincount(own.replicate, special.softmax(own.log_weights)))
            has_rivals = weight < 1 - _NEGLIGIBLE
            noisy = has_rivals and error + member.candidate.unsampled_error > _HOPELESS
            starved = effective(own.log_weights) < 2 * REPLICATES
            if weight > _WEIGHTY and (noisy or starved):
                return member
        return None


def _near_the_best(log_evidences: Mapping[int, float]) -> list[int]:
    """The versions that could carry weight, the best first."""
    ranked = sorted(log_evidences, key=log_evidences.__getitem__, reverse=True)
    return [k for k in ranked if log_evidences[k] >= log_evidences[ranked[0]] - _MARGIN]


def _excess(each: Sequence[Particles], goals: _Goals) -> Array:
    """A row for each candidate: what it adds to the squared errors, as multiples of those allowed."""
    total = special.logsumexp([own.log_evidence for own in each])
    weights = [np.exp(own.log_weights - total) for own in each]
    indices = [np.array([point.index for point in own.points]) for own in each]
    mean = np.concatenate(weights) @ np.concatenate(indices)
    rows = []
    for own, weight, index in zip(each, weights, indices, strict=True):
        in_index = replicate_error(np.bincount(own.replicate, weight * (index - mean))) / goals.mean_index
        in_evidence = replicate_error(np.bincount(own.replicate, weight)) / goals.log_evidence
        rows.append([in_index**2, in_evidence**2, weight @ weight * goals.points])
    return np.array(rows)


def _has_room(candidate: Candidate) -> bool:
    if candidate.final is None:
        return False
    final = candidate.final
    starved = effective(final.log_weights) < _FEWEST_EFFECTIVE
    return len(final) < _MOST_POINTS and final.work(candidate.data) < (UTMOST_WORK if starved else _MOST_WORK)


def _too_noisy() -> None:
    raise AccuracyError("its evidence is too noisy to be weighed on these data")
