"""Turns the steps of a pipeline into a stream of audio for each talker that it counts."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.grid import BIN_HZ, HOP_SAMPLES, RATE_HZ, STEP_S, STEP_SAMPLES
from srccount_rt.pipeline import Pipeline, StepResult
from srccount_rt.separate.hermitian import F
from srccount_rt.separate.mixture import BINS, Component, Sound, classify, sound_of
from srccount_rt.separate.synthesis import DELAY_SAMPLES, Synthesis

MOST_MICROPHONES = 8  # the work grows with their square, and more add little
REFIT_STEPS = 4
LEAST_MASK = 0.1
MOST_EARLY_STEPS = 15  # so long before they are counted, a talker's first word may have begun
HOLD_STEPS = 3  # a stream stays open for so long after its talker was last heard
SPEAKING_CHANCE = 0.3
SPEAKING_SHARE = 0.4  # of a frame's amplitude. It shows an onset before the tracker does
NEWCOMER_KEEPS = 0.3  # of what the background has learnt, since that was partly the newcomer's voice
_SPEECH_BAND = (BIN_HZ * np.arange(BINS) > 300).astype(F)  # lower down, a small array can't tell talkers apart


class Voice(NamedTuple):
    """The next piece of one talker's audio."""

    id: int
    stream_time: float  # of the first sample
    samples: np.ndarray  # float32 at 16 kHz, about 0.1 s; the caller's to keep

    def pcm(self) -> bytes:
        """As little-endian 16-bit integers."""
        return np.rint(self.samples * F(2**15)).clip(-(2**15), 2**15 - 1).astype("<i2").tobytes()


class _Step(NamedTuple):
    start: int  # the place in the stream of the first sample that its frames finish
    sound: Sound


class _Talker:
    def __init__(self, component: Component) -> None:
        self.component, self.synthesis = component, Synthesis()
        self.weights = np.empty(0)
        self.open_steps = 0  # how much longer the stream stays open
        self.refit_in_steps = 0
        self.is_sent = False


class Splitter:
    """Call `step` with every result of one `Stages`. Talkers in ignored zones are modelled, only to be left out."""

    def __init__(self, array: Array) -> None:
        self._positions_m = array.mounted_m
        self._usable: np.ndarray | None = None
        self._talkers: dict[int, _Talker] = {}
        self._recent: deque[_Step] = deque(maxlen=MOST_EARLY_STEPS)
        self._sent_until: dict[int, int] = {}  # of talkers who left lately
        self._end = self._unframed = self._steps = 0

    def step(self, result: StepResult) -> list[Voice]:
        frames = result.frames
        if frames.usable is not self._usable:
            self._use_microphones(frames.usable)
        step = _Step(self._advance(result), sound_of(frames.spectra, self._microphones, frames.audible))
        tracks = {track.id: track for track in result.tracking.tracks if track.id is not None}
        wanted = {source.id for source in result.counted.sources or ()}
        voices = self._fade_out(step, tracks.keys() & wanted)
        newcomers = [number for number in tracks if number not in self._talkers]
        self._talkers = {n: self._talkers.get(n) or _Talker(Component(self._chosen_m)) for n in tracks}
        for number, track in tracks.items():
            self._talkers[number].component.point(track.direction)
        if newcomers:
            self._background.refit(keep=NEWCOMER_KEEPS)
            voices += [voice for number in newcomers if number in wanted for voice in self._first_words(number)]
        if tracks:
            voices += self._separate(step, [track.speaking for track in tracks.values()], wanted)
        self._recent.append(step)
        return voices

    def _use_microphones(self, usable: np.ndarray) -> None:
        self._usable, self._microphones = usable, _spread_out(self._positions_m, np.flatnonzero(usable))
        self._chosen_m = self._positions_m[self._microphones]
        self._background = Component(self._chosen_m)
        self._recent.clear()
        for talker in self._talkers.values():
            talker.component, talker.refit_in_steps = Component(self._chosen_m), 0

    def _advance(self, result: StepResult) -> int:
        """Where the samples that this step finishes begin."""
        self._end += STEP_SAMPLES
        if abs((end := round(result.counted.stream_time * RATE_HZ)) - self._end) > 2:  # more than rounding: a loss
            self._end = end
        framed = len(result.frames.spectra) * HOP_SAMPLES
        self._unframed = max(0, self._unframed + STEP_SAMPLES - framed)
        return self._end - self._unframed - DELAY_SAMPLES - framed

    def _fade_out(self, step: _Step, staying: set[int]) -> list[Voice]:
        """End the streams of all others."""
        oldest = self._recent[0].start if self._recent else 0
        self._sent_until = {number: end for number, end in self._sent_until.items() if end > oldest}
        voices = []
        for number, talker in self._talkers.items():
            if talker.is_sent and number not in staying:
                talker.is_sent = False
                voices.append(_voice(number, step.start, talker.synthesis.silence(1)))
            if number not in staying:
                self._sent_until[number] = step.start + HOP_SAMPLES
        return voices

    def _components(self) -> list[Component]:
        return [self._background, *(talker.component for talker in self._talkers.values())]

    def _first_words(self, number: int) -> list[Voice]:
        """What a newcomer said before they were counted."""
        talker, components = self._talkers[number], self._components()
        index = components.index(talker.component)
        found: list[tuple[_Step, np.ndarray]] = []
        steps_with_speech = 0
        for step in reversed(self._recent):
            if step.start < self._sent_until.get(number, -RATE_HZ) or len(found) > steps_with_speech + HOLD_STEPS:
                break
            posteriors, misfits = classify(step.sound, components)
            found.append((step, posteriors[index]))
            evidence = _without_echo(step.sound, posteriors)
            if _shares(step.sound, evidence)[index] > SPEAKING_SHARE:
                steps_with_speech = len(found)
                for component, posterior, misfit in zip(components, evidence, misfits, strict=True):
                    if component in (talker.component, self._background):
                        component.learn(step.sound, posterior, misfit)
        if found := found[: steps_with_speech + 1]:  # a word may start too softly to be told
            self._refit(talker)
            talker.refit_in_steps = 0
        return [self._say(number, step, posterior) for step, posterior in reversed(found)]

    def _separate(self, step: _Step, speaking: list[float], wanted: set[int]) -> list[Voice]:
        posteriors, misfits = classify(step.sound, self._components())
        evidence = _without_echo(step.sound, posteriors)
        shares = _shares(step.sound, evidence)
        self._background.learn(step.sound, evidence[0], misfits[0])
        self._steps += 1
        if self._steps % REFIT_STEPS == 0:
            self._background.refit()
        for index, talker in enumerate(self._talkers.values(), 1):
            is_heard = speaking[index - 1] > SPEAKING_CHANCE or shares[index] > SPEAKING_SHARE
            talker.open_steps = HOLD_STEPS if is_heard else max(0, talker.open_steps - 1)
            if talker.open_steps:  # or the model of someone silent would drift to whatever else is heard
                talker.component.learn(step.sound, evidence[index], misfits[index])
        voices = []
        for index, (number, talker) in enumerate(self._talkers.items(), 1):
            if talker.open_steps and talker.refit_in_steps <= 0:
                self._refit(talker)
            talker.refit_in_steps -= 1
            if number in wanted:
                voices.append(self._say(number, step, posteriors[index] if talker.open_steps else None))
        return voices

    def _refit(self, talker: _Talker) -> None:
        talker.component.refit()
        talker.weights = talker.component.beamformer([c for c in self._components() if c is not talker.component])
        talker.refit_in_steps = REFIT_STEPS

    def _say(self, number: int, step: _Step, posterior: np.ndarray | None) -> Voice:
        talker, sound = self._talkers[number], step.sound
        talker.is_sent = True
        if posterior is None:
            return _voice(number, step.start, talker.synthesis.silence(len(sound.spectra)))
        mask = np.maximum(np.sqrt(posterior), F(LEAST_MASK))
        return _voice(number, step.start, talker.synthesis.sound(sound.spectra, talker.weights, mask))


