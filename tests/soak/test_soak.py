"""A sample of the soak, and proof that it sees each kind of fault."""

import dataclasses
import math
import signal
import time

import numpy as np
import pytest
from click.testing import CliRunner
from registry import REGISTRY

import crvdep as cd

from .__main__ import main
from .cases import FAMILIES, MARGINALS, Point
from .relations import RELATIONS, rising
from .trial import FAULTS, PAIRS, TOUR, case, run

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="a hang is ended by a Unix signal")


def test_a_sample_has_no_fault():
    outcomes = [run(0, number) for number in range(0, 2000, 5)]
    assert [o for o in outcomes if o.verdict in FAULTS] == []
    assert sum(o.verdict == "held" for o in outcomes) > 390


def test_a_case_that_underflows_is_refused():
    point = Point("Clayton, d = 2", 0.0, 2, 1.8e-4, "lognormal", 0.0101, 0.737, 1357550201, False)
    with pytest.raises(cd.AccuracyError, match="too unlikely"):
        cd.poisson_posterior(point.model(), [3, 6], [8696, 349134])


def test_a_case_that_could_overflow_holds():
    point = Point("Blocks", 0.0585, 1000, 1665.0, "generalised gamma", 1.0, 3.418e7, 1189831036, False)
    RELATIONS["distance_within_bounds"].check(point, np.random.default_rng(0))


def test_a_spread_of_zero_that_rounds_below_it_holds():
    point = Point(
        "Subclass", 1.0, 6, 0.0124, "generalised gamma", 0.8683123380539923, 0.11253894105333137, 0, False
    )
    assert cd.moment_bound(point.model()) == pytest.approx(0, abs=1e-7)


def test_the_whole_soak_leaves_nothing_out():
    assert {name.partition(",")[0] for name in FAMILIES} == {entry.name for entry in REGISTRY}
    toured = [case(0, number) for number in range(TOUR - 1, 100_000, TOUR)]
    assert {(name, point.family) for name, point, _ in toured} == set(PAIRS)
    assert {point.kind for _, point, _ in toured} > set(MARGINALS)


def test_a_seed_and_a_number_make_a_case():
    assert case(0, 7)[:2] == case(0, 7)[:2] != case(1, 7)[:2]


def refuse():
    raise cd.AccuracyError("too rough")


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        (lambda: rising(cd.Estimate(1, 1e-9), 1 - 2e-9), "broken"),
        (lambda: rising(0, math.nan), "broken"),
        (lambda: cd.Estimate(math.nan), "crash"),
        (lambda: [][0], "crash"),
        (lambda: np.log(0), "warning"),
        (lambda: time.sleep(60), "hang"),
        (refuse, "wrongly refused"),
    ],
)
def test_each_kind_of_fault_is_seen(monkeypatch, fault, verdict):
    name = case(0, 0)[0]
    monkeypatch.setitem(RELATIONS, name, dataclasses.replace(RELATIONS[name], check=lambda *_: fault()))
    assert run(0, 0, limit=0.1 if verdict == "hang" else 60).verdict == verdict


def test_the_command_repeats_a_case_and_refuses_a_strange_name():
    done = CliRunner().invoke(main, ["--only", "3", "--jobs", "1"])
    assert done.exit_code == 0
    assert case(0, 3)[0] in done.output
    assert "'Compund'" in CliRunner().invoke(main, ["--only", "Compund", "--size", "9"]).output
