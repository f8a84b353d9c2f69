"""A chapter's layout: one fold for the set-up, verdicts, the exercise, and the command at the end."""

import json
import shlex

from crvdep.rerun.chapters import find_chapter
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata
from sphinx_exercise.nodes import is_exercise_node
from sphinx_proof.domain import ProofDomain


def _is_folded(node: nodes.Node) -> bool:
    return isinstance(node, nodes.container) and node.get("hide_mode") == "input"


def join_folds(app: Sphinx, doctree: nodes.document) -> None:
    """Folded code without output moves into the fold that follows it."""
    for cell in list(doctree.findall(_is_folded)):
        following = cell.next_node(descend=False, siblings=True)
        if len(cell.children) == 1 and _is_folded(following):
            following.children[0][:0] = cell.children[0].children
            following["prompt_show"] = "Show set-up"
            following["prompt_hide"] = "Hide set-up"
            cell.parent.remove(cell)


def mark_verdicts(app: Sphinx, doctree: nodes.document) -> None:
    for cell in doctree.findall(nodes.container):
        if cell.get("hide_mode") == "all" and cell["prompt_show"].startswith("✓"):
            cell["classes"].append("verdict")


def lift_summary(app: Sphinx, doctree: nodes.document) -> None:
    """A cell tagged `show-first` sums up cells that must run before it. It moves above the first section."""
    for cell in list(doctree.findall(nodes.container)):
        if "tag_show-first" in cell["classes"]:
            page = doctree.next_node(nodes.section)
            cell.parent.remove(cell)
            page.insert(page.first_child_matching_class(nodes.section), cell)


def drop_exercise_heading(app: Sphinx, doctree: nodes.document) -> None:
    """A notebook viewer needs the heading "Exercise". Here the exercise has a title of its own."""
    for exercise in list(doctree.findall(is_exercise_node)):
        section = exercise.parent
        if section[0].astext() == "Exercise" and section[1] is exercise:
            section.replace_self([nodes.target(), *section[1:]])  # the target inherits the section's anchor


def _as_typed(value: object) -> str:
    return shlex.quote(value if isinstance(value, str) else json.dumps(value))


def add_command(app: Sphinx, doctree: nodes.document) -> None:
    path = str(app.env.doc2path(app.env.docname))
    if not path.endswith(".ipynb"):
        return
    chapter = find_chapter(path)
    options = [f"-p {name} {_as_typed(value)}" for name, value in chapter.defaults.items() if value != ""]
    command = " \\\n    ".join([f"crvdep run {chapter.name}", *options])
    page = doctree.next_node(nodes.section)
    page += nodes.rubric(text="Rerun this chapter with other values", classes=["rerun"])
    page += nodes.literal_block(command, command, language="bash")


def setup(app: Sphinx) -> ExtensionMetadata:
    # sphinx-proof merges its data by itself, but its domain does not say so.
    ProofDomain.merge_domaindata = lambda *_: None
    app.connect("doctree-read", join_folds)
    app.connect("doctree-read", mark_verdicts)
    app.connect("doctree-read", lift_summary)
    app.connect("doctree-read", drop_exercise_heading, priority=400)  # before the contents are collected
    app.connect("doctree-read", add_command)
    return {"parallel_read_safe": True}
