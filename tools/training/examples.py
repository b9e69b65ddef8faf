"""Scenes as the models see them, through the service's own code, stored compactly in shards."""

import itertools
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from srccount_rt._util.feature_table import LIMIT
from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.grid import STEP_SAMPLES
from srccount_rt.frontend.stft import Stft
from srccount_rt.localize.localizer import Evidence, Localizer
from srccount_rt.localize.patches import PatchExtractor
from srccount_rt.localize.weights import Weights

from .plans import Plan
from .scenes import Library, Take, render
from .sounds import Signal

SHARD_SCENES = 50
FEATURE_STEP = LIMIT / 127

Planner = Callable[[Generator], Plan]


class Example(NamedTuple):
    features: NDArray[np.int8]  # (patch, feature), in units of FEATURE_STEP
    points: NDArray[np.float16]  # (patch, 2): the x and y of each one's direction
    counts: NDArray[np.int64]  # (step,): patches in each
    directions: Signal  # (step, talker, 3)
    voiced: Signal  # (step, talker)


class Heard(NamedTuple):
    """A scene as the tracker gets it from a trained network."""

    array: Array
    outputs: NDArray[np.float16]  # (step, cell, output)
    votes: Signal  # (vote, column)
    counts: NDArray[np.int64]  # (step,): votes in each
    directions: Signal  # (step, talker, 3)
    voiced: Signal  # (step, talker)

    def steps(self) -> Iterator[Evidence]:
        votes = np.split(self.votes, np.cumsum(self.counts[:-1]))
        return map(Evidence, self.outputs.astype(np.float32), votes, itertools.repeat(1.0))


def _spectra_of(take: Take) -> Iterator[np.ndarray]:
    microphones = take.array.microphones
    return map(Stft(range(microphones)).step, take.audio.reshape(-1, STEP_SAMPLES, microphones))


def example_of(take: Take) -> Example:
    extractor = PatchExtractor(take.array, np.ones(take.array.microphones, bool))
    steps = [extractor.extract(spectra) for spectra in _spectra_of(take)]
    return Example(
        np.rint(np.concatenate([patches.features for patches in steps]) / FEATURE_STEP).astype(np.int8),
        np.concatenate([patches.direction[:, :2] for patches in steps]).clip(-100, 100).astype(np.float16),
        np.array([len(patches.features) for patches in steps]),
        take.directions,
        take.voiced,
    )


def heard_of(networks: dict[str, Weights], take: Take) -> Heard:
    localizer = Localizer(take.array, networks["disc" if take.array.mount == "ceiling" else "ring"])
    steps = [localizer.step(spectra)[0] for spectra in _spectra_of(take)]
    return Heard(
        take.array,
        np.array([evidence.outputs for evidence in steps], np.float16),
        np.concatenate([evidence.votes for evidence in steps]),
        np.array([len(evidence.votes) for evidence in steps]),
        take.directions,
        take.voiced,
    )


def write_shard(file: Path, planner: Planner, library: Library, seed: list[int], digest: Callable[[Take], Any]) -> None:
    """Simulate scenes and keep what `digest` makes of each, unless an earlier run has."""
    if not file.exists():
        generators = (np.random.default_rng([*seed, index]) for index in range(SHARD_SCENES))
        digests = [digest(render(rng, planner(rng), library)) for rng in generators]
        file.with_suffix(".part").write_bytes(pickle.dumps(digests))
        file.with_suffix(".part").rename(file)


def read_shards(files: list[Path]) -> list[Any]:
    return [digest for file in files for digest in pickle.loads(file.read_bytes())]
