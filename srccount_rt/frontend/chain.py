"""Takes each step of audio to its spectra, and says how far they can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.echo_mask import Echo, EchoMask
from srccount_rt.frontend.grid import BIN_HZ, BINS, MOST_STEP_FRAMES
from srccount_rt.frontend.health import Health, HealthMonitor
from srccount_rt.frontend.health.monitor import name_channels
from srccount_rt.frontend.intake import Step
from srccount_rt.frontend.resampler import highest_hz
from srccount_rt.frontend.stft import Stft
from srccount_rt.messages import Problem, State

BAD_SAMPLES = "bad_samples"

_DAMAGE_STEPS = 10  # damage is reported for so long, and ends the count when it has lasted so long
_LEVEL_STEPS = 10  # levels are measured once a second, as often as a status goes out
_NO_ECHO = Echo()


class Frames(NamedTuple):
    """One step of audio. The arrays are valid until the next step."""

    samples: np.ndarray  # float32 (STEP_SAMPLES, input channels)
    spectra: np.ndarray  # complex64 (6 or 7 frames, mics, BINS), corrected by the array's gains and delays
    usable: np.ndarray  # bool (mics,); the same object for as long as it doesn't change
    audible: np.ndarray | None  # float32 (frames, BINS): 0 for acoustic echo, and above the input's band. None is all 1
    heard: bool  # if not, the step is no evidence of a talker, and no proof of an empty room
    far_end: bool | None
    state: State
    problems: tuple[Problem, ...]
    channel_levels_db: tuple[float | None, ...]  # of every input channel, lately
    playback_channels: tuple[int, ...]


class Frontend:
    """The STFT, the health of each channel, and the mask for the loudspeaker's echo."""

    def __init__(self, array: Array, input_channels: int, rate_hz: int) -> None:
        self._stft = Stft(array.microphone_channels(input_channels), array.gains, array.delays_us)
        self._monitor = HealthMonitor(array, input_channels, rate_hz)
        self._health: Health | None = None
        self._usable = np.ones(array.microphones, bool)
        self._band = _band_mask(rate_hz)
        self._echo_mask = EchoMask(array.playback_channels) if array.playback_channels else None
        self._levels_db: tuple[float | None, ...] = ()
        self._steps = self._spoilt_until = self._damage_reported_until = self._damaged_steps = 0

    def step(self, step: Step) -> Frames:
        if self._steps % _LEVEL_STEPS == 0:
            self._levels_db = _levels_db(step.samples)
        self._steps += 1
        spectra = self._stft.step(step.samples)
        health = self._monitor.step(step, spectra)
        if health is not self._health:
            self._adopt(health)
        state: State = health.state
        problems = health.problems
        if step.damaged or self._steps < self._damage_reported_until:
            state, problems = self._follow_damage(step.damaged, health)
        echo = self._echo_mask.step(step.samples, spectra, self._usable) if self._echo_mask else _NO_ECHO
        spectra = spectra if echo.spectra is None else echo.spectra
        if echo.problem:
            state, problems = "degraded" if state == "ok" else state, (*problems, echo.problem)
        audible = echo.audible
        if self._band is not None:
            audible = self._band[: len(spectra)] if audible is None else self._band[: len(spectra)] * audible
        heard = self._monitor.heard and self._steps > self._spoilt_until
        return Frames(
            step.samples,
            spectra,
            self._usable,
            audible,
            heard,
            echo.far_end,
            state,
            problems,
            self._levels_db,
            health.playback_channels,
        )

    def note_splice(self) -> None:
        """The next samples don't follow on from the last, so the frames that span the join are no evidence."""
        self._spoilt_until = self._steps + 2

    def _adopt(self, health: Health) -> None:
        self._health = health
        self._stft.select(health.channels)
        if self._echo_mask:
            self._echo_mask.select(health.playback_channels)
        if health.countable and not np.array_equal(health.usable, self._usable):
            self._usable = health.usable

    def _follow_damage(self, damaged: tuple[int, ...], health: Health) -> tuple[State, tuple[Problem, ...]]:
        in_use = {channel for channel, usable in zip(health.channels, health.usable, strict=True) if usable}
        if channels := sorted(set(damaged) & set(health.channels)):
            detail = f"samples are NaN, infinite or far beyond the full scale of 1 on {name_channels(channels)}"
            self._damage, self._damage_reported_until = Problem(BAD_SAMPLES, detail), self._steps + _DAMAGE_STEPS
        if in_use.intersection(damaged):
            self._spoilt_until = self._steps + 1  # the first frames of the next step reach back into this one
            self._damaged_steps += 1
        else:
            self._damaged_steps = 0
        if self._steps >= self._damage_reported_until:
            return health.state, health.problems
        countable = health.countable and self._damaged_steps < _DAMAGE_STEPS
        return "degraded" if countable else "no_signal", (*health.problems, self._damage)


def _levels_db(samples: np.ndarray) -> tuple[float | None, ...]:
    """The RMS of each channel without its offset, relative to full scale. None for digital silence."""
    powers = np.ascontiguousarray((samples - samples[0]).T).var(axis=1).tolist()
    return tuple(round(10 * math.log10(power), 1) if power > 0 else None for power in powers)


def _band_mask(rate_hz: int) -> np.ndarray | None:
    """Audio of a low rate has faint mirror images above its band, which point the opposite way."""
    in_band = BIN_HZ * np.arange(BINS) <= highest_hz(rate_hz)
    return None if in_band.all() else np.tile(in_band, (MOST_STEP_FRAMES, 1)).astype(np.float32)
