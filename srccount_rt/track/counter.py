"""What the pipeline asks of a mode, and what it gets. Directions are in the frame of `Array.mounted_m`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from srccount_rt.localize.patches import Patches
from srccount_rt.messages import Source


class Track(NamedTuple):
    """A direction that is being followed, whether or not it has yet proved to be a talker."""

    id: int | None  # of its source; None while it isn't counted
    direction: tuple[float, float, float]  # a unit vector. What the array can't measure of it is a guess
    speaking: float  # the chance that a voice comes from there now


class Tracking(NamedTuple):
    """The outcome of one step. The arrays are valid until the next."""

    sources: Sequence[Source] = ()  # the counted tracks, not yet turned into the room's frame
    tracks: Sequence[Track] = ()
    patches: Patches | None = None  # None in paper mode
    trust: np.ndarray | None = None  # (patch,): the chance that each one's direction is a talker's


class Counter(Protocol):
    """Follows the talkers of the last five seconds."""

    def step(self, spectra: np.ndarray, audible: np.ndarray | None = None) -> Tracking:
        """Take in the frames of one step.

        spectra: complex64 (6 or 7 frames, mics, BINS), as `Stft` gives them. All zero when nothing was heard.
        audible: float32 (frames, BINS), 0 for bins that are no evidence of a talker, and 1 for the others.
        """

    def use_microphones(self, usable: np.ndarray) -> None:
        """Leave out the microphones that are false in `usable`, (mics,). Spectra still hold them all."""

    def forget(self) -> None:
        """Empty the window. Seats keep their ids."""
