"""Turns blocks of any size, type and rate into steps of finite samples at 16 kHz."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.errors import InputError
from srccount_rt.frontend.grid import LEAST_RATE_HZ, MOST_RATE_HZ, RATE_HZ, STEP_SAMPLES
from srccount_rt.frontend.resampler import Resampler

_FULL_SCALE = 0.999
_ABSURD = 32.0  # 30 dB over full scale: more than any mix that was saved as floats
_HARMLESS_SHARE = 0.01  # of a step; so few repeated samples disturb no direction


class Step(NamedTuple):
    """A tenth of a second. The arrays are valid until the next step."""

    samples: np.ndarray  # float32 (STEP_SAMPLES, channels)
    clipped: np.ndarray  # float32 (channels,): the share of samples at full scale, before resampling
    damaged: tuple[int, ...]  # the channels where many samples were NaN, infinite or absurd
    raw: np.ndarray  # float32 (frames, channels), at the input's own rate


def checked_rate(rate_hz: float) -> int:
    if not LEAST_RATE_HZ <= rate_hz <= MOST_RATE_HZ or rate_hz != int(rate_hz):
        raise InputError(f"the rate is {rate_hz} Hz. Use a whole number from {LEAST_RATE_HZ} to {MOST_RATE_HZ}.")
    return int(rate_hz)


def as_float32(samples: np.ndarray) -> np.ndarray:
    """(frames, channels) of floats or PCM integers, with full scale at 1."""
    if isinstance(samples, bytes | bytearray | memoryview | str):
        raise InputError(
            'the samples are raw bytes. Give np.frombuffer(data, "<i2").reshape(-1, channels) or the like.'
        )
    samples = np.asarray(samples)
    kind, full_scale = samples.dtype.kind, 2.0 ** (8 * samples.itemsize - 1)
    if samples.ndim != 2:
        raise InputError(f"the samples have the shape {samples.shape}. Give (frames, channels).")
    if samples.dtype == np.float32:
        return samples
    if kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):  # infinities are mended with the rest of the step
            return samples.astype(np.float32)
    if kind == "i" and samples.itemsize <= 4:
        return np.multiply(samples, 1 / full_scale, dtype=np.float32)
    if samples.dtype == np.uint8:
        return np.multiply(samples, 1 / full_scale, dtype=np.float32) - 1
    raise InputError(f"the samples are {samples.dtype}. Give floats from -1 to 1, or int16, int32 or uint8 PCM.")


class Intake:
    """Cuts a stream into steps. `missing` is the number of frames that the next step still needs."""

    def __init__(self, rate_hz: int, channels: int) -> None:
        self._rate_hz = rate_hz
        self._steps = self._filled = 0
        self.missing = self._frames_until(1)
        self._buffer = np.zeros((self.missing, channels), np.float32)
        self._last_good = np.zeros(channels, np.float32)
        self._clipped, self._mended = np.zeros((2, channels), np.float32)
        self._resampler = Resampler(rate_hz, channels) if rate_hz != RATE_HZ else None

    def steps(self, samples: np.ndarray) -> Iterator[Step]:
        """The steps that float32 (frames, channels) completes. The rest is kept for the next call."""
        while len(samples):
            frames = min(len(samples), self.missing)
            self._buffer[self._filled : self._filled + frames] = samples[:frames]
            self._filled += frames
            self.missing -= frames
            samples = samples[frames:]
            if not self.missing:
                yield self._take()

    def _take(self) -> Step:
        samples = self._buffer[: self._filled]
        self._steps, self._filled = self._steps + 1, 0
        self.missing = self._frames_until(self._steps + 1) - self._frames_until(self._steps)
        damaged: tuple[int, ...] = ()
        if _mend(samples, self._last_good, self._clipped, self._mended):
            damaged = tuple(np.flatnonzero(self._mended > _HARMLESS_SHARE).tolist())
        return Step(self._resampler.step(samples) if self._resampler else samples, self._clipped, damaged, samples)

    def _frames_until(self, steps: int) -> int:
        return -(-steps * STEP_SAMPLES * self._rate_hz // RATE_HZ)


@compiled
def _mend(samples: np.ndarray, last_good: np.ndarray, clipped: np.ndarray, mended: np.ndarray) -> bool:
    """Repeat the last good sample over each bad one, and note the shares. False if no sample reaches full scale."""
    frames, channels = samples.shape
    suspects = 0
    for sample in samples.flat:
        suspects += not abs(sample) < np.float32(_FULL_SCALE)
    for channel in range(channels):
        clipped[channel] = mended[channel] = 0
        for n in range(0 if suspects else frames - 1, frames):
            size = abs(samples[n, channel])
            if size < _ABSURD:
                last_good[channel] = samples[n, channel]
                clipped[channel] += (size >= _FULL_SCALE) / frames
            else:
                samples[n, channel] = last_good[channel]
                mended[channel] += 1 / frames
    return suspects > 0
