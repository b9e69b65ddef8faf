"""Scenes as the network sees them: patches from the service's own feature code, stored compactly in shards."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.grid import STEP_SAMPLES
from srccount_rt.frontend.stft import Stft
from srccount_rt.localize.patches import FEATURE_STEP, PatchExtractor

from .scenes import Library, Plan, Scene, render
from .sounds import Signal

SHARD_SCENES = 100


class Example(NamedTuple):
    features: NDArray[np.int8]  # (patch, feature), in units of FEATURE_STEP
    patch_azimuths_rad: Signal  # (patch,)
    counts: NDArray[np.int64]  # (step,): patches in each
    azimuths_deg: Signal  # (step, talker)
    voiced: Signal  # (step, talker)


def example_of(scene: Scene) -> Example:
    microphones = len(scene.positions_m)
    stft, extractor = (
        Stft(range(microphones)),
        PatchExtractor(Array(positions_m=scene.positions_m), np.ones(microphones, bool)),
    )
    features, azimuths_rad = [], []
    for samples in scene.audio.reshape(-1, STEP_SAMPLES, microphones):
        patches = extractor.extract(stft.step(samples))
        features.append(np.rint(patches.features / FEATURE_STEP).astype(np.int8))
        azimuths_rad.append(patches.azimuth_rad)
    counts = np.array([len(rows) for rows in features])
    return Example(np.concatenate(features), np.concatenate(azimuths_rad), counts, scene.azimuths_deg, scene.voiced)


def write_shard(
    folder: Path, library: Library, seed: int, shard: int, plan: Callable[[np.random.Generator], Plan]
) -> None:
    file = folder / f"{shard}.pickle"
    if file.exists():
        return
    generators = (np.random.default_rng([seed, shard, index]) for index in range(SHARD_SCENES))
    examples = [example_of(render(rng, plan(rng), library)) for rng in generators]
    file.with_suffix(".part").write_bytes(pickle.dumps(examples))
    file.with_suffix(".part").rename(file)


def read_shards(folder: Path, shards: Iterable[int]) -> Iterator[Example]:
    for shard in shards:
        yield from pickle.loads((folder / f"{shard}.pickle").read_bytes())
