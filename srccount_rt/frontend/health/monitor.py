"""Follows the health of the input from step to step."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.health.fit import FitWatch
from srccount_rt.frontend.health.latch import Latch
from srccount_rt.frontend.health.measures import Meter
from srccount_rt.frontend.health.repeats import RepeatFinder
from srccount_rt.frontend.health.shift import ShiftFinder
from srccount_rt.frontend.health.symptoms import DEAD, DUPLICATE, INVERTED, NOISY, Examiner, Symptom, has_wrapped
from srccount_rt.frontend.health.twins import TwinTrial
from srccount_rt.frontend.intake import Step
from srccount_rt.frontend.resampler import highest_hz
from srccount_rt.messages import Problem

MUTED, CLIPPING, WRAPPED = "muted", "clipping", "wrapped_samples"
SHIFTED, TOO_FEW = "shifted_channels", "too_few_microphones"
GEOMETRY, REPEATING = "geometry", "repeating_audio"

_WORDS = {DEAD: "hears nothing", NOISY: "carries noise", INVERTED: "is inverted"}
_MUTE_STEPS = 20  # shorter silences are gaps and pauses
_MICROPHONE_PROBATION_STEPS, _OVERLOAD_PROBATION_STEPS = 15, 50
_PLAYING_LEVEL, _PLAYING_RATIO = 1e-7, 10.0  # of a reference, and over its own noise
_PLAYING_STEPS = 12  # a loudspeaker may lag its reference by a second
_CLIPPED_SHARE = 0.005
_LOUD_PEAK, _FLOAT_PEAK = 0.9, 2.0  # past the second, samples are floats with no full scale to hit


@dataclass(frozen=True, eq=False)
class Health:
    """The monitor returns the same object for as long as nothing changes."""

    state: Literal["ok", "degraded", "no_signal"]
    problems: tuple[Problem, ...]
    faults: dict[int, str]  # a problem code for each faulty microphone
    usable: NDArray[np.bool_]  # (mics,)
    channels: tuple[int, ...]  # where the microphones are now; not where the array says, if the driver shifted them
    playback_channels: tuple[int, ...]

    @property
    def countable(self) -> bool:
        return self.state != "no_signal"


class HealthMonitor:
    """Call `step` with every step of audio.

    A fault takes a few steps to confirm. Until then, and in digital silence, `heard` is false: the step must add
    nothing to the count, and is no proof that the room is empty.
    """

    def __init__(self, array: Array, input_channels: int, rate_hz: int) -> None:
        self.heard, self.silent, self.playing = False, True, False  # of the last step
        self._array, self._positions_m = array, array.positions_m
        self._shifts = ShiftFinder(array.microphone_channels(input_channels), array.playback_channels, input_channels)
        self._meter = Meter(array.positions_m, input_channels)
        self._examiner = Examiner(self._meter, array.gains)
        self._step, self._silent_steps, self._last_spoilt_step = 0, _MUTE_STEPS, -1
        self._overloads = {code: Latch(_OVERLOAD_PROBATION_STEPS) for code in (CLIPPING, WRAPPED)}
        self._overloaded: dict[str, set[int]] = {}  # channels, by code
        self._fit, self._repeats, self._is_repeating = FitWatch(array, highest_hz(rate_hz)), RepeatFinder(), False
        self._playing_until_step, self._playback_floor = 0, _PLAYING_LEVEL
        self._start_afresh()
        self._reported, self.health = self._situation(), self._report()

    def step(self, step: Step, spectra: NDArray[np.complex64]) -> Health:
        """spectra: (frames, mics, BINS), of `Health.channels`."""
        self._step += 1
        samples = step.samples
        self._meter.measure(samples, spectra, self._channels)
        symptoms = self._examiner.symptoms()
        if self._examiner.all_agree:
            self._shifts.note_agreement()
        level = sum(self._meter.level.tolist())
        self.silent = silent = not level
        loud = max(self._meter.channel_peak.tolist()) > _LOUD_PEAK
        troubled = symptoms or silent or loud or self._silent_steps or self.health.problems
        if troubled:
            self._silent_steps = self._silent_steps + 1 if silent else 0
            self._follow_microphones(symptoms)
            self._follow_overloads(samples, step.clipped, symptoms)
            self._follow_shift()
        self.heard = not silent and self._step > self._last_spoilt_step
        self._is_repeating = self._repeats.step(step.raw, self._channels)
        self.playing = self._is_playing()
        is_evidence = self.heard and not self._is_repeating and not self.playing
        self._fit.step(samples, spectra, level if is_evidence else 0.0)
        if self._on_trial and self._trial and self._trial.is_over:
            self._listen()
        if (troubled or self._is_repeating or self._fit.cause) and (situation := self._situation()) != self._reported:
            self._reported, report = situation, self._report()
            same = report.problems == self.health.problems and np.array_equal(report.usable, self.health.usable)
            self.health = self.health if same else report
        return self.health

    def _start_afresh(self) -> None:
        self._channels = self._shifts.channels()
        self._latches = [Latch(_MICROPHONE_PROBATION_STEPS) for _ in self._channels]
        self._faults: dict[int, tuple[Symptom, float]] = {}  # by microphone, with its level at the time
        self._note_faults()

    def _note_faults(self) -> None:
        """Nothing in a copy tells it from its original, so both go. If that ends the count, the geometry may tell."""
        self._certain = np.ones(len(self._channels), bool)
        twins = [(symptom.twin, mic) for mic, (symptom, _) in self._faults.items() if symptom.code == DUPLICATE]
        self._certain[[*self._faults, *(earlier for earlier, _ in twins)]] = False
        self._trial: TwinTrial | None = None
        self._on_trial = False
        others = np.flatnonzero(self._certain).tolist()
        if len(twins) == 1 and len(others) >= 2 and twins[0][0] not in self._faults and not self._can_count():
            self._trial = TwinTrial(self._array, others, twins[0])
            self._on_trial = True
            self._fit.select(self._trial.mics, self._channels[self._trial.mics].tolist(), self._trial)
        else:
            self._listen()

    def _listen(self) -> None:
        self._on_trial = False
        mics = np.flatnonzero(self._usable()).tolist() if self._can_count() else []
        self._fit.select(mics, self._channels[mics].tolist())

    def _is_playing(self) -> bool:
        """A loudspeaker may be overhead, or inside the array's own case, so its sound says nothing of the fit."""
        if playback := self.health.playback_channels:
            levels = self._meter.channel_level.tolist()
            level = max(levels[channel] for channel in playback)
            self._playback_floor = min(1.05 * self._playback_floor, max(level, _PLAYING_LEVEL / _PLAYING_RATIO))
            if level > _PLAYING_RATIO * self._playback_floor:
                self._playing_until_step = self._step + _PLAYING_STEPS
        return self._step <= self._playing_until_step

    def _spoil(self) -> None:
        self._last_spoilt_step = self._step + 1  # the first frames of the next step reach back into this one

    def _follow_microphones(self, symptoms: dict[int, Symptom]) -> None:
        for mic, (symptom, level) in list(self._faults.items()):
            if mic not in symptoms and self._examiner.looks_cured(mic, symptom, level):
                self._latches[mic].note_good(self._step)
                if not self._latches[mic].raised:
                    del self._faults[mic]
                    self._note_faults()
        for mic, symptom in symptoms.items():
            self._latches[mic].note_bad(self._step)
            if not self._latches[mic].raised:
                self._spoil()
            elif mic not in self._faults:
                self._faults[mic] = symptom, self._meter.level[mic]
                self._note_faults()

    def _follow_overloads(
        self, samples: NDArray[np.float32], clipped: NDArray[np.float32], symptoms: dict[int, Symptom]
    ) -> None:
        found: dict[str, set[int]] = {CLIPPING: set(), WRAPPED: set()}
        for mic, channel in enumerate(self._channels.tolist()):
            excused = mic in symptoms or mic in self._faults
            if excused or not _LOUD_PEAK < self._meter.channel_peak[channel] < _FLOAT_PEAK:
                continue
            if has_wrapped(samples[:, channel], clipped[channel]):
                found[WRAPPED].add(channel)
                self._spoil()
            elif clipped[channel] >= _CLIPPED_SHARE:
                found[CLIPPING].add(channel)
        for code, latch in self._overloads.items():
            (latch.note_bad if found[code] else latch.note_good)(self._step)
            if latch.raised:
                self._overloaded.setdefault(code, set()).update(found[code])
            else:
                self._overloaded.pop(code, None)

    def _follow_shift(self) -> None:
        faulty = self._channels if self.silent else self._channels[~self._usable()]
        if self._shifts.step(self._meter.channel_level.tolist(), set(faulty.tolist())):
            self._start_afresh()
            self._spoil()
            self._silent_steps = 0

    def _situation(self) -> tuple[object, ...]:
        """Everything that a report depends on. Comparing it is far cheaper than writing the report."""
        overloaded = {code: len(channels) for code, channels in self._overloaded.items()}
        twins = self._trial and (self._trial.original, self._trial.is_over)
        whole = self._silent_steps >= _MUTE_STEPS, self._is_repeating, self._fit.cause
        return whole, dict(self._faults), twins, overloaded, self._shifts.shift, self._shifts.lost

    def _report(self) -> Health:
        usable, faults = self._usable(), list[Problem]()
        if self._silent_steps >= _MUTE_STEPS:
            fatal = [Problem(MUTED, f"only digital silence on {name_channels(self._channels)}")]
        elif self._is_repeating:
            fatal = [Problem(REPEATING, "the input delivers the same samples again and again")]
        else:
            faults, fatal = self._problems(), self._fatal_problems(usable)
        return Health(
            "no_signal" if fatal else "degraded" if faults else "ok",
            (*faults, *fatal),
            {mic: symptom.code for mic, (symptom, _) in self._faults.items()},
            usable,
            tuple(self._channels.tolist()),
            self._shifts.playback_channels(),
        )

    def _usable(self) -> NDArray[np.bool_]:
        usable = self._certain.copy()
        if self._trial and self._trial.original is not None:
            usable[self._trial.original] = True
        return usable

    def _can_count(self) -> bool:
        return can_tell_azimuths(self._positions_m, self._usable())

    def _problems(self) -> list[Problem]:
        problems = [self._describe(mic, symptom) for mic, (symptom, _) in sorted(self._faults.items())]
        if self._shifts.shift:
            where = f"the microphones arrive on {name_channels(self._channels)}"
            problems.append(Problem(SHIFTED, f"the driver has shifted the channels by {self._shifts.shift}: {where}"))
        if CLIPPING in self._overloaded:
            problems.append(Problem(CLIPPING, f"too loud on {name_channels(sorted(self._overloaded[CLIPPING]))}"))
        return problems

    def _fatal_problems(self, usable: NDArray[np.bool_]) -> list[Problem]:
        problems = []
        if WRAPPED in self._overloaded:
            where = name_channels(sorted(self._overloaded[WRAPPED]))
            problems.append(Problem(WRAPPED, f"loud samples overflow and change sign on {where}"))
        if self._shifts.lost:
            where = name_channels(self._channels)
            problems.append(Problem(SHIFTED, f"the microphones seem to arrive on other channels than {where}"))
        elif not can_tell_azimuths(self._positions_m, usable):
            lost = name_channels(self._channels[~usable])
            problems.append(Problem(TOO_FEW, f"without {lost}, the other microphones can't tell directions"))
        elif self._fit.cause:
            problems.append(Problem(GEOMETRY, self._fit.cause))
        return problems

    def _describe(self, mic: int, symptom: Symptom) -> Problem:
        if symptom.code != DUPLICATE:
            return Problem(symptom.code, f"channel {self._channels[mic]} {_WORDS[symptom.code]}")
        earlier, later = self._channels[[symptom.twin, mic]].tolist()
        if not (self._trial and self._trial.is_over):
            return Problem(DUPLICATE, f"channels {earlier} and {later} carry the same signal")
        copy, original = (earlier, later) if self._trial.original == mic else (later, earlier)
        return Problem(DUPLICATE, f"channel {copy} is a copy of channel {original}")


def can_tell_azimuths(positions_m: NDArray[np.float64], usable: NDArray[np.bool_]) -> bool:
    """Whether three or more microphones remain, and haven't shrunk to a line unless the array is one."""
    if usable.all() or usable.sum() < 3:
        return bool(usable.all())
    whole, rest = (np.linalg.svd(xy - xy.mean(axis=0))[1] for xy in (positions_m[:, :2], positions_m[usable, :2]))
    return bool(rest[1] / rest[0] >= 0.25 * whole[1] / whole[0] - 0.01)


def name_channels(channels: Iterable[int]) -> str:
    numbers = [str(channel) for channel in channels]
    return f"channel{'s' if len(numbers) > 1 else ''} {', '.join(numbers)}"
