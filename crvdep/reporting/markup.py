"""A table's cell as Markdown, LaTeX and plain text.

A cell is read once, into the few kinds of markup that a table needs. All else in it is text, and each format
escapes that in its own way, so nothing that a user typed is passed on to be interpreted.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from .maths import COMMANDS, in_ascii, is_formula


class Verbatim(str):
    """Text that `table` shows as it is, even where it looks like markup: ``Verbatim("$a$")``."""


_MARKUP = re.compile(
    r"(?<![\\$])\$(?P<maths>[^\s$](?:[^$]*[^\s$])?)\$(?![\d$])"  # as in Pandoc, "$5 to $6" is no formula
    r"|(?<![\w*])\*\*(?P<bold>[^\s*](?:.*?[^\s*])??)\*\*(?![\w*])"
    r"|(?<![\w*])\*(?P<italic>[^\s*](?:[^*]*[^\s*])?)\*(?![\w*])"
    r"|(?P<reference>\{(?:prf:)?ref\}`[^`<>|$\\&]+ <[\w-]+>`)"
    r"|(?<![\w`])`(?P<code>[^`]+)`(?![\w`])"
    r"|\[(?P<link>(?:[^\[\]]|\[[^\[\]]*\])+)\]\((?P<page>\w+\.(?:ipynb|md)(?:#[\w-]+)?)\)"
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
_CONTROL_OR_BREAK = ("Cc", "Zl", "Zp")  # Unicode's categories
_PLAIN_CODE = re.compile(r"[\w(][\w =,.()+*/-]*(?<! )")  # safe between backticks in every dialect
_HYPHEN_AS_MINUS = re.compile(r"(?<!\S)-(?=\.?\d)")
_LIGATURE = re.compile(r"([-',])(?=\1)")  # TeX would join these pairs into one sign
_MARKDOWN_FORMS = {"bold": "**{}**", "italic": "*{}*", "code": "<code>{}</code>", "link": "[{}]({})"}
_LATEX_FORMS = {"bold": r"\textbf{%s}", "italic": r"\emph{%s}", "code": r"\texttt{%s}", "link": "%s"}


class _Piece(NamedTuple):
    kind: str  # "text", or a group of `_MARKUP`
    content: str
    page: str = ""  # where a link leads


def _pieces(cell: str) -> Iterator[_Piece]:
    line = "".join(" " if unicodedata.category(c) in _CONTROL_OR_BREAK else c for c in cell)
    matches = () if isinstance(cell, Verbatim) else _MARKUP.finditer(line)
    done = 0
    for match in matches:
        kind = next(name for name, found in match.groupdict().items() if found)
        content = match[kind]
        if kind == "maths" and not is_formula(content):
            continue
        if kind in ("code", "reference"):
            content = Verbatim(content)
        yield _Piece("text", line[done : match.start()])
        yield _Piece(kind, content, match["page"])
        done = match.end()
    yield _Piece("text", line[done:])


def _words(reference: str) -> str:
    """What a cross-reference of the book, {ref}`words <label>`, shows."""
    return Verbatim(reference[reference.index("`") + 1 : reference.rindex(" <")])


def _piece_as_markdown(piece: _Piece) -> str:
    kind, content, page = piece
    if kind == "text":
        return content.translate(str.maketrans(_MARKDOWN))
    if kind == "reference":
        return content
    if kind == "maths":  # a bar would end the cell
        safe = content.replace(r"\|", r"\Vert ").replace("|", r"\vert ").replace("<", r"\lt ")
        return f"${safe}$"
    if kind == "code" and _PLAIN_CODE.fullmatch(content):
        return f"`{content}`"
    return _MARKDOWN_FORMS[kind].format(as_markdown(content), page)


def _piece_as_latex(piece: _Piece) -> str:
    kind, content, _ = piece
    if kind == "text":
        signed = _HYPHEN_AS_MINUS.sub("−", unicodedata.normalize("NFC", content))
        escaped = signed.translate(str.maketrans(_LATEX))
        return _LIGATURE.sub(r"\1{\\kern0pt}", escaped)
    if kind == "reference":
        return as_latex(_words(content))
    if kind == "maths":
        return f"${in_ascii(content)}$"
    return _LATEX_FORMS[kind] % as_latex(content)


def _piece_as_text(piece: _Piece) -> str:
    kind, content, _ = piece
    if kind == "text":
        return content
    if kind == "reference":
        return _words(content)
    if kind == "maths":
        return f"${content}$"
    return as_text(content)


def as_markdown(cell: str) -> str:
    return "".join(map(_piece_as_markdown, _pieces(cell)))


def as_latex(cell: str) -> str:
    return "".join(map(_piece_as_latex, _pieces(cell)))


def as_text(cell: str) -> str:
    """Without emphasis and links. A formula keeps its dollars."""
    return "".join(map(_piece_as_text, _pieces(cell)))
