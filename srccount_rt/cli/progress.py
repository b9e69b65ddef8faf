"""A progress bar that appears on a terminal once work has taken a while."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

PATIENCE_S = 0.5
REDRAW_SPACING_S = 0.1


class ProgressBar:
    """Draws on standard error, from the caller's thread alone, so that the process can fork safely."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._bar: Progress | None = None
        self._draw_at_s = time.monotonic() + PATIENCE_S
        self._on_terminal = sys.stderr.isatty()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.hide()

    def show(self, share: float) -> None:
        """A share of 0 draws nothing: it is all that a pipe ever reports."""
        if not (self._on_terminal and share) or time.monotonic() < self._draw_at_s:
            return
        self._draw_at_s = time.monotonic() + REDRAW_SPACING_S
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(
                console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._bar.add_task(self._label, total=1, completed=share)  # type: ignore[arg-type]
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=share, refresh=True)

    def hide(self) -> None:
        """Make way for other text. The bar comes back when that has paused."""
        self._draw_at_s = time.monotonic() + PATIENCE_S
        if self._bar:
            self._bar.stop()
            self._bar = None
