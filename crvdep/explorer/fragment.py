"""Numbers and the script that draws them, as HTML that needs no other file."""

import json
from importlib import resources

from ..reporting.output import in_notebook


def _read(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def fragment(script: str, data: object) -> str:
    """The script finds `data`, its own element `root`, and `charts.js`. If it is not run, nothing shows."""
    # With no "<" in it, a user's label cannot end the script.
    numbers = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return (
        f'<div class="moving tex2jax_ignore mathjax_ignore"><style>\n{_read("charts.css")}</style><script>\n'
        f"((root, data) => {{\n{_read('charts.js')}\n{_read(script)}}})"
        f"(document.currentScript.parentElement, {numbers});\n</script></div>"
    )


def show_fragment(html: str, otherwise: str) -> None:
    """Display HTML, or a sentence in a format that has none, such as LaTeX or a terminal."""
    if not in_notebook():
        print(otherwise)
        return
    from IPython.display import display  # the numbers and the HTML can be had without it

    display({"text/html": html, "text/markdown": f"*{otherwise}*"}, raw=True)
