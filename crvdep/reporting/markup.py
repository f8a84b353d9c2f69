"""A table's cell as Markdown, LaTeX and plain text.

A cell may hold the few kinds of markup that a table needs. All else in it is text, and each format escapes
that in its own way, so nothing that a user typed is passed on to be interpreted.
"""

import re
import unicodedata
from collections.abc import Callable

from .maths import COMMANDS, in_ascii, is_formula


class Verbatim(str):
    """Text that `table` shows as it is, even where it looks like markup: ``Verbatim("$a$")``."""


_MARKUP = re.compile(
    r"(?<![\\$])\$(?P<maths>[^\s$](?:[^$]*[^\s$])?)\$(?![\d$])"  # as in Pandoc, "$5 to $6" is no formula
    r"|(?<![\w*])\*\*(?P<bold>[^\s*](?:.*?[^\s*])??)\*\*(?![\w*])"
    r"|(?<![\w*])\*(?P<italic>[^\s*](?:[^*]*[^\s*])?)\*(?![\w*])"
    r"|\{(?:prf:)?ref\}`(?P<reference>[^`<>|$\\&]+) <[\w-]+>`"
    r"|(?<![\w`])`(?P<code>[^`]+)`(?![\w`])"
    r"|\[(?P<link>(?:[^\[\]]|\[[^\[\]]*\])+)\]\(\w+\.(?:ipynb|md)(?:#[\w-]+)?\)"
)
# MathJax looks for $ and \ after Markdown has undone its escapes, but not across elements.
_MARKDOWN = {c: f"&#{ord(c)};" for c in "&<>|*_`[]~!"} | {c: f"<span>&#{ord(c)};</span>" for c in "$\\"}
_LATEX = (
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[*"}  # at the start of a row, the \\ before it would take these
    | {c: f"\\ensuremath{{{command}}}" for c, command in COMMANDS.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)
_CONTROL_OR_BREAK = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_HYPHEN_AS_MINUS = re.compile(r"(?<!\S)-(?=\.?\d)")
_LIGATURE = re.compile(r"([-',])(?=\1)")  # TeX would join these pairs into one sign
_LATEX_FORMS = {"bold": r"\textbf{%s}", "italic": r"\emph{%s}", "code": r"\texttt{%s}"}


def _written(cell: str, escape: Callable[[str], str], mark: Callable[[str, str, str], str]) -> str:
    """`escape` writes the text, and `mark` each piece of markup, from its kind, its content and its whole."""
    line = _CONTROL_OR_BREAK.sub(" ", cell)
    written = ""
    done = 0
    for match in [] if isinstance(cell, Verbatim) else _MARKUP.finditer(line):
        kind = str(match.lastgroup)
        content = Verbatim(match[kind]) if kind in ("code", "reference") else match[kind]
        if kind != "maths" or is_formula(content):
            written += escape(line[done : match.start()]) + mark(kind, content, match[0])
            done = match.end()
    return written + escape(line[done:])


def _markdown_mark(kind: str, content: str, whole: str) -> str:
    if kind == "maths":  # a bar would end the cell
        return whole.replace(r"\|", r"\Vert ").replace("|", r"\vert ").replace("<", r"\lt ")
    if kind in ("code", "reference"):
        return whole.replace("|", r"\|")
    return whole.replace(content, as_markdown(content), 1)


def as_markdown(cell: str) -> str:
    return _written(cell, lambda text: text.translate(str.maketrans(_MARKDOWN)), _markdown_mark)


def _latex_text(text: str) -> str:
    signed = _HYPHEN_AS_MINUS.sub("−", unicodedata.normalize("NFC", text))
    return _LIGATURE.sub(r"\1{\\kern0pt}", signed.translate(str.maketrans(_LATEX)))


def _latex_mark(kind: str, content: str, whole: str) -> str:
    return in_ascii(whole) if kind == "maths" else _LATEX_FORMS.get(kind, "%s") % as_latex(content)


def as_latex(cell: str) -> str:
    return _written(cell, _latex_text, _latex_mark)


def as_text(cell: str) -> str:
    """Without emphasis and links. A formula keeps its dollars."""
    return _written(cell, str, lambda kind, content, whole: whole if kind == "maths" else as_text(content))
