"""Every family, for the tests that hold all of them to the contract."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest

from crvdep import Additive, Blocks, Compound, Exchangeable, Independent


@dataclass(frozen=True)
class Entry:
    """`make(x, **keywords)` is a model whose dependence rises with x in (0, 1)."""

    name: str
    make: Callable


def odds(x):
    return x / (1 - x)


def blocks(x, d=2, **keywords):
    joined = 1 + int(x * (d - 1) + 0.4)
    return Blocks([joined] + [1] * (d - joined), **keywords)


REGISTRY = [
    Entry("Independent", lambda x, **k: Independent(**k)),
    Entry("Exchangeable", lambda x, **k: Exchangeable(**k)),
    Entry("Additive", Additive),
    Entry("Blocks", blocks),
    Entry("Compound", lambda x, **k: Compound(odds(x), **k)),
]

every_family = pytest.mark.parametrize("family", REGISTRY, ids=lambda entry: entry.name)
