"""The static files that the pages use, and no others."""

import json
import re
import shutil
from pathlib import Path

from crvdep.rerun.page import mathjax_folder
from sphinx.application import Sphinx

#: Of MathJax's 24 MB: the one renderer, its fonts, and the one macro that a page may load on demand.
_MATHJAX = ["tex-chtml.js", "output/chtml/fonts/woff-v2/*", "input/tex/extensions/boldsymbol.js"]
_UNUSED = ["**/*.map", "**/*.ttf", "**/*.po", "**/*.mo", "overview.png"]


def _files(folder: Path, patterns: list[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _copy_mathjax(folder: Path) -> None:
    source = mathjax_folder()
    shutil.rmtree(folder, ignore_errors=True)
    for path in _files(source, _MATHJAX):
        copy = folder / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def _trim_theme(static: Path) -> None:
    for path in _files(static, _UNUSED):
        path.unlink()
    # A browser's console would report the source maps as missing.
    for path in _files(static, ["scripts/*.js", "styles/*.css"]):
        path.write_bytes(re.sub(rb"/[/*]# sourceMappingURL=.*", b"", path.read_bytes()))
    # Every page waits for this script, whose 1.4 MB redraw icons that the theme also has as a font.
    (static / "scripts" / "fontawesome.js").write_bytes(b"")


def _wrap_sources(folder: Path) -> None:
    """A page opened from a folder may run a script beside it, but may not read or save any other file."""
    for path in _files(folder, ["**/*.ipynb", "**/*.md"]):
        text = json.dumps(path.read_bytes().decode())
        path.with_name(f"{path.name}.js").write_text(f"window.PAGE_SOURCE = {text};", encoding="ascii")


def ship(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.format == "html":
        _copy_mathjax(Path(app.outdir, "_static", "mathjax"))
        _trim_theme(Path(app.outdir, "_static"))
        _wrap_sources(Path(app.outdir, "_sources"))
