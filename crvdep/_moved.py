"""A pickle names the module and the class of each object. These tables lead old names to present ones.

A class that is stored may change its name only together with its module, so that the old one is free here.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

MODULES = {
    "datasets.events": "datasets",
    "marginals.axis": "marginals.stretch",
    "measures.calibration": "priors.curve",
    "measures.curve": "priors.curve",
    "measures.prior": "priors.laws",
    "measures.series": "priors.series",
    "models.shared": "",
    "numerics.estimate": "core.estimate",
    "numerics.functions": "marginals.given_density",
    "numerics.plane": "models.plane",
    "numerics.progress": "core.progress",  # which a released chapter imports
    "posterior.draws": "posterior.drawing",
    "posterior.fitting.counts": "posterior.counts.fit",
    "posterior.fitting.mixture_study": "posterior.mixture.study",
    "posterior.fitting.patterns": "posterior.species.loads",
    "posterior.fitting.rates": "posterior.counts.rates",
    "posterior.fitting.shares": "posterior.species.shares",
    "posterior.fitting.species": "posterior.species.fit",
    "posterior.fitting.survival": "posterior.survival.fit",
    "posterior.lifetimes": "posterior.survival.lifetimes",
    "survival": "posterior.survival",
}
CLASSES = {
    ("marginals.axis", "Axis"): "Stretch",
    ("measures.calibration", "Path"): "IndexCurve",
    ("measures.series", "Series"): "IndexSeries",
    ("posterior.draws", "Source"): "PriorAndData",
    ("posterior.fitting.patterns", "Table"): "PatternTable",
}


def _find(old: str, name: str) -> object:
    if name.startswith("__"):  # tools that walk through all the modules ask for these
        raise AttributeError(name)
    return getattr(import_module(f".{MODULES[old]}", __package__), CLASSES.get((old, name), name))


def register() -> None:
    for old in MODULES:
        module = ModuleType(f"{__package__}.{old}")
        vars(module)["__getattr__"] = partial(_find, old)
        sys.modules[module.__name__] = module
