"""What is stored of an object."""

from functools import cached_property
from typing import Any

from .._migrations import upgrade


class Cached:
    """Its cached properties stay out of a pickle. One of an earlier release is brought up to date."""

    def _without_caches(self, state: dict[str, Any]) -> dict[str, Any]:
        cls = type(self)
        return {
            name: x for name, x in state.items() if not isinstance(getattr(cls, name, None), cached_property)
        }

    def __getstate__(self) -> dict[str, Any]:
        return self._without_caches(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgrade(self._without_caches(state)))
