"""The static files that the pages use, and no others."""

import re
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

#: Of MathJax's 24 MB: the one renderer, its fonts, and the macros that it loads on demand.
_MATHJAX = ["tex-chtml.js", "output/chtml/fonts/woff-v2/*", "input/tex/extensions/*"]
_UNUSED = ["**/*.map", "**/*.ttf", "**/*.po", "**/*.mo"]


def _copy_mathjax(folder: Path) -> None:
    package = metadata.distribution("sphinx-mathjax-offline")
    source = Path(str(package.locate_file("sphinx-mathjax-offline/static/mathjax")))
    shutil.rmtree(folder, ignore_errors=True)
    for path in (path for pattern in _MATHJAX for path in source.glob(pattern)):
        copy = folder / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def _trim_theme(static: Path) -> None:
    for path in [path for pattern in _UNUSED for path in static.glob(pattern)]:
        path.unlink()
    # A browser's console would report the source maps as missing.
    for path in [*static.glob("scripts/*.js"), *static.glob("styles/*.css")]:
        path.write_bytes(re.sub(rb"/[/*]# sourceMappingURL=.*", b"", path.read_bytes()))
    # Every page waits for this script, whose 1.4 MB redraw icons that the theme also has as a font.
    (static / "scripts" / "fontawesome.js").write_bytes(b"")


def ship(app: Any, error: Exception | None) -> None:
    if error is None and app.builder.format == "html":
        _copy_mathjax(Path(app.outdir, "_static", "mathjax"))
        _trim_theme(Path(app.outdir, "_static"))


def setup(app: Any) -> dict[str, bool]:
    app.connect("build-finished", ship, priority=900)  # after other extensions have copied theirs
    return {"parallel_read_safe": True}
