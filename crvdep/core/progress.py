"""A sign of life for a long loop, in a terminal or a notebook."""

import sys
from collections.abc import Callable, Generator, Iterable
from operator import length_hint
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")
DELAY = 3.0  # seconds of silence, so that a short loop leaves no trace
_FORMAT = "{desc}: {percentage:3.0f}% after {elapsed}"  # no time left: many totals are guesses
_SHOWN: list["tqdm"] = []  # the line of the outermost loop, while it runs


def _watched() -> bool:
    """Whether a person reads standard error as it is written."""
    if type(sys.stderr).__module__.startswith("ipykernel"):
        kernel = getattr(sys.modules["IPython"].get_ipython(), "kernel", None)
        return getattr(kernel, "_allow_stdin", True)  # a batch run allows no input
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False


def progress(
    items: Iterable[T], label: str, total: float | None = None, weight: Callable[[T], float] = lambda _: 1
) -> Generator[T, None, None]:
    """The items, with the share done and the time taken on standard error once the loop has run for 3 s.

    `total` is the sum of the items' weights, by default `len(items)`. Only the outermost loop shows, and
    nothing goes to a file, a pipe or a notebook that is run as a batch.
    """
    total = length_hint(items) if total is None else total
    if _SHOWN or not (total and _watched()):
        for item in items:
            yield item
            for outer in _SHOWN:
                outer.update(0)  # which keeps its clock going
        return
    from tqdm import tqdm

    # miniters=0 lets an item of no weight move the clock. A size is given, as some terminals report 0.
    with tqdm(
        desc=label, total=total, delay=DELAY, bar_format=_FORMAT, miniters=0, ncols=80, nrows=24
    ) as bar:
        _SHOWN.append(bar)
        try:
            for item in items:
                yield item
                bar.update(weight(item))
        finally:
            _SHOWN.remove(bar)
