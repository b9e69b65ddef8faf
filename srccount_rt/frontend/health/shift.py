"""Drivers that deliver all channels rolled by a few places, differently each time capture starts."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

_RECENT_STEPS = 4
_PROVING_STEPS = 20
_ALIKE_RATIO = 10**1.2  # the most by which the levels of one array's microphones differ


class ShiftFinder:
    """Looks for the microphones among the spare channels when faults appear where they should be.

    A shift is on trial until the microphones have been heard to agree, since a dead microphone beside a busy
    playback channel looks the same at first.
    """

    def __init__(self, channels: tuple[int, ...], playback: tuple[int, ...], input_channels: int) -> None:
        self.shift = 0
        self.lost = False  # the channels seem shifted, but it isn't clear by how much
        self._channels, self._playback, self._width = np.array(channels, np.int64), playback, input_channels
        self._recent_levels: deque[list[float]] = deque(maxlen=_RECENT_STEPS)
        self._agreeing_steps = 0
        self._refuted: set[int] = set()

    def channels(self, shift: int | None = None) -> NDArray[np.int64]:
        return (self._channels + (self.shift if shift is None else shift)) % self._width

    def playback_channels(self) -> tuple[int, ...]:
        return tuple((channel + self.shift) % self._width for channel in self._playback)

    def note_agreement(self) -> None:
        """In this step, all microphones heard the same sound."""
        self._agreeing_steps += 1

    def step(self, levels: list[float], faulty: set[int]) -> bool:
        """Given the level of every input channel, and the channels at fault. True if `shift` has changed."""
        self._recent_levels.append(levels)
        proven = self._agreeing_steps >= _PROVING_STEPS
        if not faulty:
            self.lost = False
            if proven:
                self._refuted.clear()
            return False
        if self.shift and not proven and faulty.issubset(self._playback):  # it was playback after all
            self._refuted.add(self.shift)
            return self._move(0)
        if len(self._recent_levels) < _RECENT_STEPS or (proven and len(faulty) == 1):
            return False
        shifts = [shift for shift in range(self._width) if shift not in self._refuted and self._explains(shift, faulty)]
        # Spare channels that the array doesn't account for may be someone else's microphones.
        if len(shifts) == 1 and self._playback:
            return self._move(shifts[0])
        self.lost = self.lost or bool(shifts)
        return False

    def _move(self, shift: int) -> bool:
        self.shift, self.lost, self._agreeing_steps = shift, False, 0
        return True

    def _explains(self, shift: int, faulty: set[int]) -> bool:
        """Whether it leaves the faulty channels out, and finds a microphone's level in every place."""
        moved = self.channels(shift)
        newcomers = set(moved.tolist()) - set(self._channels.tolist())
        # One dead microphone beside a processed channel would look just like a shift by one place.
        if faulty.intersection(moved.tolist()) or (len(faulty) == 1 and not newcomers.issubset(self._playback)):
            return False
        levels = np.array(self._recent_levels)[:, moved]
        return bool((levels.max(axis=1) < _ALIKE_RATIO * levels.min(axis=1)).all())
