"""What earlier releases stored, brought up to date.

A pickle names the module and the class of each object. In a module that is gone, a public class leads to
today's, and any other to `Inert`. Then `upgrade` takes from those holders what an object keeps today.
"""

import contextlib
import pickle
import sys
from importlib import import_module
from types import ModuleType
from typing import Any, Self

_GONE = """
datasets.events marginals.axis measures.calibration measures.curve measures.prior measures.series
models.shared numerics.estimate numerics.functions numerics.plane survival posterior.drawing posterior.draws
posterior.lifetimes posterior.counts.fit posterior.counts.rates posterior.species.fit posterior.species.loads
posterior.species.shares posterior.survival.fit posterior.fitting.counts posterior.fitting.likelihood
posterior.fitting.mixture_study posterior.fitting.patterns posterior.fitting.pool posterior.fitting.rates
posterior.fitting.shares posterior.fitting.species posterior.fitting.survival numerics.progress
"""
#: The names in them that live on, if not at the root under the same name.
_HOMES = {
    "AveragedRates": ":PoissonPosterior",
    "AveragedShares": ":SpeciesPosterior",
    "AveragedHazards": ":SurvivalPosterior",
    "Path": ":IndexCurve",
    "Axis": "marginals.stretch:Stretch",
    "Density": "marginals.given_density:Density",
    "EventCounts": "datasets:EventCounts",
    "Trial": "datasets:Trial",
    "progress": "core.progress:progress",  # which a released chapter imports
}

_Stored = dict[str, Any]


class Inert(tuple):
    """It holds the arguments that it was made with, and any attributes."""

    def __new__(cls, *arguments: object) -> Self:
        return super().__new__(cls, arguments)


def _find(name: str) -> object:
    if name.startswith("__"):  # tools that walk through all the modules ask for these
        raise AttributeError(name)
    module, name = _HOMES.get(name, f":{name}").split(":")
    return getattr(import_module(f".{module}", __package__), name, Inert)


def register() -> None:
    for old in _GONE.split():
        module = sys.modules[f"{__package__}.{old}"] = ModuleType(f"{__package__}.{old}")
        vars(module)["__getattr__"] = _find


def _hierarchical_exposures(model: Any, a: float, table: Any, size: int) -> Any:
    """That route stored none."""
    from .numerics.laws import generator
    from .posterior.species.franchise import Franchise
    from .posterior.stored import resampled

    alpha, rate = model.latent().hierarchy
    exact = Franchise(table[:, table.any(axis=0)])
    found = exact.integrate(alpha, a)
    return exact.exposures(found.points[resampled(found.log_weights, size)], rate, generator(0))


def _one_prior(state: _Stored, model: Any, *data: Any) -> None:
    import numpy as np

    from .posterior.species.posterior import kept_exposures

    if "share" in state:
        table, _, points, log_weights = data
        log_u = np.zeros((1024, 0)) if points is None else kept_exposures(points, log_weights)
        if points is None and table.any():
            log_u = _hierarchical_exposures(model, model.a, table, 1024)
        state["_unknowns"] = {"a": np.full(len(log_u), model.a), "log_u": log_u}
    else:
        t, n, e = data
        state["_unknowns"] = {"a": np.ones(1)}
        state["_sets"] = [(np.atleast_1d(t), np.atleast_2d(n.T), np.atleast_2d(e.T))]
    state["_models"] = [model] * len(state["_unknowns"]["a"])


def _many_priors(state: _Stored, pool: Any) -> None:
    import numpy as np

    from .posterior.stored import resampled

    kept = resampled(np.log(pool.weights), 256)
    models, *columns = zip(*(pool.points[k] for k in kept), strict=True)
    unknowns = dict(zip(("index", "spread", "a", "scale", "sigma"), np.array(columns), strict=True))
    unknowns["version"] = np.take(pool.versions, pool.owner[kept])
    if "share" in state:
        table = state["_table"] = pool.data[0].counts
        unknowns["log_u"] = np.zeros((len(kept), table.any(axis=1).sum()))
        for log_u, k, model, a in zip(unknowns["log_u"], kept, models, unknowns["a"], strict=True):
            if len(pool.states[k]):
                log_u[:] = pool.states[k][-1] - np.log(a * model.marginal.m1)
            else:
                log_u[:] = _hierarchical_exposures(model, a, table, 1)[0]
    else:
        sets = {
            version: (data.shares, data.n, data.e)
            for version, data in zip(pool.versions, pool.data, strict=True)
        }
        state["_sets"] = [sets.get(version) for version in range(max(sets) + 1)]
        state["_cuts"] = state.pop("cuts", None)
    state |= {"_models": list(models), "_unknowns": unknowns}


def _posterior(state: _Stored) -> None:
    """Its prior, or those of a fit, were a pickle of their own. Their classes may be unknown."""
    stored, *data = state.pop("_source")
    for cache in ("draws", "_ahead", "seen"):
        state.pop(cache, None)
    if "share" in state and data:
        state["_table"] = data[0]
    with contextlib.suppress(AttributeError, ImportError, TypeError):
        source = pickle.loads(stored)
        _many_priors(state, source) if isinstance(source, Inert) else _one_prior(state, source, *data)


def _fit(state: _Stored) -> None:
    study = getattr(state.pop("_study", None), "__dict__", {})
    own: _Stored = state["posterior"].__dict__
    kind, data = None, {}
    if "rows" in study:
        kind, data = "mixture", {"rows": study["rows"]}
    elif "subjects" in study:
        kind, data = (
            "survival",
            {"subjects": tuple(study["subjects"]), "at": study["at"], "reference": study["reference"]},
        )
        data |= {"intervals": own["intervals"], "hazard_error": own["hazard_error"]}
    elif "species" in study:
        kind, data = "species", {"errors": own["errors"], "more": study.get("more")}
        own["_table"] = study["counts"]
    elif study:
        kind, data = "counts", study | {"errors": own["errors"]}
    state |= {"_kind": kind, "_data": data}
    if not state.get("_families"):  # it held one model
        from .core.estimate import Estimate
        from .posterior.fitting.smoothing import interval_of

        index = state["index"]
        row = (
            type(state["model"]).__name__.lower(),
            index.log_evidence,
            Estimate(1),
            index.mean,
            *interval_of(index),
            "",
        )
        headers = "family", "log_evidence", "weight", "index", "low", "high", "note"
        state["_families"] = {header: [cell] for header, cell in zip(headers, row, strict=True)}


def _series(state: _Stored) -> None:
    from numpy.polynomial import Chebyshev

    if "_fitted" in state:
        series, error = state.pop("_fitted")
        pieces = list(vars(series)["pieces"])
    else:
        edges, terms, error = state.pop("_terms")
        pieces = [Chebyshev(row, edges[k : k + 2]).trim() for k, row in enumerate(terms)]
    state["_pieces"] = pieces, error


def upgrade(state: _Stored) -> _Stored:
    if "_source" in state:
        _posterior(state)
    if {"posterior", "notes"} <= state.keys() and "_kind" not in state:
        _fit(state)
    if "_fitted" in state or {"_terms", "bounds"} <= state.keys():
        _series(state)
    if "_path" in state:  # a prior that kept a table. The series is made when first needed
        state["_curve"] = state.pop("_path")
        state["_curve"].definition = "talk" if state.pop("_talk") else "published"
        del state["_square"], state["_sign"]
    return state
