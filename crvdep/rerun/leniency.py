"""Markdown that Sphinx would drop or refuse. A user's own notebook must lose no text on its page."""

from typing import Any

from docutils import nodes
from docutils.parsers.rst import Directive, roles
from docutils.parsers.rst.directives.admonitions import Admonition
from sphinx.transforms import SphinxTransform
from sphinx.util.docutils import CustomReSTDispatcher


class _Box(Admonition):
    """Stands for an unknown directive. Its title is the argument, or else the directive's name."""

    required_arguments = 0
    optional_arguments = 1

    def run(self) -> list[nodes.Node]:
        if not self.arguments:
            self.arguments.append(self.name.capitalize())
        if self.name in ("dropdown", "toggle"):
            self.options["class"] = ["dropdown"]
        return super().run()


class UnknownMarkup(CustomReSTDispatcher):
    """Within this context, an unknown directive is a titled box, and an unknown role is code."""

    def directive(self, *where: Any) -> tuple[type[Directive], list[nodes.system_message]]:
        known, _ = super().directive(*where)
        return known or _Box, []

    def role(self, name: str, *where: Any) -> tuple[Any, list[nodes.system_message]]:
        known, _ = super().role(name, *where)
        return known or roles.GenericRole(name, nodes.literal), []


class KeepText(SphinxTransform):
    default_priority = 10  # before Docutils and Sphinx look at these nodes

    def apply(self, **_: object) -> None:
        known = self.env.domaindata["cite"]["bibdata"].data.entries
        for node in list(self.document.findall(nodes.Element)):
            if isinstance(node, nodes.transition):  # Docutils fails on a rule in a list or a quotation
                node.replace_self(nodes.raw("", "<hr>", format="html"))
            elif isinstance(node, nodes.system_message) and node["type"] in (
                "ERROR",
                "SEVERE",
            ):  # nobody sees the log
                node.replace_self(nodes.container("", *node.children, classes=["admonition"]))
            elif node.get("refdomain") == "cite":
                keys = node["reftarget"].replace(",", " ").split()
                if not all(key in known for key in keys):
                    node.replace_self(nodes.inline(text=f"[{', '.join(keys)}]"))
