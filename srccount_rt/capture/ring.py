"""The buffer between the audio callback and the worker."""

import numpy as np


class Ring:
    """Holds the newest frames, numbered from 0. One thread writes and never waits; another reads, without a lock."""

    def __init__(self, frames: int, channels: int) -> None:
        self._samples = np.full((frames, channels), 0, np.float32)  # unlike np.zeros, touches every page now
        self.channels = channels
        self._claimed = 0  # runs ahead of `written` during a write
        self.written = 0

    def write(self, samples: np.ndarray) -> None:
        """Append (frames, channels) over the oldest frames."""
        size = len(self._samples)
        self._claimed = self.written + len(samples)
        kept = samples[-size:]
        start = (self._claimed - len(kept)) % size
        before_wrap = min(len(kept), size - start)
        self._samples[start : start + before_wrap] = kept[:before_wrap]
        if before_wrap < len(kept):
            self._samples[: len(kept) - before_wrap] = kept[before_wrap:]
        self.written = self._claimed

    def read(self, start: int, stop: int) -> np.ndarray | None:
        """A copy of these frames, or None if some are yet to come or have been overwritten."""
        size = len(self._samples)
        if start < 0 or stop > self.written:
            return None
        first = start % size
        last = first + stop - start
        samples = np.concatenate([self._samples[first:last], self._samples[: max(0, last - size)]])
        return samples if start >= self._claimed - size else None  # checked last: the writer may have lapped the copy
