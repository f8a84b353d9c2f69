"""Tables that fit the printed page. Sphinx would let a long table run off it, and ignore alignment."""

import re
from collections.abc import Sequence

import numpy as np
from docutils import nodes
from scipy.optimize import brentq
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.transforms.post_transforms import SphinxPostTransform
from sphinx.util.typing import ExtensionMetadata

# Widths are in average letters.
_LINE = 100  # the width of the text
_GAP = 3  # between two columns
_SPACE = 0.5  # after a word
_TEXT_LETTER = 1.1  # on the safe side, since a word that is too wide runs into the next column
_WIDE_LETTER = 1.3  # of code, or of a formula
_BOLD = 1.15  # how much wider the header's type is
_TALL = 20  # a table with more lines than this may break between pages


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


def _symbols(formula: str) -> int:
    """How many symbols TeX sets: one for a command, and none for braces and the marks of scripts."""
    commands_as_letters = re.sub(r"\\[a-zA-Z]+", "x", formula)
    return len(re.sub(r"[{}^_ ]", "", commands_as_letters))


def _words(cell: nodes.entry) -> list[float]:
    """Rough widths of the pieces of a cell that cannot break, each with its space."""
    widths: list[float] = []
    for text in cell.findall(nodes.Text):
        if isinstance(text.parent, nodes.math):
            widths.append(_WIDE_LETTER * _symbols(text) + 1)
        elif isinstance(text.parent, nodes.raw):  # a link's page, tied to its last word
            widths[-1:] = [sum(widths[-1:]) + len(" (p. 100)")]
        else:
            letter = _WIDE_LETTER if isinstance(text.parent, nodes.literal) else _TEXT_LETTER
            widths += [letter * len(word) + _SPACE for word in text.split()]
    bold = _BOLD if isinstance(cell.parent.parent, nodes.thead) else 1
    return [bold * width for width in widths] or [0]


def _wrapping_column(flush_right: bool, width: float) -> str:
    ragged = "left" if flush_right else "right"
    return rf">{{\ragged{ragged}\arraybackslash}}\Y{{{width / _LINE:.3f}}}"


class Columns(SphinxPostTransform):
    default_priority = 500
    formats = ("latex",)

    def run(self, **_: object) -> None:
        for cell in self.document.findall(nodes.entry):
            # An empty paragraph would make its row two lines tall.
            cell[:] = [part for part in cell if part.children or not isinstance(part, nodes.paragraph)]
        for table in list(self.document.findall(nodes.table)):
            rows = list(table.findall(nodes.row))
            if len({len(row) for row in rows}) == 1:  # no cell spans columns
                self._fit(table, rows)

    def _fit(self, table: nodes.table, rows: list[nodes.row]) -> None:
        columns = [[_words(cell) for cell in column] for column in zip(*rows, strict=True)]
        unbroken = [[sum(words) for words in column] for column in columns]
        least = [max(map(max, column)) + _GAP for column in columns]  # the longest word
        most = [max(column) + _GAP for column in unbroken]  # the longest cell
        flush_right = ["text-right" in cell["classes"] for cell in rows[0]]
        if sum(most) <= _LINE:
            widths = most
            spec = ["r" if right else "l" for right in flush_right]
        else:
            widths = share(least, most, _LINE)
            spec = list(map(_wrapping_column, flush_right, widths))
        lines_in_cell = np.ceil(np.transpose(unbroken) / widths)
        if lines_in_cell.max(axis=1).sum() > _TALL:
            table["classes"].append("longtable")
        table.parent.insert(table.parent.index(table), addnodes.tabular_col_spec(spec="".join(spec)))


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_post_transform(Columns)
    return {"parallel_read_safe": True}
