"""What every family promises. Its draws are one route, and its formulas another."""

import dataclasses
import inspect
import itertools
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from registry import REGISTRY, Subclass, every_family, families

import crvdep
from crvdep import Model


def test_no_family_escapes_the_registry():
    public = [getattr(crvdep, name) for name in crvdep.__all__]
    families = {x for x in public if inspect.isclass(x) and issubclass(x, Model) and x is not Model}
    assert families == {type(entry.make(0.5)) for entry in REGISTRY} - {Subclass}


def test_the_whole_contract_is_documented():
    page = (Path(__file__).parents[2] / "book" / "api.md").read_text(encoding="utf-8")
    listed = re.search(r"crvdep\.Model\(.*\n +:members: (.*)", page)[1].split(", ")
    public = {name for name in vars(Model) if not name.startswith("_")}
    assert public - {field.name for field in dataclasses.fields(Model)} == set(listed)


@every_family
def test_draws_and_formulas_describe_the_same_measure(family):
    model = family.make(0.5, d=3)
    points, masses = model.series().cloud(2**16)
    m2, sums = model.marginal.moment(2), points.sum(axis=1)
    for size in np.array([0.35, 1.1, 2.3]) * m2 / model.marginal.moment(1):
        assert masses @ (points > size) == pytest.approx(model.marginal.tail(size), rel=0.01, abs=1e-3)
        assert masses @ (sums > size) == pytest.approx(model.sum_tail(size), rel=0.01)
        if (across := model.off_diagonal(size)) is not None:
            assert model.d * masses @ (points.var(axis=1) * (sums > size)) == pytest.approx(
                across, abs=0.005 * m2
            )
    pairs = list(itertools.combinations(range(model.d), 2))
    cross = [model.cross_moment(i, j) for i, j in pairs]
    assert [masses @ (points[:, i] * points[:, j]) for i, j in pairs] == pytest.approx(cross, abs=0.005 * m2)
    assert model.spread() == pytest.approx(m2 - np.mean(cross), abs=1e-7 * m2)


@families(lambda entry: entry.name != "FromDensity")  # its density here is a closure
def test_models_are_picklable(family):
    model = family.make(0.5)
    assert pickle.loads(pickle.dumps(model)).sum_tail(1.0) == model.sum_tail(1.0)


@every_family
def test_models_are_frozen_and_readable(family):
    model = family.make(0.5)
    assert repr(model).startswith(type(model).__name__ + "(")
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.a = 2


def test_no_family_of_the_library_is_examined_before_each_use():
    """Overriding a hook withdraws the exemption, and the examination takes a hundred times an index."""
    exported = [getattr(crvdep, name) for name in crvdep.__all__]
    models = [x for x in exported if isinstance(x, type) and issubclass(x, crvdep.Model)]
    assert [x for x in models if not x._tested] == [crvdep.Model]
