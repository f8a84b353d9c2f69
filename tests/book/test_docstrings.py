"""Every docstring that the book shows has numpydoc's sections, and they agree with the code."""

import builtins
import doctest
import inspect
import pkgutil
import re
import symtable
import unicodedata
from pathlib import Path

import pytest

import crvdep

BOOK = Path(__file__).parents[2] / "book"
ORDER = ["Parameters", "Attributes", "Returns", "Raises", "See Also", "Notes", "References", "Examples"]
HELPERS = ("crvdep.plotting", "crvdep.reporting")  # a line says all that there is to say of each
SHOWN_BY_THEIR_MAKERS = ("IndexPosterior", "Fit", "Check")  # an example of their own would repeat a slow fit


def documented():
    """The full name of each object that the pages list, and whether it is a method."""
    pages = "".join((BOOK / name).read_text(encoding="utf-8") for name in ("api.md", "fitting.md"))
    for name, members in re.findall(r"auto\w+:: ([\w.]+).*\n(?: +:members: (.*))?", pages):
        if name.startswith(HELPERS):
            continue
        yield name, False
        for member in re.findall(r"\w+", members):
            if callable(pkgutil.resolve_name(f"{name}.{member}")):
                yield f"{name}.{member}", True


def sections(item):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(item) + "\n", flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(text):
    """The names that a section describes."""
    heads = [line.split(" :")[0] for line in text.splitlines() if line[:1].strip()]
    return [name.lstrip("*") for head in heads for name in head.split(", ")]


def arguments(item):
    if inspect.isclass(item):
        item = item.__new__ if issubclass(item, float) else item.__init__
    return inspect.signature(item).parameters.keys() - {"self", "cls", "args", "kwargs"}


def plain(text):
    """Letters and digits alone, so that BibTeX and a docstring can be compared."""
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", text).lower())


def unimported(example):
    """Doctests run among the module's own names. A reader who pastes one has none of those."""
    source = "".join(step.source for step in doctest.DocTestParser().get_examples(example))
    top = symtable.symtable(source, "example", "exec")
    bound = {name.get_name() for name in top.get_symbols() if name.is_local()}
    used = {
        x.get_name() for scope in [top, *top.get_children()] for x in scope.get_symbols() if x.is_global()
    }
    return sorted(used - bound - vars(builtins).keys())


def faults(item, *, method=False):
    found, function = sections(item), inspect.isfunction(item)
    needed = {"Returns"} if function else set()
    if not method:
        needed |= {"See Also"} if item.__name__ in SHOWN_BY_THEIR_MAKERS else {"See Also", "Examples"}
    yield from (f"no {name}" for name in sorted(needed - found.keys()))
    if list(found) != [name for name in ORDER if name in found]:
        yield "sections unknown or out of order"
    if "Examples" in found and ">>> " not in found["Examples"]:
        yield "no example runs"
    if names := unimported(found.get("Examples", "")):
        yield f"the example does not import {', '.join(names)}"

    # A class with attributes alone is a result, which users do not construct.
    result = "Attributes" in found and "Parameters" not in found
    if not result and sorted(entries(found.get("Parameters", ""))) != sorted(arguments(item)):
        yield "Parameters differ from the signature"
    raised = re.findall(r"^ +raise ([A-Z]\w+)", inspect.getsource(item), re.MULTILINE) if function else []
    for name in sorted({*raised} - {"NotImplementedError", *entries(found.get("Raises", ""))}):
        yield f"Raises leaves out {name}"

    if re.search(r"^[\w.]+,", found.get("See Also", ""), re.MULTILINE):
        yield "Sphinx garbles the description of several names on a line of See Also"
    for name in entries(found.get("See Also", "")):
        if not any(f".{listed}".endswith(f".{name}") for listed in DOCUMENTED):
            yield f"See Also names {name}, which the book does not list"
    bibliography = (BOOK / "references.bib").read_text(encoding="utf-8").split("\n@")
    for reference in filter(str.strip, found.get("References", "").split("\n\n")):
        parts = re.match(r"(\w+).*?\((\d{4})\)\.(.*?)\.", reference, re.DOTALL).groups()
        if not any(all(plain(part) in plain(entry) for part in parts) for entry in bibliography):
            yield f"{parts[0]} ({parts[1]}) is not in the bibliography"


DOCUMENTED = dict(documented())


def test_the_pages_list_every_public_name():
    assert {f"crvdep.{name}" for name in crvdep.__all__} < DOCUMENTED.keys()
    assert DOCUMENTED["crvdep.Model.companions"]
    assert not DOCUMENTED["crvdep.posterior.fitting.fit_a"]


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstring_follows_numpydoc(name):
    assert list(faults(pkgutil.resolve_name(name), method=DOCUMENTED[name])) == []


def test_each_fault_is_caught():
    def stale(model, renamed):
        """A summary.

        See Also
        --------
        gone : No longer there.

        Parameters
        ----------
        model, old : Model

        References
        ----------
        Villani (1999). Optimal Transport: Old and New.
        """
        raise KeyError

    assert list(faults(stale)) == [
        "no Examples",
        "no Returns",
        "sections unknown or out of order",
        "Parameters differ from the signature",
        "Raises leaves out KeyError",
        "See Also names gone, which the book does not list",
        "Villani (1999) is not in the bibliography",
    ]
