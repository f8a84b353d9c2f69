"""The book on paper: nothing folds or moves there, and everything has the number that it has on the site."""

import re

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.transforms.post_transforms import SphinxPostTransform
from sphinx.util.texescape import escape
from sphinx_exercise.nodes import is_exercise_node

#: Sphinx's name for what it numbers, and LaTeX's.
_COUNTERS = {"displaymath": "equation", "figure": "figure", "table": "table"}
#: A link that can be followed on paper as it is: by a number, a year, or an equation's tag.
_NUMBERED = re.compile(r"\d\.\d|\d{4}|^\(\d+\)$|%s")


def use_stored_outputs(app: Sphinx) -> None:
    """The PDF and the link check read the chapters' stored outputs, which nbval keeps true."""
    if app.builder.name in ("latex", "linkcheck"):
        app.config.nb_execution_mode = "off"


def _tex(source: str) -> nodes.raw:
    return nodes.raw("", source, format="latex")


def _print_cell(node: nodes.container) -> None:
    if "verdict" in node["classes"]:
        verdict = nodes.paragraph(text=node["prompt_show"].removeprefix("✓").strip())
        node[:] = [_tex(r"\begin{verdict}"), verdict, _tex(r"\end{verdict}")]
    elif node.get("hide_mode") == "all":
        node.clear()
    elif node.get("hide_mode") == "input":
        node[:] = [part for part in node if part.get("nb_element") != "cell_code_source"]


def _run_in_command(title: nodes.rubric) -> None:
    """As a listing under a heading, the command would often get a page to itself."""
    listing = title.parent.pop(title.parent.index(title) + 1)
    words = listing.astext().replace("\\\n", "").split()
    command = nodes.literal(text=" ".join(words))
    title.replace_self(nodes.paragraph("", f"{title.astext()}: ", command))


class Cells(SphinxPostTransform):
    """Leave out folded code. Of a folded check, keep the verdict."""

    default_priority = 3  # before MyST-NB chooses one form of each output
    formats = ("latex",)

    def run(self, **_: object) -> None:
        for node in list(self.document.findall(nodes.container)):
            _print_cell(node)
        for title in list(self.document.findall(nodes.rubric)):
            if "rerun" in title["classes"]:
                _run_in_command(title)


def _latex_label(link: nodes.reference, own_file: str) -> str | None:
    """The label that a link leads to, if that is in the book."""
    if "refid" in link:
        return f"{own_file}:{link['refid']}"
    address = link.get("refuri", "")
    if not address.startswith("%"):  # Sphinx's mark for another file of the book
        return None
    name, _, anchor = address[1:].partition("#")
    return f"{name}:{anchor or ':doc'}"


class Pages(SphinxPostTransform):
    """Follow a link with its page, unless it has a number or lies inside an entry of the reference."""

    default_priority = 490  # after the links are resolved, and while the files are still apart
    formats = ("latex",)

    def run(self, **_: object) -> None:
        own_file = self.config.root_doc
        entries = self.document.findall(addnodes.desc)
        skipped = {link for entry in entries for link in entry.findall(nodes.reference)}
        for node in list(self.document.findall()):
            if isinstance(node, addnodes.start_of_file):
                own_file = node["docname"]
            if not isinstance(node, nodes.reference) or node in skipped or _NUMBERED.search(node.astext()):
                continue
            if label := _latex_label(node, own_file):
                node.parent.insert(node.parent.index(node) + 1, _tex(rf"\onpage{{{label}}}"))


class Chapters(SphinxPostTransform):
    """Give the front page a chapter, the table of contents its parts, and each chapter the site's numbers."""

    default_priority = 500
    formats = ("latex",)

    def run(self, **_: object) -> None:
        root = self.config.root_doc
        pages = list(self.document.findall(addnodes.start_of_file))
        if not pages:
            return
        contents = self.env.tocs[root].findall(addnodes.toctree)
        part_opened_by = {part["includefiles"][0]: part["caption"] for part in contents}
        for page in pages:
            page.parent.remove(page)
        book = self.document.next_node(nodes.section)
        front = nodes.section("", nodes.title(text="Introduction"), *book[1:])
        book[1:] = [self._numbers(root), front]
        for page in pages:
            name = page["docname"]
            if caption := part_opened_by.get(name):
                book += _tex(rf"\bookpart{{{escape(caption, self.config.latex_engine)}}}")
            book += [self._numbers(name), page]
            self._label_exercises(page)
            # sphinx-proof finds a statement's chapter by this name, and a curly quote would hide it.
            page.next_node(nodes.section)["names"].append(self.env.titles[name].astext().lower())

    def _label_exercises(self, page: addnodes.start_of_file) -> None:
        """sphinx-exercise sets no label for a link from another chapter."""
        name = page["docname"]
        for exercise in list(page.findall(is_exercise_node)):
            number = ".".join(map(str, self.env.toc_fignumbers[name]["exercise"][exercise["label"]]))
            label = _tex(rf"\labelas{{{number}}}{{{name}:{exercise['label']}}}")
            exercise.parent.insert(exercise.parent.index(exercise), label)

    def _numbers(self, name: str) -> nodes.raw:
        if number := self.env.toc_secnumbers.get(name, {}).get(""):
            return _tex(rf"\numberedchapter{{{number[0]}}}")
        # Outside the numbered chapters, the site counts on from page to page.
        numbered = self.env.toc_fignumbers.get(name, {})
        resume = ""
        for kind, counter in _COUNTERS.items():
            first = min(numbered.get(kind, {}).values(), default=(1,))
            resume += rf"\setcounter{{{counter}}}{{{first[-1] - 1}}}"
        return _tex(rf"\unnumberedchapter{resume}")
