"""The paper's experiment (section 6): one run of 300 sweeps from nothing, on five seconds of audio."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.errors import InputError
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.frontend.intake import Intake, as_float32, checked_rate
from srccount_rt.frontend.stft import Stft
from srccount_rt.messages import Source
from srccount_rt.paper.counter import COLD_GAMMAS, COLD_PRUNING, describe, fit
from srccount_rt.paper.observations import BinDirections, BinWindow, Observations
from srccount_rt.paper.sampler import NEW
from srccount_rt.paper.seats import Seats
from srccount_rt.track.room_frame import in_room


def count_cold(
    samples: np.ndarray, array: Array | str | Path = "triangle", *, rate_hz: int = RATE_HZ, seed: int = 0
) -> tuple[Source, ...]:
    """The talkers in the last five seconds of (frames, channels). Unlike a `Pipeline`, it trusts every channel."""
    array = load_array(array)
    observations = observe(spectra_by_step(samples, array, rate_hz), array)
    labels = np.full(len(observations.angles), NEW, np.int64)
    components = fit(observations, labels, COLD_GAMMAS, np.random.default_rng(seed))
    sources = describe(observations, labels, components, COLD_PRUNING, Seats())
    return in_room(sources, array)


def spectra_by_step(samples: np.ndarray, array: Array, rate_hz: int = RATE_HZ) -> Iterator[np.ndarray]:
    """The (frames, mics, BINS) of each whole step."""
    samples = as_float32(samples)
    stft = Stft(array.microphone_channels(samples.shape[1]), array.gains, array.delays_us)
    for step in Intake(checked_rate(rate_hz), samples.shape[1]).steps(samples):
        if step.damaged:
            raise InputError(
                "the samples are NaN, infinite or far beyond 1. Give floats from -1 to 1, or PCM integers."
            )
        yield stft.step(step.samples)


def observe(steps: Iterable[np.ndarray], array: Array) -> Observations:
    window, directions = BinWindow(), BinDirections(array, np.ones(array.microphones, bool))
    for spectra in steps:
        window.append(spectra, directions)
    return window.observations()
