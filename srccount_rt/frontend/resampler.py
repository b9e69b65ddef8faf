"""Brings each step of audio to 16 kHz, using no later sample.

A general resampler releases its output in bursts and holds back 10 to 40 ms. This one lags by 2 ms (4 at 8 kHz).
"""

import math

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.grid import RATE_HZ, STEP_SAMPLES

_FILTER_S = 0.004
_TAP_BLOCK = 64  # whole vectors, however the compiler unrolls the sum
_KAISER_BETA = 6.2  # 65 dB down, 500 Hz past the cut-off
_TRANSITION_HZ = 500
_MOST_PHASES = 640  # exact for every usual rate; at odd ones, timing is rounded alike on all channels


def highest_hz(rate_hz: int) -> float:
    """Above this frequency, audio that came at `rate_hz` holds only what the filter let slip."""
    return RATE_HZ / 2 if rate_hz >= RATE_HZ else rate_hz / 2 - _TRANSITION_HZ


class Resampler:
    """A causal polyphase low-pass filter."""

    def __init__(self, rate_hz: int, channels: int) -> None:
        self._rate_hz = rate_hz
        self._filters = _filters(rate_hz)
        self._taps = self._filters.shape[1]
        self._recent = np.zeros((channels, self._taps + rate_hz * STEP_SAMPLES // RATE_HZ + 1), np.float32)
        self._output = np.zeros((STEP_SAMPLES, channels), np.float32)
        self._position = 0  # of the next output after the next input, in 1 / RATE_HZ of an input sample
        self._started = False

    def step(self, samples: np.ndarray) -> np.ndarray:
        """float32 (a step's frames, channels) -> (STEP_SAMPLES, channels), valid until the next call."""
        if not self._started:
            self._recent[:] = samples.mean(axis=0)[:, None]  # or an offset would begin with a click
            self._started = True
        _resample(samples, self._recent, self._filters, self._position, self._rate_hz, self._output)
        self._position += STEP_SAMPLES * self._rate_hz - len(samples) * RATE_HZ
        return self._output


def _filters(rate_hz: int) -> np.ndarray:
    """(phases, taps), oldest tap first."""
    taps = _TAP_BLOCK * math.ceil(rate_hz * _FILTER_S / _TAP_BLOCK)
    phases = min(RATE_HZ // math.gcd(rate_hz, RATE_HZ), _MOST_PHASES)
    cutoff_hz = min(rate_hz, RATE_HZ) / 2 - _TRANSITION_HZ
    from_centre = np.arange(phases)[:, None] / phases + np.arange(taps)[::-1] - taps / 2
    window = np.i0(_KAISER_BETA * np.sqrt(1 - (2 * from_centre / taps) ** 2))
    filters = np.sinc(2 * cutoff_hz / rate_hz * from_centre) * window
    return (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)


@compiled
def _resample(
    samples: np.ndarray, recent: np.ndarray, filters: np.ndarray, position: int, rate_hz: int, output: np.ndarray
) -> None:
    phases, taps = filters.shape
    frames, channels = samples.shape
    # Unsigned indices spare the check for negative ones, which would keep the loops from being vectorised.
    for channel in range(channels):
        for n in range(frames):
            recent[channel, np.uint64(taps + n)] = samples[n, channel]
    for n in range(STEP_SAMPLES):
        at = position + n * rate_hz + RATE_HZ
        oldest, phase = np.uint64(at // RATE_HZ), at % RATE_HZ * phases // RATE_HZ
        for channel in range(channels):
            total = np.float32(0)
            for tap in range(taps):
                total += filters[phase, tap] * recent[channel, oldest + np.uint64(tap)]
            output[n, channel] = total
    for channel in range(channels):
        for tap in range(taps):
            recent[channel, tap] = recent[channel, np.uint64(frames + tap)]
