"""Tables that fit the printed page. Sphinx would let a long table run off it, and ignore alignment."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from docutils import nodes
from scipy.optimize import brentq
from sphinx import addnodes
from sphinx.transforms.post_transforms import SphinxPostTransform

#: A line of a table, and the gap between two columns, in average letters.
_LINE, _GAP = 100, 3
#: A table with more lines than this may break between pages.
_TALL = 20


def share(least: Sequence[float], most: Sequence[float], room: float) -> list[float]:
    """Widths that fill the room, as equal as each column's least and most allow. The most must exceed it.

    >>> [round(width) for width in share([5, 5, 50], [10, 200, 200], 100)]
    [10, 40, 50]
    >>> share([150, 50], [150, 50], 100)
    [75.0, 25.0]
    """
    if sum(least) >= room:
        return [width * room / sum(least) for width in least]
    level = brentq(lambda level: np.clip(level, least, most).sum() - room, 0, max(most))
    return np.clip(level, least, most).tolist()


def _words(cell: nodes.entry) -> list[float]:
    """Rough widths of the pieces of a cell that cannot break, each with its space."""
    widths: list[float] = []
    for text in cell.findall(nodes.Text):
        if isinstance(text.parent, nodes.math):
            widths.append(1.3 * len(re.sub(r"[{}^_ ]", "", re.sub(r"\\[a-zA-Z]+", "x", text))) + 1)
        elif isinstance(text.parent, nodes.raw):  # a link's page, tied to its last word
            widths[-1:] = [sum(widths[-1:]) + len(" (p. 100)")]
        else:
            letter = 1.3 if isinstance(text.parent, nodes.literal) else 1.1
            widths += [letter * len(word) + 0.5 for word in text.split()]
    bold = 1.15 if isinstance(cell.parent.parent, nodes.thead) else 1
    return [bold * width for width in widths] or [0]


class Columns(SphinxPostTransform):
    default_priority = 500
    formats = ("latex",)

    def run(self, **_: Any) -> None:
        for cell in self.document.findall(nodes.entry):
            # An empty paragraph would make its row two lines tall.
            cell[:] = [part for part in cell if part.children or not isinstance(part, nodes.paragraph)]
        for table in list(self.document.findall(nodes.table)):
            rows = list(table.findall(nodes.row))
            if len({len(row) for row in rows}) == 1:  # no cell spans columns
                self._fit(table, rows)

    def _fit(self, table: nodes.table, rows: list[nodes.row]) -> None:
        columns = [[_words(cell) for cell in column] for column in zip(*rows, strict=True)]
        least = [max(map(max, column)) + _GAP for column in columns]
        most = [max(map(sum, column)) + _GAP for column in columns]
        right = ["text-right" in cell["classes"] for cell in rows[0]]
        if sum(most) <= _LINE:
            widths, spec = most, ["r" if flush else "l" for flush in right]
        else:
            widths = share(least, most, _LINE)
            spec = [
                rf">{{\ragged{'left' if flush else 'right'}\arraybackslash}}\Y{{{width / _LINE:.3f}}}"
                for flush, width in zip(right, widths, strict=True)
            ]
        lines = np.ceil([[sum(cell) for cell in column] for column in columns] / np.c_[widths])
        if lines.max(axis=0).sum() > _TALL:
            table["classes"].append("longtable")
        table.parent.insert(table.parent.index(table), addnodes.tabular_col_spec(spec="".join(spec)))


def setup(app: Any) -> dict[str, bool]:
    app.add_post_transform(Columns)
    return {"parallel_read_safe": True}
