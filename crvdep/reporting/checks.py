"""A chapter's checks, and the numbers that sum it up."""

import json
import math

import numpy as np
from numpy.typing import ArrayLike

from .output import export_folder


def headline(**results: float) -> None:
    """Print the numbers that sum up a chapter. `crvdep sweep` gathers them."""
    if folder := export_folder():
        numbers = {name: float(value) for name, value in results.items()}
        (folder / "results.json").write_text(json.dumps(numbers, indent=2))
    width = max(map(len, results))
    print("\n".join(f"{name:<{width}}  {value:.6g}" for name, value in results.items()))


def largest_difference(claim: str, one: ArrayLike, other: ArrayLike, within: float) -> float:
    """The largest difference between two routes to the same numbers. Raises if it exceeds `within`."""
    gap = float(np.max(np.abs(np.subtract(one, other))))
    if not gap <= within < math.inf:
        raise AssertionError(f"check failed: {claim} (differs by {gap:.2e}, allowed {within:.2e})")
    return gap


def smallest_margin(claim: str, smaller: ArrayLike, larger: ArrayLike, slack: float = 0.0) -> float:
    """The least of `larger` − `smaller`. Raises if it is below −`slack`."""
    margin = float(np.min(np.subtract(larger, smaller)))
    if not margin >= -slack:
        raise AssertionError(f"check failed: {claim} (exceeded by {-margin:.2e}, allowed {slack:.2e})")
    return margin


def check_close(claim: str, one: ArrayLike, other: ArrayLike, *, within: float) -> None:
    """Stop the chapter unless two routes agree."""
    largest_difference(claim, one, other, within)
    print(f"✓ {claim}, within {within:.2g}")


def check_below(claim: str, smaller: ArrayLike, larger: ArrayLike, *, slack: float = 0.0) -> None:
    """Stop the chapter unless an inequality holds everywhere."""
    smallest_margin(claim, smaller, larger, slack)
    print(f"✓ {claim}")
