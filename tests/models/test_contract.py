"""What every family promises. Its draws are one route, and its formulas another."""

import dataclasses
import inspect
import itertools
import pickle

import numpy as np
import pytest
from registry import REGISTRY, Subclass, every_family, families

import crvdep
from crvdep import Model


def test_no_family_escapes_the_registry():
    public = [getattr(crvdep, name) for name in crvdep.__all__]
    families = {x for x in public if inspect.isclass(x) and issubclass(x, Model) and x is not Model}
    assert families == {type(entry.make(0.5)) for entry in REGISTRY} - {Subclass}


@every_family
def test_draws_and_formulas_describe_the_same_measure(family):
    model = family.make(0.5, d=3)
    points, masses = model.cloud(2**16)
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


def test_companions_are_enough():
    own, known = Subclass(0.4, d=4, a=2), crvdep.Thinned(0.4, d=4, a=2)
    for measure in ("wid", "correlation", "moment_bound", "crv_distance", "normalized_correlation"):
        found, truth = (getattr(crvdep, measure)(model) for model in (own, known))
        assert abs(found - truth) <= found.error < 5e-3


def test_a_subclass_that_contradicts_itself_is_refused():
    class Stretched(Model):
        def companions(self, log_x, group, u):
            return log_x[:, None] + u[:, 1:]

    class Flat(Model):
        def companions(self, log_x, group, u):
            return log_x

    class Mixed(Model):
        def tail_of_sum(self, s):
            return crvdep.Additive(0.3).tail_of_sum(s)

        def cross_moment(self, i, j):
            return 0.31

    for measure in (crvdep.wid, crvdep.correlation):
        with pytest.raises(ValueError, match="do not keep the marginal"):
            measure(Stretched())
    with pytest.raises(ValueError, match="companions must return logarithms"):
        crvdep.wid(Flat())
    with pytest.raises(ValueError, match="describe different measures"):
        crvdep.wid(Mixed())
    with pytest.raises(NotImplementedError, match="must define companions"):
        crvdep.wid(Model())
