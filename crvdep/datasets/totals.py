"""A row or a column that sums up others: a total, a subtotal or a mean. Either kind is called a line.

Line k is the sum of the run of lines from j to k − 1 if S_j = S_k − line_k, where S_k is the sum of the lines
before k. So one dictionary of these running sums finds every subtotal.
"""

import numpy as np

from ..core.arrays import Array, Booleans
from .cells import Labels
from .names import LIKE_A_TOTAL, SUMMARY, plain

_LEAST = 5  # a smaller sum is too often a coincidence
_ODDS = 20  # against a coincidence anywhere in the table, for a line whose name gives no hint
_ROUNDING = 0.002  # relative, of a sum of fractions that are printed to three or four digits


def _sums_the_lines_before(lines: Array) -> Booleans:
    """Whether each is the sum of a run of two or more lines that ends just before it."""
    sums = np.cumsum(np.r_[0 * lines[:1], lines], axis=0)
    line_with = {total.tobytes(): j for j, total in enumerate(sums.round(6))}
    at_start = np.abs((sums[:-1] - lines).round(6))
    starts = [line_with.get(total.tobytes(), k) for k, total in enumerate(at_start)]
    nonzero_before = np.r_[0, np.cumsum(lines.any(axis=1))]
    return (nonzero_before[:-1] - nonzero_before[starts] > 1) & np.all(sums[:-1] > lines - 1e-6, axis=1)


def refuse_totals(labels: Labels, lines: Array) -> None:
    """`lines` has a row for each of the names."""
    rest = lines.sum(axis=0) - lines
    rounding = _ROUNDING * np.any(lines % 1, axis=0)
    total = np.all(np.abs(lines - rest) <= rounding * rest, axis=1) & (lines.any(axis=1).sum() > 2)

    # A count of about n meets a given value with a chance of about 1/(1 + 2√n).
    no_coincidence = np.log1p(2 * np.sqrt(lines)).sum(axis=1) > np.log(_ODDS * len(lines))
    hinted = np.array([any(map(SUMMARY.fullmatch, plain(name).split())) for name in labels.names])
    sums_a_run = _sums_the_lines_before(lines) | _sums_the_lines_before(lines[::-1])[::-1]
    mean = hinted & np.all(np.abs(lines - rest / max(len(lines) - 1, 1)) <= 0.5, axis=1)
    found = (total | mean | sums_a_run & (no_coincidence | hinted)) & (lines.sum(axis=1) >= _LEAST)
    for k in np.flatnonzero(found).tolist():
        labels.doubt(k, LIKE_A_TOTAL, "it is data")
