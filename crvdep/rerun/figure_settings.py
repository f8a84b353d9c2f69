"""The style and the width of a run's figures."""

from dataclasses import dataclass

from . import RerunError


@dataclass(frozen=True)
class FigureSettings:
    """A style file is held by its settings, so that a record repeats a run without the file."""

    style: str | dict[str, str] | None = None
    width: str | None = None

    def changed(self, style: str | None, width: str | None) -> "FigureSettings":
        """This look with what was typed at the prompt, checked."""
        if all(x is None for x in (style, width, self.style, self.width)):
            return self
        from ..reporting import paper  # Matplotlib takes a second to load

        try:
            look = FigureSettings(
                self.style if style is None else paper.read_style(style),
                self.width if width is None else width,
            )
            if look.width is not None:
                paper.inches(look.width)
            if look.style is not None:
                paper.settings(look.style)
        except (ValueError, TypeError) as error:
            raise RerunError(str(error)) from error
        return look

    def code(self) -> str:
        """A cell that gives a notebook this look, so that the saved notebook repeats it by itself."""
        given = ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return given and f"from crvdep.reporting import for_paper\n\nfor_paper({given})"
