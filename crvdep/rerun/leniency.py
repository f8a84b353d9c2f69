"""Markdown that Sphinx would drop or refuse. A user's own notebook must lose no text on its page."""

from types import ModuleType

from docutils import nodes
from docutils.parsers.rst import Directive, roles
from docutils.parsers.rst.directives.admonitions import Admonition
from docutils.utils import Reporter
from sphinx.addnodes import pending_xref
from sphinx.transforms import SphinxTransform
from sphinx.util.docutils import CustomReSTDispatcher
from sphinx.util.typing import RoleFunction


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

    def directive(
        self, directive_name: str, language_module: ModuleType, document: nodes.document
    ) -> tuple[type[Directive], list[nodes.system_message]]:
        known, _ = super().directive(directive_name, language_module, document)
        return known or _Box, []

    def role(
        self, role_name: str, language_module: ModuleType, lineno: int, reporter: Reporter
    ) -> tuple[RoleFunction, list[nodes.system_message]]:
        known, _ = super().role(role_name, language_module, lineno, reporter)
        return known or roles.GenericRole(role_name, nodes.literal), []


class Rules(SphinxTransform):
    """Markdown may have a horizontal rule anywhere. Docutils fails on one in a list or a quotation."""

    default_priority = 10  # before Docutils looks at them

    def apply(self, **_: object) -> None:
        for rule in list(self.document.findall(nodes.transition)):
            rule.replace_self(nodes.raw("", "<hr>", format="html"))


class CiteUnknownKeys(SphinxTransform):
    """A citation of a work that the book's bibliography lacks shows its keys."""

    default_priority = 10

    def apply(self, **_: object) -> None:
        known = self.env.domaindata["cite"]["bibdata"].data.entries
        for citation in list(self.document.findall(pending_xref)):
            keys = [key.strip() for key in citation["reftarget"].split(",")]
            if citation["refdomain"] == "cite" and not all(key in known for key in keys):
                citation.replace_self(nodes.inline(text=f"[{', '.join(keys)}]"))


class ShowErrors(SphinxTransform):
    """Where a directive has failed, the page says why, since nobody sees Sphinx's log."""

    default_priority = 10

    def apply(self, **_: object) -> None:
        for message in list(self.document.findall(nodes.system_message)):
            if message["level"] >= Reporter.ERROR_LEVEL:
                message.replace_self(nodes.container("", *message.children, classes=["admonition"]))
