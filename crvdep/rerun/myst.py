"""The book's Markdown as HTML, for a page that stands alone. Sphinx would need the whole book."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.colon_fence import colon_fence_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.myst_blocks import myst_block_plugin
from mdit_py_plugins.myst_role import myst_role_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from .citations import citation

_DIRECTIVE = re.compile(r"\s*\{([\w:-]+)\}\s*(.*)")
_OPTION = re.compile(r":([\w-]+):[ \t]*(.*)\n?")
_BOOK_PAGE = re.compile(r"(\w+\.(?:ipynb|md))(#.*)?")


@dataclass(frozen=True)
class Target:
    """What a label names: a kind, such as "Theorem", with its number and title. The title is Markdown."""

    kind: str
    number: int
    title: str
    chapter: str

    def here(self) -> str:
        if self.kind == "Equation":
            return f"({self.number})"
        return self.title if self.kind == "Section" else f"{self.kind} {self.number}"

    def from_elsewhere(self) -> str:
        """Without the number, which means nothing away from its page."""
        kind = self.kind.lower()
        named = f"the {kind} “{self.title}”" if self.title else f"{'an' if kind[0] == 'e' else 'a'} {kind}"
        return f"{named} of the chapter “{self.chapter}”"


def code_block(source: str, language: str) -> str:
    try:
        body = highlight(source, get_lexer_by_name(language), HtmlFormatter(nowrap=True))
    except ClassNotFound:
        body = escape(source)
    return f'<pre class="code">{body}</pre>\n'


def _display(tex: str, label: str | None = None) -> str:
    return f'<div class="math"{_id(label)}>\\[{escape(tex.strip())}\\]</div>\n'


def _id(label: str | None) -> str:
    return f' id="{escape(label)}"' if label else ""


class Myst:
    """Renders the pieces of one page in order, numbering what it meets and noting it in `targets`.

    `find` gives the target of a label, which may lie further on or in another chapter.
    """

    def __init__(self, chapter: str, find: Callable[[str], Target | None] = lambda _: None) -> None:
        self.chapter, self.find = chapter, find
        self.targets: dict[str, Target] = {}
        self.cited: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._parser = MarkdownIt().enable(["table", "strikethrough"])
        self._parser.use(dollarmath_plugin, double_inline=True).use(amsmath_plugin)
        self._parser.use(colon_fence_plugin).use(myst_block_plugin).use(myst_role_plugin)
        self._parser.use(
            anchors_plugin, max_level=6, slug_func=lambda text: text.replace(" ", "-")
        )  # Jupyter's
        renderer: Any = self._parser.renderer
        self._default_image = renderer.rules["image"]
        renderer.rules |= {
            "fence": self._fence,
            "colon_fence": self._fence,
            "image": self._image,
            "link_open": self._link,
            "link_close": self._link_end,
            "myst_role": self._role,
            "myst_target": self._section,
            "myst_line_comment": lambda *_: "",
            "math_block_label": lambda tokens, k, *_: self._equation(tokens[k].content, tokens[k].info),
            "math_inline": lambda tokens, k, *_: self._formula(tokens[k].content),
        } | dict.fromkeys(
            ["math_block", "math_inline_double", "amsmath"], lambda tokens, k, *_: _display(tokens[k].content)
        )

    def render(self, text: str, attachments: dict[str, dict[str, str]] | None = None) -> str:
        return self._parser.render(text, {"attachments": attachments or {}})

    def inline(self, text: str) -> str:
        return self._parser.renderInline(text)

    def count(self, kind: str, label: str | None, title: str = "") -> Target:
        """The next of its kind on this page."""
        self._counts[kind] += 1
        target = Target(kind, self._counts[kind], title, self.chapter)
        if label:
            self.targets[label] = target
        return target

    def _formula(self, tex: str) -> str:
        return f'<span class="math">\\({escape(tex)}\\)</span>'

    def _equation(self, tex: str, label: str | None) -> str:
        return _display(rf"{tex} \tag{{{self.count('Equation', label).number}}}" if label else tex, label)

    def _section(self, tokens: Sequence[Token], k: int, *_: Any) -> str:
        following = tokens[k + 1 : k + 3]
        title = following[1].content if following and following[0].type == "heading_open" else ""
        self.count("Section" if title else "Passage", tokens[k].content, title)
        return f"<span{_id(tokens[k].content)}></span>\n"

    def _link(self, tokens: Sequence[Token], k: int, options: Any, env: Any) -> str:
        # The other pages are not here to link to, so the end of the link names them.
        if page := _BOOK_PAGE.fullmatch(str(tokens[k].attrs["href"])):
            tokens[k].attrs, env["elsewhere"] = {}, self.find(page[1])
        renderer: Any = self._parser.renderer
        return renderer.renderToken(tokens, k, options, env)

    def _link_end(self, tokens: Sequence[Token], k: int, options: Any, env: Any) -> str:
        if (page := env.pop("elsewhere", None)) is None or page.chapter == tokens[k - 1].content:
            return "</a>"
        return f'</a> <span class="elsewhere">(“{self.inline(page.chapter)}”)</span>'

    def _image(self, tokens: Sequence[Token], k: int, options: Any, env: Any) -> str:
        name = self._parser.normalizeLinkText(str(tokens[k].attrs["src"])).removeprefix("attachment:")
        for kind, content in env.get("attachments", {}).get(name, {}).items():
            tokens[k].attrs["src"] = f"data:{kind};base64,{content}"
        return self._default_image(tokens, k, options, env)

    def _fence(self, tokens: Sequence[Token], k: int, options: Any, env: Any) -> str:
        body, found = tokens[k].content, {}
        if not (directive := _DIRECTIVE.match(tokens[k].info)):
            is_code = tokens[k].type == "fence"
            return code_block(body, tokens[k].info.strip()) if is_code else self._parser.render(body, env)
        while option := _OPTION.match(body):
            found[option[1]], body = option[2].strip(), body[option.end() :]
        name, argument, label = directive[1], directive[2].strip(), found.get("label", found.get("name"))
        if name == "math":
            return self._equation(f"{argument} {body}", label)
        if name in ("code", "code-block"):
            return code_block(body, argument)
        heading, content = self._heading(name, argument, label), self._parser.render(body, env)
        attributes = f'class="box {escape(name.removeprefix("prf:"))}"{_id(label)}'
        if name in ("dropdown", "toggle") or "dropdown" in found.get("class", "").split():
            return f"<details {attributes}><summary>{heading}</summary>\n{content}</details>\n"
        return f'<div {attributes}><p class="heading">{heading}</p>\n{content}</div>\n'

    def _heading(self, name: str, argument: str, label: str | None) -> str:
        kind = name.removeprefix("prf:").capitalize()
        if name == "solution":
            self.count(kind, label)
            return f"Solution to {self._reference(argument)}"
        if name == "exercise" or (name.startswith("prf:") and kind != "Proof"):
            numbered = self.count(kind, label, argument).here()
            return f"{numbered} ({self.inline(argument)})" if argument else numbered
        self.count("Note", label, argument)
        return self.inline(argument or kind)

    def _role(self, tokens: Sequence[Token], k: int, *_: Any) -> str:
        name, content = tokens[k].meta["name"], tokens[k].content
        if name.partition(":")[0] == "cite":
            keys = [key.strip() for key in content.split(",")]
            self.cited.update(keys)
            return escape(citation(keys, in_text=name.startswith("cite:t")))
        if name in ("prf:ref", "ref", "eq", "numref"):
            titled = re.fullmatch(r"(.+?)\s*<([^<>]+)>", content)
            return self._reference(titled[2], titled[1]) if titled else self._reference(content)
        return self._formula(content) if name == "math" else f"<code>{escape(content)}</code>"

    def _reference(self, label: str, text: str = "") -> str:
        if (target := self.find(label)) is None:
            return escape(text or label)
        words = escape(text.replace("%s", str(target.number)))
        if target.chapter == self.chapter:
            return f'<a href="#{escape(label)}">{words or self.inline(target.here())}</a>'
        if not text:
            return self.inline(target.from_elsewhere())
        # A claim reads well without its link; a bare "Check" must say where that is.
        return f"{words} in “{self.inline(target.chapter)}”" if len(text.split()) == 1 else words
