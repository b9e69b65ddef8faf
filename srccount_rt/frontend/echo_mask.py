"""Masks the bins that the room's own loudspeaker can account for, given a copy of what it plays.

The echo is predicted in power alone: the reference, delayed, with a reverberant tail, times a gain for each band.
Unlike an echo canceller, that needs no common clock, and errs on the side of masking while it learns.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import exp2, log2
from srccount_rt.frontend.grid import BINS
from srccount_rt.frontend.stft import Stft
from srccount_rt.messages import Problem

F = np.float32
DB = 0.33219  # levels are base-2 logarithms of power; this is one decibel

_BAND_BINS = 4
_BANDS = BINS // _BAND_BINS
_LAGS = 24  # frames: the loudspeaker may be up to 370 ms behind the reference
_HISTORY = 32  # frames
_SILENT_SPAN = 2e-4  # from the lowest sample to the highest; dither stays below
_SILENT_POWER = 1e-6
_TAIL_STEPS = 15  # after so much silence, the echo has died away

_DECAY = 1.2 * DB  # a frame; a reverberation time of 0.8 s
_DISTORTION = 3e-4  # the share of the mean band's power that a loudspeaker spreads over all bands
_MARGIN = 10 * DB  # over the median echo
_CAUTION = 25 * DB  # further margin in a band whose gain is still unknown
_LIVELY = 20 * DB  # over a band's recent least: not hiss
_STRONG = 20 * DB  # under a band's peak: the echo there tells the gain, rather than the room's noise
_JUMP_BANDS, _JUMP_SPREADS = 8, 1.5
_DELAY_FRAMES, _LEARNING_FRAMES = 40, 90  # of lively playback, until the delay is known, and then the gains


class _EchoPath(NamedTuple):
    """What is known of the path from the reference to the microphones. Levels are float32."""

    played: np.ndarray  # (_HISTORY, bands) levels of the reference, newest first
    heard: np.ndarray  # (3, bands) levels at the microphones, newest first
    agreement: np.ndarray  # (_LAGS,) how well their onsets match at each delay
    envelope: np.ndarray  # (bands,) the delayed reference with its tail
    peaks: np.ndarray  # (bands,) of the envelope, sinking slowly
    colour: np.ndarray  # (bands,) each band's gain over the common one
    lessons: np.ndarray  # (bands,) how often that was updated
    gain: np.ndarray  # (1,) common to all bands
    frames: np.ndarray  # int64 (2,) how many were lively, and how many have passed since the last of those


class Echo(NamedTuple):
    """What the loudspeaker means for one step."""

    audible: np.ndarray | None = None  # float32 (frames, BINS), 0 for its bins; None while nothing is played
    far_end: bool | None = None  # whether it plays speech
    problem: Problem | None = None  # why the reference can't be used
    spectra: np.ndarray | None = None  # the microphones' spectra with less of its echo; None if they stay as they are


class EchoMask:
    """Call `step` with every step of audio."""

    def __init__(self, channels: Sequence[int]) -> None:
        self._channels, self._stft = channels, Stft(channels)
        self._silent_steps = _TAIL_STEPS
        silence = np.log2(_SILENT_POWER)
        self._echo = _EchoPath(
            played=np.full((_HISTORY, _BANDS), silence, F),
            heard=np.full((3, _BANDS), silence, F),
            agreement=np.zeros(_LAGS, F),
            envelope=np.full(_BANDS, silence, F),
            peaks=np.full(_BANDS, silence, F),
            colour=np.zeros(_BANDS, F),
            lessons=np.zeros(_BANDS, F),
            gain=np.zeros(1, F),
            frames=np.array([0, 2 * _HISTORY], np.int64),
        )

    def select(self, channels: Sequence[int]) -> None:
        """Read the reference from other input channels from now on."""
        self._channels = channels
        self._stft.select(channels)

    def step(self, samples: np.ndarray, spectra: np.ndarray, usable: np.ndarray) -> Echo:
        """samples: (STEP_SAMPLES, input channels). spectra: (frames, mics, BINS). usable: bool (mics,)."""
        silent = all(_span(samples, channel) < _SILENT_SPAN for channel in self._channels)
        self._silent_steps = self._silent_steps + 1 if silent else 0
        if self._silent_steps > _TAIL_STEPS:
            self._stft.rest()
            return Echo()
        reference = self._stft.step(samples)
        audible = np.ones((len(spectra), BINS), F)
        _mask(spectra, usable, reference, np.ones(len(self._channels), bool), self._echo, audible)
        return Echo(audible)


@compiled
def _span(samples: np.ndarray, channel: int) -> float:
    lowest = highest = samples[0, channel]
    for n in range(0, len(samples), 3):
        lowest, highest = min(lowest, samples[n, channel]), max(highest, samples[n, channel])
    return highest - lowest


@compiled
def _mask(
    spectra: np.ndarray,
    usable: np.ndarray,
    reference: np.ndarray,
    played: np.ndarray,
    echo: _EchoPath,
    audible: np.ndarray,
) -> None:
    powers, fresh = np.zeros(BINS + 2 * _BAND_BINS, F), np.zeros(_BANDS, F)
    for frame in range(len(spectra)):
        _note_levels(reference, frame, played, powers, echo.played)
        _note_levels(spectra, frame, usable, powers, echo.heard)
        _follow_delay(echo, fresh)
        _follow_gains(echo, fresh)
        total = F(0)
        for band in range(_BANDS):
            total += exp2(echo.envelope[band])
        distortion = log2(total * F(_DISTORTION / _BANDS))
        learning = echo.frames[0] < _LEARNING_FRAMES
        for band in range(_BANDS):
            if learning:
                masked = echo.frames[1] < 2 * _HISTORY
            else:
                expected = echo.envelope[band] + echo.colour[band] + _CAUTION / (1 + echo.lessons[band] / 3)
                masked = echo.heard[0, band] < echo.gain[0] + max(expected, distortion) + _MARGIN
            if masked:
                for offset in range(_BAND_BINS):
                    audible[frame, band * _BAND_BINS + offset] = 0


@compiled
def _note_levels(spectra: np.ndarray, frame: int, rows: np.ndarray, powers: np.ndarray, levels: np.ndarray) -> None:
    """Push the level of each band, with half of each neighbour, onto the front of `levels`."""
    for k in range(len(powers)):
        powers[k] = 0
    for row in range(len(rows)):
        if rows[row]:
            for k in range(BINS):
                powers[k + _BAND_BINS // 2] += spectra[frame, row, k].real ** 2 + spectra[frame, row, k].imag ** 2
    for age in range(1, len(levels)):
        older = np.uint64(len(levels) - age)
        for band in range(_BANDS):
            levels[older, band] = levels[older - np.uint64(1), band]
    for band in range(_BANDS):
        power = F(_SILENT_POWER)
        for offset in range(2 * _BAND_BINS):
            power += powers[band * _BAND_BINS + offset]
        levels[0, band] = log2(power)


@compiled
def _follow_delay(echo: _EchoPath, fresh: np.ndarray) -> None:
    """Match onsets at each delay, and put in `fresh` the reference as it may be reaching the microphones now."""
    played, heard, agreement = echo.played, echo.heard, echo.agreement
    limit, best = F(12 * DB), F(0)
    for lag in range(_LAGS):
        total = F(0)
        for band in range(_BANDS):
            rise = min(max(played[lag, band] - played[lag + 2, band], -limit), limit)
            total += rise * min(max(heard[0, band] - heard[2, band], -limit), limit)
        if echo.frames[1] < _HISTORY:
            agreement[lag] = F(0.995) * agreement[lag] + total
        best = max(best, agreement[lag])
    for band in range(_BANDS):
        fresh[band] = -80
    for lag in range(_LAGS):
        if agreement[lag] >= F(0.5) * best or best == 0:
            for band in range(_BANDS):
                fresh[band] = max(fresh[band], played[lag, band])


@compiled
def _follow_gains(echo: _EchoPath, fresh: np.ndarray) -> None:
    """Nudge the gains towards the median of heard over played, where the reference is at its strongest.

    Speech is sparse, so someone who talks at the same time hardly moves that median.
    """
    least = np.zeros(_BANDS, F)
    for band in range(_BANDS):
        least[band] = echo.played[0, band]
    for age in range(_HISTORY):
        for band in range(_BANDS):
            least[band] = min(least[band], echo.played[age, band])
    lively, votes, voters, total, squares = 0, 0, 0, 0.0, 0.0
    for band in range(_BANDS):
        lively += echo.played[0, band] > least[band] + _LIVELY
        echo.envelope[band] = max(fresh[band], echo.envelope[band] - _DECAY)
        if fresh[band] > echo.peaks[band] + 10 * DB:
            echo.lessons[band] = 0  # what was learnt from much fainter sound may have been the room's noise
        echo.peaks[band] = max(fresh[band], echo.peaks[band] - 0.005 * DB)
        telling = fresh[band] > max(least[band] + _LIVELY, echo.peaks[band] - _STRONG, echo.envelope[band] - 3 * DB)
        if telling and echo.frames[0] >= _DELAY_FRAMES:
            excess = echo.heard[0, band] - echo.envelope[band] - echo.gain[0] - echo.colour[band]
            vote = 1 if excess > 0 else -1
            votes, voters, total, squares = votes + vote, voters + 1, total + excess, squares + excess * excess
            if echo.frames[0] >= (_DELAY_FRAMES + _LEARNING_FRAMES) // 2:
                echo.colour[band] += vote * DB * max(0.1, 3 / (1 + echo.lessons[band] / 5))
                echo.lessons[band] += 1
    pace = 0.1 if echo.frames[0] < _LEARNING_FRAMES else 0.02
    echo.gain[0] += DB * min(max(pace * votes, -4.0), 4.0)
    if voters >= _JUMP_BANDS:  # the volume knob lifts all bands alike, which a talker doesn't; follow it at once
        mean = total / voters
        echo.gain[0] += max(mean - _JUMP_SPREADS * math.sqrt(max(squares / voters - mean * mean, 0.0)), 0.0)
    echo.frames[0] += lively > 1
    echo.frames[1] = 0 if lively > 1 else echo.frames[1] + 1
