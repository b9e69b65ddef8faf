"""Joins the parts, and says when the reference can't be used."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srccount_rt.frontend.echo_mask.bands import F, band_powers
from srccount_rt.frontend.echo_mask.canceller import Canceller, within_reach
from srccount_rt.frontend.echo_mask.drift import Drift
from srccount_rt.frontend.echo_mask.lag import NO_LAG, LagFinder
from srccount_rt.frontend.echo_mask.leak import LeakFinder
from srccount_rt.frontend.echo_mask.reference import MIX, Reference
from srccount_rt.frontend.echo_mask.residual import ResidualEcho
from srccount_rt.frontend.grid import BANDS
from srccount_rt.messages import Problem

BAD_PLAYBACK_REFERENCE = "bad_playback_reference"

_LEAK = Problem(
    BAD_PLAYBACK_REFERENCE,
    "the playback reference carries the microphones' own sound. Switch off monitoring, or look for crosstalk",
)
_UNHEARD = Problem(
    BAD_PLAYBACK_REFERENCE,
    "the microphones don't hear what the playback reference plays. The loudspeaker is muted, "
    "or the reference is another output's, comes after the sound, or leads it by over a second",
)
_ARRIVAL_STEPS = 13  # within which a sound should be heard. Until then, a hint of its echo is enough to mask it
_PAUSE_STEPS = 5  # longer than a gap between words
_UNHEARD_STEPS = 45  # of playback, until that is a problem
_OVER_STEPS = 100  # after so long a pause, the playback is over
_CAUTION_DB, _OPENING_CAUTION_DB = 4, 40  # on an echo that is still to be learnt
_PLAYED, _HEARD = range(2)


class Echo(NamedTuple):
    """What the loudspeaker means for one step."""

    audible: np.ndarray | None = None  # float32 (frames, BINS), 0 for its bins; None while it isn't heard
    far_end: bool | None = None  # whether it plays speech
    problem: Problem | None = None  # why the reference can't be used
    spectra: np.ndarray | None = None  # the microphones' spectra with less of its echo; None if they stay as they are


_SILENCE = Echo(far_end=False)


class EchoMask:
    """Call `step` with every step of audio."""

    def __init__(self, channels: Sequence[int]) -> None:
        self._reference, self._lags, self._leak = Reference(channels), LagFinder(), LeakFinder()
        self._canceller, self._residual, self._drift = Canceller(0), ResidualEcho(), Drift()
        self._floors = np.full((2, BANDS), 1e-6, F)
        self._floors[_HEARD] = 1e6
        self._usable, self._microphones = np.zeros(0, bool), np.zeros(0, np.int64)
        self._is_awake = self._was_louder = False
        self._steps_since_loud = _OVER_STEPS
        self._unheard_steps = self._unheard_loud_steps = 0  # with the wait for each sound's echo, and without
        self._trial_began = 0  # the count of unheard steps when the echo was last given a fresh chance

    def select(self, channels: Sequence[int]) -> None:
        """Read the reference from other input channels from now on."""
        self._reference.select(channels)

    def step(self, samples: np.ndarray, spectra: np.ndarray, usable: np.ndarray) -> Echo:
        """samples: (STEP_SAMPLES, input channels). spectra: (frames, mics, BINS). usable: bool (mics,)."""
        reference, lags = self._reference, self._lags
        begins, self._is_awake = not self._is_awake, reference.wakes(samples) or self._leak.gain > 0
        self._steps_since_loud += 1
        self._drift.advance()
        if self._steps_since_loud == _OVER_STEPS:
            self._unheard_steps = self._unheard_loud_steps = self._trial_began = 0
            self._leak.start_afresh()
        if not self._is_awake:
            reference.rest()
            return _SILENCE if self._unheard_steps < _UNHEARD_STEPS else Echo(problem=_UNHEARD)
        if usable is not self._usable:
            self._usable, self._microphones = usable, np.flatnonzero(usable)
        was_quiet = self._steps_since_loud > _PAUSE_STEPS
        heard = self._listen(spectra, begins)
        begins = begins or (was_quiet and self._steps_since_loud == 0)
        if begins and self._is_untried:
            self._trial_began = self._unheard_steps
        is_new = lags.choose(eager=self._unheard_steps - self._trial_began < _ARRIVAL_STEPS, begins=begins)
        problem = self._find_problem()
        far_end = None if problem and not lags.is_sure else lags.is_sure and reference.spoke(lags.lag)
        if not lags.has_lag:
            return Echo(None, far_end, problem)
        cleaned, audible = self._remove(spectra, heard, is_new)
        return Echo(audible, far_end, problem, cleaned)

    @property
    def _is_untried(self) -> bool:
        """Whether too little was played to say that it has no echo. A word may well be too short to find the lag."""
        return self._unheard_loud_steps < _ARRIVAL_STEPS and self._unheard_steps < _UNHEARD_STEPS

    def _listen(self, spectra: np.ndarray, begins: bool) -> np.ndarray:
        """Take in the step, as silence if the reference is only a leak. Returns the power heard (frames, BANDS)."""
        reference, leak, floors = self._reference, self._leak, self._floors
        played, heard = powers = np.empty((2, len(spectra), BANDS), F)
        played_spectra = reference.analyse(floors[_PLAYED], played)
        band_powers(spectra, self._microphones, floors[_HEARD], heard)
        if begins:
            leak.look_soon()
        if leak.gain and leak.explains(float((played - 4 * floors[_PLAYED]).mean()), float(heard.mean())):
            leak.look(played_spectra[:, MIX], spectra, self._microphones, float(heard.mean()))
            played[:] = played_spectra[:] = 0
        elif reference.is_loud:
            self._steps_since_loud = 0
        self._lags.listen(powers, floors)
        if not leak.gain and self._lags.matches_at_once:
            leak.look(played_spectra[:, MIX], spectra, self._microphones, float(heard.mean()))
            if leak.gain:
                self._lags.forget(NO_LAG + 1)
        reference.keep(played_spectra, floors[_PLAYED], played)
        return heard

    def _find_problem(self) -> Problem | None:
        if self._lags.is_heard:
            self._unheard_steps = self._unheard_loud_steps = self._trial_began = 0
        elif self._steps_since_loud < _ARRIVAL_STEPS:
            self._unheard_steps += 1
            self._unheard_loud_steps += self._steps_since_loud == 0
            if self._unheard_steps == _UNHEARD_STEPS:
                self._lags.forget()
        return _LEAK if self._leak.gain else _UNHEARD if self._unheard_steps >= _UNHEARD_STEPS else None

    def _remove(self, spectra: np.ndarray, heard: np.ndarray, is_new: bool) -> tuple[np.ndarray, np.ndarray]:
        """The cleaned spectra and their mask. If the echo has changed, the step is done again with that in mind."""
        residual, floor, lag = self._residual, self._floors[_HEARD], self._lags.lag
        is_dominant = self._lags.is_dominant
        residual.follow(self._reference, len(spectra), lag)
        if not is_new:
            cleaned, measures = self._cancel(spectra)
            factor, is_louder = residual.predict(heard, floor, measures)
            is_louder = is_louder and is_dominant  # or it is someone talking
            is_new, self._was_louder = is_louder and self._was_louder, is_louder
            if factor == 1 and not is_new:
                self._drift.learn(spectra, cleaned, self._microphones)
                return cleaned, residual.mask(spectra, cleaned, heard, floor, measures, is_dominant)
            self._canceller.scale(factor)
            residual.allow_for(factor, len(spectra))
        if is_new:
            self._canceller = Canceller(spectra.shape[1])
            residual.start_afresh(heard, _OPENING_CAUTION_DB if self._lags.is_opening else _CAUTION_DB)
        cleaned, measures = self._cancel(spectra)
        residual.predict(heard, floor, measures)
        return cleaned, residual.mask(spectra, cleaned, heard, floor, measures, is_dominant)

    def _cancel(self, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        played = self._drift.delayed(within_reach(self._reference, len(spectra), self._lags.lag))
        return self._canceller.step(spectra, self._microphones, played, self._residual.uncertainty)
