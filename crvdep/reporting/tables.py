"""A table on the page, at a terminal, in a spreadsheet and in a paper, with the same digits in each."""

import itertools
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from ..core.spreadsheet import write_csv
from .markup import Verbatim, as_latex, as_markdown, as_text
from .output import export_folder, in_notebook, publish

_PROSE = 40  # a column of text with more characters than this wraps in LaTeX
_NEGATIVE_NUMBER = re.compile(r"[-−][0-9]+(\.[0-9]+)?(e[-+]?[0-9]{1,3})?")
_TABULAR = r"""%% Needs \usepackage{booktabs, amsmath, amssymb}
\begin{tabular}{%s}
\toprule
%s
\midrule
%s
\bottomrule
\end{tabular}
"""


def _cell(value: object, digits: int) -> str:
    if isinstance(value, float | np.floating):
        return f"{float(value):z.{digits}f}"
    return value if isinstance(value, str) else str(value)  # `str` would unmake a Verbatim


def _side(value: object) -> str:
    """How a column that starts with this is aligned: words to the left, and numbers to the right."""
    return "<" if isinstance(value, str) and not re.match(r"[-−]?\d", value) else ">"


def _markdown(cells: list[list[str]], sides: list[str]) -> str:
    header, *body = (map(as_markdown, row) for row in cells)
    rule = (":--" if side == "<" else "--:" for side in sides)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])


def _plain(cells: list[list[str]], sides: list[str], widths: list[int]) -> str:
    line = "  ".join(map("{{:{}{}}}".format, sides, widths))  # such as "{:<5}  {:>3}"
    header, *body = (map(as_text, row) for row in cells)
    rule = ("-" * width for width in widths)
    return "\n".join(line.format(*row).rstrip() for row in [header, rule, *body])


def _latex(cells: list[list[str]], sides: list[str], widths: list[int]) -> str:
    columns = ""
    for side, width in zip(sides, widths, strict=True):
        if side == ">":
            columns += "r"
        elif width > _PROSE and sum(widths) > 2 * _PROSE:
            columns += rf"p{{\dimexpr{width / sum(widths):.3f}\linewidth-2\tabcolsep}}"
        else:
            columns += "l"
    header, *body = (" & ".join(map(as_latex, row)) + r" \\" for row in cells)
    return _TABULAR % (columns, header, "\n".join(body))


def _for_spreadsheet(cell: str) -> str | Decimal:
    """A negative number must not be guarded as a formula is, or it would stop being a number."""
    text = as_text(cell)
    if not isinstance(cell, Verbatim) and _NEGATIVE_NUMBER.fullmatch(text):
        return Decimal(text.replace("−", "-"))
    return text


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 6, *, name: str | None = None
) -> None:
    """Display rows as a table, or print them outside a notebook. Floats get this many decimals.

    Text may hold ``$maths$``, ``**bold**``, ``*italics*``, code in backticks and links to chapters. Anything
    else, and all of a `Verbatim`, is shown as it is. A rerun also writes ``table-NAME.csv`` and
    ``table-NAME.tex``; tables without a name are numbered.
    """
    if name is not None and not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"name must consist of letters, digits, - and _, got {name!r}")
    values: list[list[object]] = [list(header), *map(list, rows)]
    for k, row in enumerate(values):
        if len(row) > len(header):
            raise ValueError(f"row {k} has {len(row)} cells, and the header only {len(header)}")
        row += [""] * (len(header) - len(row))
    cells = [[_cell(value, digits) for value in row] for row in values]
    sides = [_side(value) for value in values[min(1, len(values) - 1)]]
    widths = [max(len(as_text(cell)) for cell in column) for column in zip(*cells, strict=True)]
    files = []
    if folder := export_folder():
        name = name or next(str(k) for k in itertools.count(1) if not (folder / f"table-{k}.tex").exists())
        files = [f"table-{name}.csv", f"table-{name}.tex"]
        csv, tex = map(folder.joinpath, files)
        if tex.exists():
            raise ValueError(f"two tables are named {name!r}; give each its own name")
        write_csv(csv, (map(_for_spreadsheet, row) for row in cells))
        tex.write_text(_latex(cells, sides, widths), encoding="utf-8")
    if in_notebook():
        publish({"text/markdown": _markdown(cells, sides)}, files, {})
    else:
        print(_plain(cells, sides, widths))
