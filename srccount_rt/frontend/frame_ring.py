"""A ring that holds a value for each bin of the last five seconds of frames."""

import numpy as np
from numpy.typing import DTypeLike

from srccount_rt.frontend.grid import BINS, MOST_STEP_FRAMES, WINDOW_STEPS


class FrameRing:
    """A value keeps its place in `values` for as long as it is in the window. Unused places hold `blank`."""

    def __init__(self, dtype: DTypeLike, blank: int = 0) -> None:
        self.values = np.full((WINDOW_STEPS, MOST_STEP_FRAMES, BINS), blank, dtype)
        self._blank, self._newest = blank, -1

    def append(self, frames: np.ndarray | None = None) -> None:
        """Overwrite the oldest step with (frames, BINS), or with blanks."""
        self._newest = (self._newest + 1) % WINDOW_STEPS
        self.values[self._newest] = self._blank
        if frames is not None:
            self.values[self._newest, : len(frames)] = frames

    def ages(self, places: np.ndarray) -> np.ndarray:
        """How many steps ago the values at these flat indices came; 0 for the newest."""
        return (self._newest - places // (MOST_STEP_FRAMES * BINS)) % WINDOW_STEPS
