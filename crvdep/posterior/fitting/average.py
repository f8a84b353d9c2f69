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
from .candidate import MOST_POINTS, REPLICATES, UTMOST_WORK, Candidate, effective
from .likelihood import Likelihood
from .prior import FamilyPrior

_NEGLIGIBLE = 3e-3  # a weight at which the rough pass will do
_MARGIN = 5  # in the log evidence: no version is tried beyond one that is this far below the best
_INDEX_GOAL = 0.01, 0.02  # the error of the mean index is a tenth of its deviation, but between these
_EVIDENCE_GOAL = 0.15  # in its logarithm
_EFFECTIVE = 100  # points, of all the candidates together
_FEWEST_EFFECTIVE = 50  # points, nearly whatever they cost
_MOST_WORK = 60_000  # milliseconds for a candidate's points, roughly, after which the goals give way
_USUAL_STEPS = 15  # of refinement, for the line of progress
_WEIGHTY = 0.05  # a family with less weight may stay noisy
_HOPELESS = 0.7  # an error in a family's log evidence, with which it cannot be weighed
#: With eight replicates, this many standard errors cover 99%.
STANDARD_ERRORS = 3.5


def replicate_error(parts: ArrayLike) -> Array:
    """The error of a sum over the replicates, which lie along the first axis."""
    return STANDARD_ERRORS * math.sqrt(np.shape(parts)[0]) * np.std(np.asarray(parts), axis=0, ddof=1)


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
        known = {m.version: m.candidate.log_evidence for m in first}
        waiting = _near_the_best(known) or [int(np.argmax([version.promise for version in self.versions]))]
        favourite = waiting[0] if known else None
        own: dict[int, float] = {}
        while waiting:
            version = waiting.pop(0)
            relatives = [m for m in self.members if m.family == family] or self.members
            start = max((m.candidate for m in relatives), key=lambda c: c.log_evidence, default=None)
            candidate = Candidate(prior, self.versions[version], len(self.members), start)
            rival = max(own.values(), default=-math.inf)
            leader = max((m.candidate.log_evidence for m in self.members), default=-math.inf)
            member = Member(family, version, candidate)
            self.members.append(member)
            adapted = self._try(member, partial(candidate.scout, rival, leader))
            own[version] = candidate.log_evidence if adapted else -math.inf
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
        self._try(member, partial(member.candidate.refine, self.weights()[self.members.index(member)]))
        return True

    def weights(self) -> Array:
        return special.softmax([m.candidate.log_evidence for m in self.members])

    def _neediest(self) -> Member | None:
        """The candidate on which more points are best spent, if any are needed."""
        for member, weight in sorted(
            zip(self.members, self.weights(), strict=True), key=lambda pair: -pair[1]
        ):
            if not member.candidate.fixed and weight > _NEGLIGIBLE:
                return member
        each = [member.candidate for member in self.members]
        excess = _excess(each)
        worst = excess[:, excess.sum(axis=0).argmax()]
        can_grow = np.array([_has_room(own) for own in each])
        if worst.sum() <= 1 or worst @ can_grow < worst.sum() / 3:
            return None
        return self.members[np.argmax(worst * can_grow / [len(own.points) for own in each])]

    def _unfit(self) -> Member | None:
        """A candidate with weight that is too noisy to stand. It gets more points, whatever they cost."""
        for member, weight in zip(self.members, self.weights(), strict=True):
            own = member.candidate
            error = replicate_error(np.bincount(own.replicate, special.softmax(own.log_weights)))
            has_rivals = weight < 1 - _NEGLIGIBLE
            noisy = has_rivals and error + own.unsampled_error > _HOPELESS
            starved = effective(own.log_weights) < 2 * REPLICATES
            if weight > _WEIGHTY and (noisy or starved):
                return member
        return None


def _near_the_best(log_evidences: Mapping[int, float]) -> list[int]:
    """The versions that could carry weight, the best first."""
    ranked = sorted(log_evidences, key=log_evidences.__getitem__, reverse=True)
    return [k for k in ranked if log_evidences[k] >= log_evidences[ranked[0]] - _MARGIN]


def _excess(each: Sequence[Candidate]) -> Array:
    """A row for each candidate: what it adds to the squared errors, as multiples of those allowed."""
    total = special.logsumexp([own.log_evidence for own in each])
    weights = [np.exp(own.log_weights - total) for own in each]
    indices = [np.array([point.index for point in own.points]) for own in each]
    mean = np.concatenate(weights) @ np.concatenate(indices)
    variance = np.concatenate(weights) @ (np.concatenate(indices) - mean) ** 2
    index_goal = np.clip(math.sqrt(variance) / 10, *_INDEX_GOAL)
    rows = []
    for own, weight, index in zip(each, weights, indices, strict=True):
        in_index = replicate_error(np.bincount(own.replicate, weight * (index - mean))) / index_goal
        in_evidence = replicate_error(np.bincount(own.replicate, weight)) / _EVIDENCE_GOAL
        rows.append([in_index**2, in_evidence**2, weight @ weight * _EFFECTIVE])
    return np.array(rows)


def _has_room(candidate: Candidate) -> bool:
    starved = effective(candidate.log_weights) < _FEWEST_EFFECTIVE
    affordable = candidate.work < (UTMOST_WORK if starved else _MOST_WORK)
    return candidate.fixed and len(candidate.points) < MOST_POINTS and affordable
