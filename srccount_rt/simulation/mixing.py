"""Sounds in a room, mixed into what an array records, a few seconds at a time."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import Array
from srccount_rt.simulation.acoustics import Box, impulse_response, response_frames
from srccount_rt.simulation.sounds import Playback


class Emitter(NamedTuple):
    """A sound and where it is. It fades from each stop to the next, so a walk needs them close together."""

    playback: Playback
    stops_m: np.ndarray  # (stops, 3) from the array's centre
    times_s: np.ndarray  # (stops,), rising
    gains: np.ndarray  # (stops,), of the direct sound


def mix(
    emitters: Sequence[Emitter],
    array: Array,
    box: Box | None,
    *,
    rt60_s: float,
    floor_db: float,
    duration_s: float,
    rate_hz: int,
    random: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Blocks of float32 (frames, array.channels_needed), by overlap-add. Channels without a microphone are zero."""
    tail_frames = response_frames(rt60_s, rate_hz)
    fft_frames = 2 ** math.ceil(math.log2(max(4 * tail_frames, rate_hz)))
    channels = list(array.microphone_channels(array.channels_needed))
    floors = (10 ** (floor_db / 20) / np.abs(array.gains)).astype(np.float32)

    @lru_cache(maxsize=2 * len(emitters))
    def transfer(number: int, stop: int) -> np.ndarray:
        """(mics, bins)"""
        response = impulse_response(emitters[number].stops_m[stop], array, rt60_s, rate_hz, box)
        return np.fft.rfft(response * np.float32(emitters[number].gains[stop]), fft_frames)

    total_frames = round(duration_s * rate_hz)
    tail: np.ndarray = np.zeros((array.microphones, tail_frames), np.float32)
    for start in range(0, total_frames, fft_frames - tail_frames):
        frames = min(fft_frames - tail_frames, total_frames - start)
        spectra = np.zeros((array.microphones, fft_frames // 2 + 1), np.complex64)
        for number, emitter in enumerate(emitters):
            for stop, dry in _from_each_stop(emitter, start, frames, rate_hz):
                spectra += transfer(number, stop) * np.fft.rfft(dry, fft_frames)
        heard = np.fft.irfft(spectra)  # (mics, fft_frames)
        heard[:, :tail_frames] += tail
        tail = heard[:, frames : frames + tail_frames]
        block = np.zeros((frames, array.channels_needed), np.float32)
        block[:, channels] = heard[:, :frames].T + floors * random.standard_normal((frames, len(floors)), np.float32)
        yield block


def _from_each_stop(emitter: Emitter, start: int, frames: int, rate_hz: int) -> Iterator[tuple[int, np.ndarray]]:
    dry = emitter.playback.read(start, frames)
    if not dry.any():
        return
    if len(emitter.times_s) == 1:
        yield 0, dry
        return
    stops = np.interp(np.arange(start, start + frames) / rate_hz, emitter.times_s, np.arange(len(emitter.times_s)))
    for stop in range(math.floor(stops[0]), math.ceil(stops[-1]) + 1):
        yield stop, dry * np.maximum(0, 1 - np.abs(stops - stop)).astype(np.float32)
