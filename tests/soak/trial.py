"""From a seed and a number to a case, and from a case to its outcome."""

import re
import signal
import time
import warnings
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

import crvdep as cd

from .cases import FAMILIES, Point, draw_point
from .relations import RELATIONS, Broken

#: So many cases in a row share a marginal, whose table costs more than most cases do.
BLOCK = 200
#: One case in so many takes the next pair of a relation and a family, so that the dearest are not left out.
TOUR = 495
PAIRS = [(r, f) for r in RELATIONS for f in FAMILIES if f in RELATIONS[r].families]
_WEIGHTS = np.array([RELATIONS[r].weight * FAMILIES[f].weight for r, f in PAIRS])
_ENDS = _WEIGHTS.cumsum() / _WEIGHTS.sum()
FAULTS = ("broken", "wrongly refused", "warning", "crash", "hang")


class Outcome(NamedTuple):
    number: int
    relation: str
    point: Point
    #: "held", "refused", or one of `FAULTS`.
    verdict: str
    message: str
    seconds: float


def case(seed, number):
    """The relation, the point, and the generator for whatever else the relation draws."""
    rng, toured = np.random.default_rng([seed, 0, number]), number % TOUR == TOUR - 1
    name, family = PAIRS[number // TOUR % len(PAIRS) if toured else _ENDS[:-1].searchsorted(rng.random())]
    # Beside a dear case a table costs little, so it has its own marginal, and more often a user's.
    dear = toured or min(RELATIONS[name].weight, FAMILIES[family].weight) < 0.2
    shared = rng if dear else np.random.default_rng([seed, 1, number // BLOCK])
    rough, most = 0.3 if dear else 0.03, RELATIONS[name].most_groups
    return name, draw_point(family, rng, shared, rough=rough, most_groups=most), rng


class Hang(BaseException):
    """Not an `Exception`, which the library might catch."""


@contextmanager
def time_limit(seconds):
    def stop(*_):
        raise Hang(f"still running after {seconds:g} s")

    before = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _verdict(error, refusals, wide):
    for kind, verdict in ((Broken, "broken"), (Hang, "hang"), (Warning, "warning")):
        if isinstance(error, kind):
            return verdict
    if type(error) not in (cd.AccuracyError, cd.RuledOut, ValueError) or re.search(r"\bnan\b", str(error)):
        return "crash"
    announced = refusals is not None and re.search(refusals, str(error))
    return "refused" if announced or (wide and isinstance(error, cd.AccuracyError)) else "wrongly refused"


def run(seed, number, limit=60.0):
    name, point, rng = case(seed, number)
    verdict, message, start = "held", "", time.process_time()
    try:
        with time_limit(limit), warnings.catch_warnings(action="error"):
            RELATIONS[name].check(point, rng)
    except (Exception, Hang) as error:
        verdict = _verdict(error, RELATIONS[name].refusals, point.wide)
        message = f"{type(error).__name__}: {error}"
    return Outcome(number, name, point, verdict, message, time.process_time() - start)
