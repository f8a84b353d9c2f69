"""The style and the width of a run's figures."""

from dataclasses import dataclass

from . import RerunError


@dataclass(frozen=True)
class FigureSettings:
    """A style file is held by its settings, so that a record repeats a run without the file."""

    style: str | dict[str, str] | None = None
    width: str | None = None

    def changed(self, style: str | None, width: str | None) -> "FigureSettings":
        """These settings with what was typed at the prompt, checked."""
        if all(x is None for x in (style, width, self.style, self.width)):
            return self
        from ..reporting import paper  # Matplotlib takes a second to load

        try:
            changed = FigureSettings(
                self.style if style is None else paper.read_style(style),
                self.width if width is None else width,
            )
            if changed.width is not None:
                paper.millimetres(changed.width)
            if changed.style is not None:
                paper.settings(changed.style)
        except (ValueError, TypeError) as error:
            raise RerunError(str(error)) from error
        return changed

    def code(self) -> str:
        """A cell that gives a notebook these settings, so that it repeats them by itself; or nothing."""
        given = ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"from crvdep.reporting import for_paper\n\nfor_paper({given})" if given else ""
