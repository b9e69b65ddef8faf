"""The short-time Fourier transform, a step at a time."""

from collections.abc import Sequence

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.grid import BIN_HZ, BINS, FRAME_SAMPLES, HOP_SAMPLES, MOST_STEP_FRAMES, STEP_SAMPLES

_HANN = np.hanning(FRAME_SAMPLES + 1)[:-1]
OFFSET_BINS = 2  # under a Hann window, a constant shows in these alone
POWER_TO_MEAN_SQUARE = 2 / (FRAME_SAMPLES * float(np.sum(_HANN**2)))  # for |X|² summed over a frame's bins

# NumPy transforms in single precision only when it also normalises, so the window undoes that beforehand.
_WINDOW = (FRAME_SAMPLES * _HANN).astype(np.float32)


class Stft:
    """Spectra of some input channels, without their offsets, and corrected by `gains` and `delays_us` if given."""

    def __init__(self, channels: Sequence[int], gains: Sequence[float] = (), delays_us: Sequence[float] = ()) -> None:
        self.select(channels)
        self._recent = np.zeros((len(channels), FRAME_SAMPLES + STEP_SAMPLES), np.float32)
        self._frames = np.zeros((MOST_STEP_FRAMES, len(channels), FRAME_SAMPLES), np.float32)
        self._steps, self._started = 0, False
        self._correction = None
        if any(gain != 1 for gain in gains) or any(delays_us):
            turns = np.outer(delays_us, 1e-6 * BIN_HZ * np.arange(BINS))
            self._correction = (np.array(gains)[:, None] * np.exp(2j * np.pi * turns)).astype(np.complex64)

    def select(self, channels: Sequence[int]) -> None:
        """Read the same signals from other input channels from now on."""
        self._channels = np.array(channels, np.int64)

    def rest(self) -> None:
        """Pass over a step in which these channels were silent."""
        self._steps += 1

    def step(self, samples: np.ndarray) -> np.ndarray:
        """float32 (STEP_SAMPLES, input channels) -> complex64 (6 or 7, channels, BINS): frames that end in the step."""
        if not self._started:
            self._started = True
            self._recent[:] = samples[:, self._channels].mean(axis=0)[:, None]  # or an offset would begin with a click
        first_end = HOP_SAMPLES - self._steps * STEP_SAMPLES % HOP_SAMPLES
        self._steps += 1
        frames = self._frames[: (STEP_SAMPLES - first_end) // HOP_SAMPLES + 1]
        _cut_frames(samples, self._channels, self._recent, first_end, _WINDOW, frames)
        spectra = np.fft.rfft(frames, norm="forward")
        spectra[:, :, :OFFSET_BINS] = 0
        if self._correction is not None:
            spectra *= self._correction
        return spectra


@compiled
def _cut_frames(
    samples: np.ndarray,
    channels: np.ndarray,
    recent: np.ndarray,
    first_end: int,
    window: np.ndarray,
    frames: np.ndarray,
) -> None:
    for row in range(len(channels)):
        channel = np.uint64(channels[row])
        for n in range(FRAME_SAMPLES):
            recent[row, n] = recent[row, STEP_SAMPLES + n]
        for n in range(STEP_SAMPLES):
            recent[row, FRAME_SAMPLES + n] = samples[n, channel]
        for frame in range(len(frames)):
            start = np.uint64(first_end + frame * HOP_SAMPLES)  # unsigned, so that the loop is vectorised
            for n in range(FRAME_SAMPLES):
                frames[frame, row, n] = window[n] * recent[row, start + np.uint64(n)]
