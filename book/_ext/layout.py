"""A chapter's layout: one fold for the set-up, verdicts, the exercise, and the command at the end."""

import json
import shlex

from crvdep.rerun.chapters import find_chapter
from docutils import nodes
from sphinx.application import Sphinx
from sphinx_exercise.nodes import is_exercise_node


def _join_folds(cell: nodes.container) -> None:
    """Folded code without output moves into the fold that follows it."""
    following = cell.next_node(descend=False, siblings=True)
    if len(cell.children) == 1 and following and following.get("hide_mode") == "input":
        following[0][:0] = cell[0].children
        following["prompt_show"] = "Show set-up"
        following["prompt_hide"] = "Hide set-up"
        cell.parent.remove(cell)


def arrange_cells(app: Sphinx, doctree: nodes.document) -> None:
    page = doctree.next_node(nodes.section)
    for cell in list(doctree.findall(nodes.container)):
        if "tag_show-first" in cell["classes"]:  # it sums up cells that must run before it
            cell.parent.remove(cell)
            page.insert(page.first_child_matching_class(nodes.section), cell)
        elif cell.get("hide_mode") == "input":
            _join_folds(cell)
        elif cell.get("hide_mode") == "all" and cell["prompt_show"].startswith("✓"):
            cell["classes"].append("verdict")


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
