"""Dependence between random measures, measured in the Wasserstein distance.

The names are listed in `__init__.pyi`, and each loads its module when it is first used.
"""

import sys
from collections.abc import Iterator
from types import ModuleType

import lazy_loader

from . import _migrations

_load, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("models", "posterior")]


def __getattr__(name: str) -> object:
    """The loader alone would look a name up again at each use, which costs a twentieth of an index."""
    return globals().setdefault(name, _load(name))


class _Namespace(dict):
    """`vars(crvdep)`, which has the names that are not loaded yet too."""

    def __missing__(self, name: str) -> object:
        if name not in __all__:
            raise KeyError(name)
        return __getattr__(name)

    def __iter__(self) -> Iterator[str]:
        return iter({*super().keys(), *__all__})

    keys = __iter__


class _Package(ModuleType):
    __dict__ = property(lambda _: _Namespace(globals()))

    def __reduce__(self) -> tuple:
        """A user's function that names the package takes it along to the other cores."""
        return __import__, (__name__,)


sys.modules[__name__].__class__ = _Package
_migrations.register()
