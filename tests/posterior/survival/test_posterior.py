import datetime
import enum

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from crvdep import Compound, Independent, sample_vector, survival_posterior
from crvdep.core.arguments import precision
from crvdep.posterior.survival import lifetimes

DATA = {
    "time": [1, 2, 2, 3.5, 0.5, 2, 4],
    "event": [1, 1, 1, 0, 0, 0, 0],
    "group": list("bbbbaaa"),
    "edges": [0, 2, 4, 10],
}
# The events at 2 belong to the first interval, and no one reaches the last.
EVENTS = np.array([[0, 0, 0], [3, 0, 0]])
EXPOSURE = np.array([[2.25, 1, 0], [3.5, 0.75, 0]])
WIDTHS = np.array([2, 2, 6])


@pytest.mark.parametrize(
    ("base", "masses"),
    [
        (None, [0.2, 0.2, 0.6]),
        ([0.5, 0, 0.25], [0.5, 0, 0.25]),
        (stats.expon(scale=2), -np.diff(np.exp([0, -1, -2, -5]))),
    ],
)
def test_independent_groups_are_conjugate(base, masses):
    found = survival_posterior(Independent(a=3), **DATA, base=base)
    shape, rate = 3 * np.array(masses) + EVENTS, 1 + EXPOSURE
    once, twice = (np.c_[[1, 1], np.cumprod((rate / (rate + w)) ** shape, axis=1)] for w in (1, 2))
    assert found.groups == ("a", "b")
    assert found.hazard == pytest.approx(shape / rate / WIDTHS, rel=1e-10)
    assert found.hazard_sd == pytest.approx(np.sqrt(shape) / rate / WIDTHS, rel=1e-10)
    assert found.survival == pytest.approx(once, rel=1e-10)
    assert found["b"].survival_sd == pytest.approx(np.sqrt(twice - once**2)[1], rel=1e-9)


def life_table(time, event, group, edges, d):
    return lifetimes.life_table(lifetimes.subjects_of(time, event, group, d), edges, precision(time))


def test_against_importance_sampling_subject_by_subject():
    model, rng = Compound(1.5, a=3), np.random.default_rng(0)
    masses = np.stack([sample_vector(model, 40_000, base_mass=w / 10, rng=rng) for w in WIDTHS], axis=2)
    weights = 1.0
    for time, event, group in zip(DATA["time"], DATA["event"], DATA["group"], strict=True):
        hazard = masses[:, "ab".index(group)] / WIDTHS
        weights *= np.exp(-hazard @ np.clip(time - np.array([0, 2, 4]), 0, WIDTHS)) * hazard[:, 0] ** event
    found = survival_posterior(model, **DATA)
    alive = np.exp(-masses[:, 1, :2].sum(axis=1)) - found["b"].survival[2]
    for residual in (
        weights - np.exp(found.log_evidence),
        weights * (masses[:, 0, 0] / 2 - found["a"].hazard[0]),
        weights * alive,
        weights * (alive**2 - found["b"].survival_sd[2] ** 2),
    ):
        assert abs(residual.mean()) <= 4.5 * stats.sem(residual)


@pytest.mark.parametrize(
    "types",
    [{}, {"event": bool, "group": "category"}, {"time": "Float64", "event": "boolean", "group": "string"}],
)
def test_pandas_columns_are_ordinary_input(types):
    frame = pd.DataFrame({name: DATA[name] for name in ("time", "event", "group")}).astype(types)
    frame = frame.sample(frac=1, random_state=0)
    found = survival_posterior(Compound(1), frame.time, frame.event, frame.group, np.array(DATA["edges"]))
    assert found.groups == ("a", "b")
    assert found.survival == pytest.approx(survival_posterior(Compound(1), **DATA).survival)


