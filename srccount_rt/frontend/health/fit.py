"""Whether the sound fits the array as it is described. It measures a syllable now and then, and more when in doubt."""

import functools
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.grid import BIN_HZ
from srccount_rt.frontend.health.misfit import Evidence, Probation, Verdict
from srccount_rt.frontend.health.onsets import MOST_LEAD_SAMPLES, OnsetMeter
from srccount_rt.frontend.health.twins import TwinTrial
from srccount_rt.frontend.health.wavefront import Wavefronts, width_m

_STRONG = 12.0  # the chance rises of steady noise seldom reach it
_DOUBT_RISE, _RISE, _REST_RISE = 0.8, 1.3, 2.5  # of the level from step to step, that earns a look
_REST_STEPS = 40  # between looks, once the first onsets have fitted
_FIRST_ONSETS, _DOUBTING_ONSETS = 12, 6
# Looks beyond those saved come no faster than at rest, which bounds the cost. Some are reserved for times of doubt.
_SAVED_LOOKS, _RESERVED_LOOKS = 120, 70
_FAR_REACH_M, _UNCLEAR_LOOKS = 3.5, 3
_VOICE_BINS, _VOICED = slice(6, 134), 0.47  # typing, dishes and applause stay under 0.43
_LISTENING_STEPS, _DOUBT_STEPS = 6, 100  # after a doubtful onset, a voice is sought, and the doubt lasts


class FitWatch:
    """Call `step` with every step of audio. `cause` says why the sound doesn't fit, for as long as it doesn't."""

    def __init__(self, array: Array, highest_hz: float) -> None:
        self.cause: str | None = None
        self._array, self._highest_hz = array, highest_hz
        self._probation = Probation()
        self._step, self._level, self._lead = 0, 0.0, np.zeros(0, np.float32)
        self._next_look_step: float = 0
        self._paid_until_step = -_SAVED_LOOKS * _REST_STEPS
        self._doubted_step, self._voiced_steps = -_DOUBT_STEPS, deque([-_DOUBT_STEPS] * 2, maxlen=2)

    def select(self, mics: Sequence[int], channels: Sequence[int], trial: TwinTrial | None = None) -> None:
        """Listen to these microphones, on these channels, from now on. With a trial, the onsets are for it alone."""
        array, self._mics, self._channels, self._trial = self._array, list(mics), list(channels), trial
        self._doubted_step = -_DOUBT_STEPS
        if not mics:
            self._next_look_step = math.inf
            return
        gains, delays_us = np.array(array.gains)[self._mics], np.array(array.delays_us)[self._mics]
        settings = width_m(array.positions_m), self._highest_hz, gains, delays_us
        self._near, self._far = OnsetMeter(*settings), OnsetMeter(*settings, _FAR_REACH_M)
        self._wavefronts = Wavefronts(array.mounted_m[self._mics], array.facing)
        self._evidence = Evidence(array, self._wavefronts, self._channels)
        self._wanted_onsets, self._unclear_looks, self._next_look_step = _FIRST_ONSETS, 0, 0

    def step(self, samples: np.ndarray, spectra: np.ndarray, level: float) -> None:
        """`level` is the microphones', or 0 for a step that is no evidence."""
        self._step += 1
        if self._step < self._next_look_step - 1:
            self._level = 0.0
        else:
            rise = _REST_RISE if self._wanted_onsets <= 0 else _DOUBT_RISE if self._is_in_doubt() else _RISE
            if level > rise * self._level > 0:
                self._look(samples)
            self._level, self._lead = level, samples[-MOST_LEAD_SAMPLES:].copy()
        if self._step < self._doubted_step + _LISTENING_STEPS and level and not self.cause:
            self._accuse(spectra)

    def _is_in_doubt(self) -> bool:
        return self._step < self._doubted_step + _DOUBT_STEPS

    def _look(self, samples: np.ndarray) -> None:
        meter = self._far if self._unclear_looks >= _UNCLEAR_LOOKS else self._near
        signals = np.concatenate([self._lead[-meter.lead_samples :], samples]).T[self._channels]
        if onset := meter.find(signals):
            heights, lags_us = meter.peaks(meter.correlate(onset))
            self._weigh(meter.arrivals_us(heights, lags_us), float(heights.mean()), onset.strength >= _STRONG)
        if self.cause or self._trial:
            self._wanted_onsets = 1
        else:
            self._paid_until_step = max(self._paid_until_step, self._step - _SAVED_LOOKS * _REST_STEPS) + _REST_STEPS
            rest_steps = _REST_STEPS if onset and self._wanted_onsets <= 0 else 0
            reserve_steps = 0 if self._is_in_doubt() else _RESERVED_LOOKS * _REST_STEPS
            self._next_look_step = max(self._paid_until_step + reserve_steps, self._step + rest_steps)

    def _weigh(self, arrivals_us: np.ndarray | None, clarity: float, is_strong: bool) -> None:
        verdict: Verdict = "mute"
        if is_strong and self._evidence.note_clarity(clarity):
            verdict, arrivals_us = "bad", None
        if arrivals_us is None:
            if is_strong:  # the delays may be longer than the near meter reaches
                self._unclear_looks = (self._unclear_looks + 1) % (_UNCLEAR_LOOKS + 1)
                self._wanted_onsets = max(self._wanted_onsets, 1)
        elif not self._trial:
            verdict = self._evidence.add(self._step, arrivals_us, is_strong)
        elif is_strong:
            self._trial.hear(arrivals_us)
        if verdict in ("bad", "doubtful"):
            self._wanted_onsets, self._doubted_step = _DOUBTING_ONSETS, self._step
        elif arrivals_us is not None:
            self._wanted_onsets, self._unclear_looks = max(self._wanted_onsets - 1, int(verdict == "new")), 0
        if self.cause and (arrivals_us is not None or verdict == "bad") and self._probation.is_over(verdict):
            self.cause, self._wanted_onsets = None, _FIRST_ONSETS
            self._evidence.forget()

    def _accuse(self, spectra: np.ndarray) -> None:
        """Knocks and typing reach an array through its table, and fit nothing. So a voice must be heard too."""
        if _voicing(spectra[:, self._mics[0], _VOICE_BINS]) > _VOICED:
            self._voiced_steps.append(self._step)
        elif self._step > self._doubted_step:
            return
        if self._voiced_steps[0] > self._step - _DOUBT_STEPS and (cause := self._evidence.cause()):
            self.cause, self._next_look_step = cause, 0
            self._probation.begin()


def _voicing(spectra: np.ndarray) -> float:
    """spectra: (frames, bins). How deeply the harmonics of some pitch ripple two frames in a row."""
    smoothing, combs = _voice_tables()
    sizes = np.abs(spectra)
    ripples = (sizes / (sizes @ smoothing + 1e-20) - 1) @ combs  # (frames, pitches)
    return float((ripples[1:] + ripples[:-1]).max()) / sizes.shape[1]


@functools.cache
def _voice_tables() -> tuple[np.ndarray, np.ndarray]:
    bins_hz = BIN_HZ * np.arange(_VOICE_BINS.start, _VOICE_BINS.stop, dtype=np.float32)[:, None]
    smoothing = np.exp(-0.5 * ((bins_hz - bins_hz.T) / 130) ** 2)
    return smoothing / smoothing.sum(axis=0), np.cos(2 * np.pi * bins_hz / np.geomspace(75, 350, 96, dtype=np.float32))
