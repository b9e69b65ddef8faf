"""Listens to a recording with the service's own health monitor, for `check` and `calibrate`."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from srccount_rt.arrays.geometry import Array
from srccount_rt.capture.recording import Recording
from srccount_rt.commissioning.arrivals import Arrivals, measure_arrivals
from srccount_rt.frontend.grid import STEP_S
from srccount_rt.frontend.health import HealthMonitor
from srccount_rt.frontend.health.monitor import MUTED
from srccount_rt.frontend.health.onsets import OnsetMeter
from srccount_rt.frontend.health.symptoms import INVERTED
from srccount_rt.frontend.health.wavefront import width_m
from srccount_rt.frontend.intake import Intake
from srccount_rt.frontend.resampler import highest_hz
from srccount_rt.frontend.stft import Stft
from srccount_rt.messages import Problem

_KEPT_ONSETS = 300  # plenty for measuring delays, however long the file


@dataclass(frozen=True)
class Survey:
    """What a recording shows. Values "by channel" are for every input channel."""

    name: str
    array: Array
    rate_hz: int
    duration_s: float
    heard: bool  # the microphones gave more than digital silence
    channels: tuple[int, ...]  # where the microphones turned out to be
    playback_channels: tuple[int, ...]
    problems: dict[Problem, float]  # each that the monitor raised, and the second when it did
    damaged: set[int]  # channels with NaN or infinite samples
    loudest: np.ndarray  # by channel: the RMS of the loudest step, without its offset
    quietest: np.ndarray
    peak: np.ndarray
    peak_share: np.ndarray  # by channel: the share of samples that lie exactly at the peak
    sound: np.ndarray  # the microphones that were never dead, noisy or copies
    arrivals: Arrivals | None  # at the sound microphones, if there are two or more


def survey_file(path: str | Path, array: Array, raw: str | None = None) -> Survey:
    with Recording(path, raw=raw) as recording:
        recording.check_fits(array)
        blocks = recording.blocks(recording.rate_hz)
        return _survey(recording.name, array, blocks, recording.rate_hz, recording.channels)


def survey_device(device: str | int | None, array: Array | None, seconds: float) -> Survey:
    """Without an array, the device is taken for the one that it is recognised to be."""
    from srccount_rt.device import record  # loads PortAudio, which files don't need

    take = record(device, array, seconds)
    return _survey(take.name, take.array, [take.samples], take.rate_hz, take.samples.shape[1])


def _survey(name: str, array: Array, blocks: Iterable[np.ndarray], rate_hz: int, channels: int) -> Survey:
    """blocks: float32 (frames, channels)."""
    monitor, levels = HealthMonitor(array, channels, rate_hz), _Levels(channels)
    stft = Stft(array.microphone_channels(channels), array.gains, array.delays_us)
    problems: dict[Problem, float] = {}
    unsound: set[int] = set()
    damaged: set[int] = set()
    health, heard, steps = monitor.health, False, 0
    gains, delays_us = np.array(array.gains), np.array(array.delays_us)
    meter_for = partial(OnsetMeter, width_m(array.positions_m), highest_hz(rate_hz))
    excerpts = _Excerpts(meter_for(gains[:1], delays_us[:1]))
    for steps, step in enumerate(chain.from_iterable(map(Intake(rate_hz, channels).steps, levels.passing(blocks))), 1):
        health = monitor.step(step, stft.step(step.samples))
        stft.select(health.channels)
        heard = heard or not monitor.silent
        for problem in health.problems:
            if heard or problem.code != MUTED:  # files often begin with a moment of zeros
                problems.setdefault(problem, steps * STEP_S)
        unsound.update(mic for mic in np.flatnonzero(~health.usable).tolist() if health.faults.get(mic) != INVERTED)
        damaged.update(step.damaged)
        levels.note(step.samples)
        is_evidence = not monitor.silent and not monitor.playing
        excerpts.note(steps, step.samples, health.channels[health.usable.argmax()] if is_evidence else None)
    sound = np.array([mic for mic in range(array.microphones) if mic not in unsound], int)
    arrivals = None
    if len(sound) >= 2:
        meter = meter_for(gains[sound], delays_us[sound])
        arrivals = measure_arrivals(meter, excerpts.of(np.array(health.channels)[sound]), len(sound))
    return Survey(
        name,
        array,
        rate_hz,
        steps * STEP_S,
        heard,
        health.channels,
        health.playback_channels,
        {problem: time_s for problem, time_s in problems.items() if problem.code != INVERTED},  # arrivals tell better
        damaged,
        levels.loudest,
        np.minimum(levels.quietest, levels.loudest),
        levels.peak,
        levels.frames_at_peak / max(levels.frames, 1),
        sound,
        arrivals,
    )


class _Levels:
    def __init__(self, channels: int) -> None:
        self.loudest, self.peak, self.frames_at_peak = np.zeros((3, channels))
        self.quietest = np.full(channels, np.inf)
        self.frames = 0

    def passing(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Peaks are taken before resampling, which would ripple a flat top."""
        for block in blocks:
            sizes = np.nan_to_num(np.abs(block), posinf=0)
            peak = np.maximum(self.peak, sizes.max(axis=0))
            self.frames_at_peak = self.frames_at_peak * (peak == self.peak) + (sizes == peak).sum(axis=0)
            self.peak, self.frames = peak, self.frames + len(block)
            yield block

    def note(self, samples: np.ndarray) -> None:
        rms = samples.std(axis=0, dtype=np.float64)
        self.loudest, self.quietest = np.maximum(self.loudest, rms), np.minimum(self.quietest, rms)


class _Excerpts:
    """Keeps the steps with the strongest onsets, each with the samples that led up to it."""

    def __init__(self, meter: OnsetMeter) -> None:
        self._meter = meter  # for one microphone
        self._lead: np.ndarray | None = None
        self._strongest: list[tuple[float, int, np.ndarray]] = []  # a heap

    def note(self, step: int, samples: np.ndarray, channel: int | None) -> None:
        """`channel` is that of a sound microphone, or None if the step is no evidence."""
        if channel is not None and self._lead is not None:
            signals = np.concatenate([self._lead, samples]).T
            if onset := self._meter.find(signals[[channel]]):
                keep = heapq.heappush if len(self._strongest) < _KEPT_ONSETS else heapq.heappushpop
                keep(self._strongest, (onset.strength, step, signals))
        self._lead = samples[-self._meter.lead_samples :].copy()

    def of(self, channels: np.ndarray) -> list[np.ndarray]:
        return [signals[channels] for _, _, signals in self._strongest]
