"""Dry sounds: a fan, a user's recording, and when each is heard."""

from pathlib import Path

import numpy as np
import soxr

from srccount_rt.capture.recording import Recording
from srccount_rt.errors import InputError
from srccount_rt.simulation.labels import Spans, joined

FADE_S = 0.01
NOISE_LOOP_S = 16
NOISE_CORNER_HZ = 200.0  # a noise is white below this and pink above, like a fan
LONGEST_RECORDING_S = 1800
FRAME_S = 0.02
QUIET_DB = -30.0  # against the loud parts of a recording; anything lower is a pause
SHORTEST_PAUSE_S = 0.5


class Playback:
    """A clip that plays during some spans. Each goes on where the last one stopped, and the clip loops."""

    def __init__(self, clip: np.ndarray, spans: Spans, rate_hz: int, level_db: float = 0.0) -> None:
        self._clip, self._gain, self._rate_hz = clip, np.float32(10 ** (level_db / 20)), rate_hz
        self._spans = np.rint(np.reshape(spans, (-1, 2)) * rate_hz).astype(np.int64)  # in frames
        self._played = np.cumsum([0, *np.diff(self._spans).ravel()])  # frames before each span

    def read(self, start: int, frames: int) -> np.ndarray:
        """float32 (frames,), silent outside the spans."""
        dry = np.zeros(frames, np.float32)
        for span in np.flatnonzero((self._spans[:, 0] < start + frames) & (self._spans[:, 1] > start)):
            first, last = self._spans[span]
            heard = np.arange(max(first, start), min(last, start + frames))
            fade = np.minimum(1, np.minimum(heard - first, last - heard) / (FADE_S * self._rate_hz))
            dry[heard - start] = fade * (
                self._gain * self._clip[(self._played[span] + heard - first) % len(self._clip)]
            )
        return dry

    def sounding(self) -> Spans:
        """The spans, less the clip's own pauses."""
        loud, size = _loud_frames(self._clip, self._rate_hz), round(FRAME_S * self._rate_hz)
        spans = []
        for (first, last), played in zip(self._spans, self._played, strict=False):
            on = loud[(played + np.arange(0, last - first, size)) % len(self._clip) // size]
            edges = np.minimum(first + size * np.flatnonzero(np.diff(on, prepend=False, append=False)), last)
            spans += (edges / self._rate_hz).round(3).reshape(-1, 2).tolist()
        return joined(spans, SHORTEST_PAUSE_S)


def fan_clip(rate_hz: int, random: np.random.Generator, band_hz: tuple[float, float] = (0.0, 8000.0)) -> np.ndarray:
    """Made in the frequency domain, so that it loops without a seam. Its RMS is 1."""
    frequencies_hz = np.fft.rfftfreq(NOISE_LOOP_S * rate_hz, 1 / rate_hz)
    in_band = (band_hz[0] < frequencies_hz) & (frequencies_hz < band_hz[1])
    spectrum = random.standard_normal((len(frequencies_hz), 2)) @ [1, 1j]
    clip = np.fft.irfft(spectrum * in_band / np.sqrt(np.maximum(frequencies_hz, NOISE_CORNER_HZ)))
    return (clip / clip.std()).astype(np.float32)


def recorded_clip(path: Path, rate_hz: int) -> np.ndarray:
    """An audio file as one channel, at an RMS of 1 outside its pauses."""
    with Recording(path) as recording:
        blocks = []
        for block in recording.blocks(recording.rate_hz):
            blocks.append(block.mean(axis=1))
            if max(recording.frames or 0, recording.frames_read) > LONGEST_RECORDING_S * recording.rate_hz:
                raise InputError(f"{recording.name}: longer than {LONGEST_RECORDING_S // 60} minutes. Cut it.")
    clip = soxr.resample(np.concatenate(blocks), recording.rate_hz, rate_hz)
    if not (np.isfinite(clip).all() and clip.any() and clip.std()):
        raise InputError(f"{recording.name}: it is silent, or holds samples that are not numbers. Choose another.")
    clip -= clip.mean()
    return clip / np.sqrt(_powers(clip, rate_hz)[_loud_frames(clip, rate_hz)].mean())


def _powers(clip: np.ndarray, rate_hz: int) -> np.ndarray:
    size = round(FRAME_S * rate_hz)
    return np.add.reduceat(clip**2, np.arange(0, len(clip), size)) / size


def _loud_frames(clip: np.ndarray, rate_hz: int) -> np.ndarray:
    """Weighing each frame by its own power finds the level of the loud parts, however long the pauses are."""
    powers = _powers(clip, rate_hz)
    return powers > np.average(powers, weights=powers) * 10 ** (QUIET_DB / 10)