def test_categories_give_the_order_and_may_name_an_empty_group():
    group = pd.Categorical(DATA["group"], categories=["b", "none", "a"])
    assert survival_posterior(Compound(1), **DATA | {"group": group}).groups == ("b", "a")
    three = survival_posterior(Independent(d=3), **DATA | {"group": group})
    assert three["none"].hazard == pytest.approx(0.1)
    with pytest.raises(KeyError, match="the groups are"):
        three["c"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": [1, 2, 2, 11, 1, 2, 4]}, r"time\[3\] must lie within edges"),
        ({"time": [-1, 2, 2, 3, 1, 2, 4]}, r"time\[0\] must lie within edges"),
        ({"time": pd.array([1, 2, None, 3, 1, 2, 4])}, r"time\[2\]"),
        ({"time": np.ma.masked_equal(DATA["time"], 3.5)}, r"time\[3\]"),
        ({"time": ["1", "2", "2", "3", "1", "2", "4"]}, r"time\[0\]"),
        ({"time": [1, 2]}, "same length, got 2, 7 and 7"),
        ({"time": [0, 0, 0, 0, 1, 2, 4]}, "group 'b' has events at time 0, but no time at risk"),
        ({"event": [1, 2, 1, 0, 0, 0, 0]}, r"event\[1\]"),
        ({"event": pd.array([True] * 6 + [None])}, r"event\[6\]"),
        ({"group": [*"bbbbaa", None]}, r"group\[6\]"),
        ({"group": [*"bbbbaa", np.nan]}, r"group\[6\]"),
        ({"group": [*"bbbbaa", ""]}, r"group\[6\]"),
        ({"group": pd.array([*"bbbbaa", None], dtype="string")}, r"group\[6\]"),
        ({"group": [*"bbbbaa", "a "]}, r"d = 2 different labels, got 3: \['a', 'a ', 'b'\]"),
        ({"edges": [0, 4, 4, 10]}, r"edges\[2\] is 4 after 4"),
        ({"edges": [0, 4, np.inf]}, r"edges\[2\]"),
        ({"edges": 10}, "edges must be a list"),
        ({"base": [0.5, 0.5]}, "each of the 3 intervals"),
        ({"base": stats.uniform(3, 7)}, "none for the events from 0 to 2"),
        ({"time": [1] * 10_002, "event": [1] * 10_002, "group": [0, 1] * 5001}, "from 0 to 2 .* 10,000"),
    ],
)
def test_no_row_is_dropped_in_silence(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        survival_posterior(Compound(1), **DATA | change)


def test_computed_edges_give_what_typed_ones_do():
    found = survival_posterior(Independent(), [0.9, 1.2], [1, 0], ["a", "b"], np.linspace(0, 1.2, 5))
    assert found["a"].survival[3] == pytest.approx((2 / 3) ** 1.75)


TENTHS = np.arange(13) / 10


@pytest.mark.parametrize(
    ("time", "edges"),
    [
        (TENTHS, np.linspace(0, 1.2, 13)),
        (TENTHS - 1e-17, np.r_[0, np.cumsum([0.1] * 12)]),
        ((2020 + TENTHS) - 2020, TENTHS),
        (1.7e9 + TENTHS, np.nextafter(1.7e9 + TENTHS, 0)),
        (1.7e9 + TENTHS, np.nextafter(1.7e9 + TENTHS, np.inf)),
        (TENTHS.astype("f4"), TENTHS),
        (TENTHS.astype("f4").tolist(), TENTHS),
        (TENTHS, TENTHS.astype("f4")),
        (pd.Series(2020 + TENTHS, dtype="Float32"), 2020 + TENTHS),
        (np.float32(5 + TENTHS) - np.float32(5), TENTHS),
    ],
)
def test_a_time_within_rounding_of_an_edge_is_on_it(time, edges):
    table = life_table(time, [1] * 13, [0] * 13, edges, 1)
    assert table.events.tolist() == [[2] + [1] * 11]
    assert table.exposure.tolist() == [list(range(12, 0, -1))]


@pytest.mark.parametrize(
    ("time", "edges"),
    [
        (1 + 1e-7, [0, 1, 2]),
        (1.001, [0, 1, 1e12]),
        (1.001e-12, [0, 1e-12, 1]),
        (1.7e9 + 60.001, [1.7e9, 1.7e9 + 60, 1.7e9 + 120]),
        (1.7e9, [1.7e9 - 900, 1.7e9 - 30.5, 1.7e9 + 900]),
        (1.7e9 + 1, [0, 1.7e9, 4e9]),
        (np.float32(1e7 + 1), [0, 1e7, 2e7]),
        (np.float32(2021 + 1 / 365), [2020, 2021, 2022]),
    ],
)
def test_a_real_difference_is_kept(time, edges):
    assert life_table([time], [1], [0], edges, 1).events.tolist() == [[0, 1]]


def test_edges_that_rounding_cannot_tell_apart_are_refused():
    with pytest.raises(ValueError, match=r"edges\[2\] is 0.30000000000000004 after 0.3"):
        life_table([0.3], [1], [0], [0, 0.3, 0.1 + 0.2, 1], 1)
    with pytest.raises(ValueError, match="hold 7 digits"):
        life_table(np.float32([1.7e9]), [0], [0], 1.7e9 + np.array([0, 60, 120]), 1)


def test_float32_probabilities_may_add_up_to_one():
    base = np.float32([0.2, 0.2, 0.6])
    found = survival_posterior(Independent(), **DATA, base=base)
    assert found.hazard == pytest.approx(survival_posterior(Independent(), **DATA).hazard)


@pytest.mark.parametrize("name", ["time", "event", "group"])
def test_series_in_another_order_are_refused(name):
    columns = {key: pd.Series(DATA[key]) for key in ("time", "event", "group")}
    with pytest.raises(ValueError, match=f"{name} .*same labels in another order"):
        survival_posterior(Independent(), **DATA | columns | {name: columns[name][::-1]})


@pytest.mark.parametrize("index", [pd.IntervalIndex.from_breaks(DATA["edges"]), [0, 2, 4], [2, 4, 10]])
def test_base_masses_must_follow_their_intervals(index):
    base = pd.Series([0.2, 0.2, 0.6], index)
    found = survival_posterior(Independent(), **DATA, base=base)
    assert found.hazard == pytest.approx(survival_posterior(Independent(), **DATA).hazard)
    with pytest.raises(ValueError, match=r"base and .* same labels in another order"):
        survival_posterior(Independent(), **DATA, base=base[::-1])


Arm = enum.Enum("Arm", ["PLACEBO", "DRUG"])
DAYS = np.array(["2020-01-01", "2021-01-01"], dtype="M8[ns]")


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut([1, 20], [0, 5, 30]),
        pd.period_range("2020", periods=2, freq="Y"),
        pd.to_datetime(DAYS),
        DAYS,
        [datetime.date(2020, 1, 9), datetime.date(2020, 1, 10)],
        [("f", 2), ("f", 10)],
        [("f", "x"), ("f", 1)],
        list(Arm),
        [False, True],
    ],
)
def test_any_sensible_label_names_a_group(labels):
    rows = [1, 1, 1, 1, 0, 0, 0]
    group = [labels[k] for k in rows] if isinstance(labels, list) else labels[rows]
    found = survival_posterior(Independent(), **DATA | {"group": group})
    assert found.groups == tuple(labels)
    assert found[labels[1]].hazard == pytest.approx(survival_posterior(Independent(), **DATA)["b"].hazard)


@pytest.mark.parametrize(
    "group",
    [
        pd.cut([1, 1, 1, 1, 9, 9, 99], [0, 5, 10]),
        pd.to_datetime([*DAYS.repeat(3), None]),
        np.r_[DAYS.repeat(3), np.datetime64("NaT", "ns")],
        [("f", 1)] * 6 + [("f", np.nan)],
        [("f", 1)] * 6 + [["f", 2]],
    ],
)
def test_a_missing_label_of_any_kind_is_named(group):
    with pytest.raises(ValueError, match=r"group\[6\] must be a name or a number"):
        survival_posterior(Independent(), **DATA | {"group": group})
