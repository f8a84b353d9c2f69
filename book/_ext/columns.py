"""Tables that fit the printed page. Sphinx would let a long table run off it, and ignore alignment."""

import re

import numpy as np
from docutils import nodes
from sphinx import addnodes
from sphinx.transforms.post_transforms import SphinxPostTransform

# Widths are in average letters.
_LINE = 100  # the width of the text
_GAP = 3  # between two columns
_TEXT_LETTER = 1.1  # on the safe side, since a word that is too wide runs into the next column
_WIDE_LETTER = 1.3  # of code, of a formula, or of a header
_TALL = 20  # a table with more lines than this may break between pages


def _widths(cell: nodes.entry) -> tuple[float, float]:
    """Rough widths of a cell's longest word, and of all of it on one line."""
    text = re.sub(r"\\onpage\{.*?\}", "-(p.100)", cell.astext())
    text = re.sub(r"\\[a-zA-Z]+|[{}^]+", ".", text)  # a command of TeX is about one letter
    is_wide = isinstance(cell.parent.parent, nodes.thead) or cell.next_node(nodes.literal)
    letter = _WIDE_LETTER if is_wide else _TEXT_LETTER
    return letter * max(map(len, text.split()), default=0) + _GAP, letter * len(text) + _GAP


def _fit(table: nodes.table) -> None:
    rows = list(table.findall(nodes.row))
    words, cells = np.transpose([list(map(_widths, row)) for row in rows])  # each by column and row
    flush_right = ["text-right" in cell["classes"] for cell in rows[0]]
    # As equal as the line allows, with each column between its longest word and its longest cell.
    for level in range(_LINE, 0, -1):
        widths = np.clip(level, words.max(axis=1), cells.max(axis=1))
        if widths.sum() <= _LINE:
            break
    spec = ""
    for right, width in zip(flush_right, widths, strict=True):
        if cells.max(axis=1).sum() <= _LINE:
            spec += "r" if right else "l"
        else:
            ragged = "left" if right else "right"
            spec += rf">{{\ragged{ragged}\arraybackslash}}\Y{{{width / widths.sum():.3f}}}"
    if np.ceil(cells.T / widths).max(axis=1).sum() > _TALL:
        table["classes"].append("longtable")
    table.parent.insert(table.parent.index(table), addnodes.tabular_col_spec(spec=spec))


class Columns(SphinxPostTransform):
    default_priority = 500
    formats = ("latex",)

    def run(self, **_: object) -> None:
        for cell in self.document.findall(nodes.entry):
            # An empty paragraph would make its row two lines tall.
            cell[:] = [part for part in cell if part.children or not isinstance(part, nodes.paragraph)]
        for table in list(self.document.findall(nodes.table)):
            _fit(table)
