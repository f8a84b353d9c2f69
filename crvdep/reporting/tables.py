"""A table on the page, at a terminal, in a spreadsheet and in a paper, with the same digits in each."""

import itertools
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

from ..datasets.spreadsheet import write_csv
from .markup import Verbatim, as_latex, as_markdown, as_text
from .output import export_folder, in_notebook, publish

Cells = list[list[str]]  # the header, then the rows
_PROSE = 40  # a column of text with more characters than this wraps in LaTeX
_NEGATIVE_NUMBER = re.compile(r"[-−][0-9]+(\.[0-9]+)?(e[-+]?[0-9]{1,3})?")


def _cell(value: object, digits: int) -> str:
    if isinstance(value, float):
        return f"{round(value, digits) + 0.0:.{digits}f}"  # + 0.0 turns −0 into 0
    return value if isinstance(value, str) else str(value)  # `str` would unmake a Verbatim


def _is_words(value: object) -> bool:
    """Whether a column that starts with this is set flush left, as numbers are not."""
    return isinstance(value, str) and not value.removeprefix("-")[:1].isdigit()


def _widths(cells: Cells) -> list[int]:
    return [max(len(as_text(cell)) for cell in column) for column in zip(*cells, strict=True)]


def _markdown(cells: Cells, flush_left: list[bool]) -> str:
    header, *body = ([as_markdown(cell) for cell in row] for row in cells)
    rule = [":--" if left else "--:" for left in flush_left]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])


def _plain(cells: Cells, flush_left: list[bool]) -> str:
    widths = _widths(cells)

    def line(row: list[str]) -> str:
        padded = [
            text.ljust(width) if left else text.rjust(width)
            for text, width, left in zip(map(as_text, row), widths, flush_left, strict=True)
        ]
        return "  ".join(padded).rstrip()

    header, *body = map(line, cells)
    rule = "  ".join("-" * width for width in widths)
    return "\n".join([header, rule, *body])


def _latex_column(left: bool, width: int, total_width: int) -> str:
    if left and width > _PROSE and total_width > 2 * _PROSE:
        return rf"p{{\dimexpr{width / total_width:.3f}\linewidth-2\tabcolsep}}"
    return "l" if left else "r"


def _latex(cells: Cells, flush_left: list[bool]) -> str:
    widths = _widths(cells)
    columns = [
        _latex_column(left, width, sum(widths)) for left, width in zip(flush_left, widths, strict=True)
    ]
    header, *body = (" & ".join(map(as_latex, row)) + r" \\" for row in cells)
    lines = [
        r"% Needs \usepackage{booktabs, amsmath, amssymb}",
        rf"\begin{{tabular}}{{{''.join(columns)}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _for_spreadsheet(cell: str) -> str | Decimal:
    """A negative number must not be guarded as a formula is, or it would stop being a number."""
    text = as_text(cell)
    if not isinstance(cell, Verbatim) and _NEGATIVE_NUMBER.fullmatch(text):
        return Decimal(text.replace("−", "-"))
    return text


def _export(cells: Cells, flush_left: list[bool], folder: Path, name: str | None) -> list[Path]:
    if name is None:
        name = next(str(k) for k in itertools.count(1) if not (folder / f"table-{k}.tex").exists())
    csv = folder / f"table-{name}.csv"
    tex = folder / f"table-{name}.tex"
    if tex.exists():
        raise ValueError(f"two tables are named {name!r}; give each its own name")
    write_csv(csv, ([_for_spreadsheet(cell) for cell in row] for row in cells))
    tex.write_text(_latex(cells, flush_left), encoding="utf-8")
    return [csv, tex]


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
    body = [list(row) for row in rows]
    for k, row in enumerate(body, start=1):
        if len(row) > len(header):
            raise ValueError(f"row {k} has {len(row)} cells, and the header only {len(header)}")
        row += [""] * (len(header) - len(row))
    cells = [[_cell(x, digits) for x in row] for row in [header, *body]]
    first_row = body[0] if body else cells[0]
    flush_left = [_is_words(value) for value in first_row]
    folder = export_folder()
    files = _export(cells, flush_left, folder, name) if folder else []
    if in_notebook():
        publish({"text/markdown": _markdown(cells, flush_left)}, files, {})
    else:
        print(_plain(cells, flush_left))