class Separator:
    """Calls `deliver` with each `Voice` of a pipeline, from within its `push`."""

    def __init__(self, pipeline: Pipeline, deliver: Callable[[Voice], object]) -> None:
        self._pipeline, self._deliver, self._splitter = pipeline, deliver, Splitter(pipeline.array)
        self._samples: np.ndarray | None = None
        self._end_s = np.inf
        pipeline.attach(self._step)

    def finish(self) -> None:
        """Deliver the last moment of the audio. It feeds the pipeline silence, so call it last of all."""
        if self._samples is not None:
            self._end_s, offsets = self._pipeline.stream_time, self._samples.mean(axis=0)
            self._pipeline.push(np.tile(offsets, (round(2 * STEP_S * self._pipeline.rate_hz), 1)))

    def _step(self, result: StepResult) -> None:
        self._samples = result.frames.samples
        for voice in self._splitter.step(result):
            if (kept := round(min(self._end_s - voice.stream_time, 1) * RATE_HZ)) > 0:
                self._deliver(voice._replace(samples=voice.samples[:kept]))


def warm_up() -> None:
    """Compile or load the loops, which serve every array."""
    sound, component = sound_of(np.ones((2, 2, BINS), np.complex64), np.arange(2), None), Component(np.eye(2, 3))
    component.point((1.0, 0.0, 0.0))
    (posterior,), (misfit,) = classify(sound, [component])
    component.learn(sound, posterior, misfit)
    Synthesis().sound(sound.spectra, component.beamformer([component]), posterior)


def _voice(number: int, start: int, samples: np.ndarray) -> Voice:
    return Voice(number, max(start, 0) / RATE_HZ, samples[max(-start, 0) :])


def _without_echo(sound: Sound, posteriors: np.ndarray) -> np.ndarray:
    """Only the background learns from the loudspeaker's bins, so every beamformer comes to leave it out."""
    if sound.audible is None:
        return posteriors
    evidence = posteriors * sound.audible
    evidence[0] = posteriors[0]
    return evidence


def _shares(sound: Sound, posteriors: np.ndarray) -> list[float]:
    """Each component's share of the amplitude, in the frame where that is greatest."""
    amplitude = sound.amplitude * _SPEECH_BAND
    return (np.vecdot(posteriors, amplitude) / amplitude.sum(axis=1)).max(axis=1).tolist()


def _spread_out(positions_m: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Up to MOST_MICROPHONES of the usable ones, each as far as can be from those before it."""
    distances_m = np.linalg.norm(positions_m[usable, None] - positions_m[usable], axis=2)
    chosen = [0]
    while len(chosen) < min(len(usable), MOST_MICROPHONES):
        chosen.append(int(distances_m[chosen].min(axis=0).argmax()))
    return np.sort(usable[chosen])
