"""Drivers that go on delivering the same buffer when their device has stopped."""

import numpy as np
from numpy.typing import NDArray

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.health.measures import LSB_POWER

_LONGEST_PERIOD_STEPS = 15  # a longer loop is a recording that someone plays on purpose
_BAND_BINS, _BANDS = 12, 32  # of a step's spectrum: bands of 120 Hz, to under 4 kHz
_FULL_BANDS = 20  # tones and hum fill fewer than this, and the sound of a room fills them all


class RepeatFinder:
    """Keeps one step, and looks for its very samples in the steps that follow. No microphone ever repeats itself."""

    def __init__(self) -> None:
        self._kept = np.zeros((0, 0), np.float32)
        self._channel = self._anchor = self._matches = 0
        self._steps_since = self._patience_steps = 0

    def step(self, raw: NDArray[np.float32], channels: NDArray[np.int64]) -> bool:
        """raw: (frames, input channels), before any resampling. True while these channels go round in a loop."""
        self._steps_since += 1
        if self._steps_since > self._patience_steps:
            self._keep(raw, channels)
        elif _recurs(raw, self._kept, channels, self._channel, self._anchor):
            if not self._matches and _is_tone(self._kept[:, self._channel]):
                self._anchor = -1
            else:
                self._matches += 1
                self._patience_steps, self._steps_since = self._steps_since + 1, 0
        return self._matches >= 2  # a single repeat is a stumble

    def _keep(self, raw: NDArray[np.float32], channels: NDArray[np.int64]) -> None:
        """The anchor is a rare value in the middle, so that a match is soon ruled out, and overlaps widely if not."""
        start, end = len(raw) // 2 - 40, len(raw) // 2 + 40
        changes = np.abs(raw[start:end, channels] - raw[start - 1 : end - 1, channels])
        frame, mic = divmod(int(changes.argmax()), len(channels))
        self._kept, self._channel, self._anchor = raw.copy(), int(channels[mic]), start + frame
        self._matches = self._steps_since = 0
        self._patience_steps = _LONGEST_PERIOD_STEPS if changes[frame, mic] else 0


@compiled
def _recurs(
    raw: NDArray[np.float32], kept: NDArray[np.float32], channels: NDArray[np.int64], channel: int, anchor: int
) -> bool:
    """Whether the two steps, with the anchor laid on some frame of `raw`, are equal wherever they overlap."""
    value = kept[anchor, channel]
    for frame in range(len(raw) if anchor >= 0 else 0):
        if raw[frame, channel] == value:
            shift = anchor - frame
            n, end, mic = max(0, -shift), min(len(raw), len(kept) - shift), 0
            while n < end and raw[n, channels[mic]] == kept[n + shift, channels[mic]]:
                mic = (mic + 1) % len(channels)
                n += mic == 0
            if n == end:
                return True
    return False


def _is_tone(signal: NDArray[np.float32]) -> bool:
    """A test tone repeats too. It stands far above a spectrum that is mostly empty but for rounding."""
    window = np.blackman(len(signal)) ** 2
    power = np.abs(np.fft.rfft((signal - signal.mean()) * window)) ** 2 / (window @ window)
    bands = power[: _BAND_BINS * _BANDS].reshape(_BANDS, _BAND_BINS).mean(axis=1)
    full = bands > max(LSB_POWER, 1e-9 * power.max())
    return bool(full.sum() < _FULL_BANDS and power.max() > 1e4 * np.median(bands))
