"""What the network should say about a scene, and batches of scenes turned and mirrored at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.random import Generator
from numpy.typing import NDArray

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.localize.network import CELLS, OFFSET, SPEAKING, SPOKE
from srccount_rt.localize.patches import FEATURE_STEP, FEATURES
from srccount_rt.localize.steering import Floats

from .examples import Example

CELL_DEG = 360 / CELLS
RIGHT_PATCH_DEG = 7


class Batch(NamedTuple):
    features: Floats  # (patch, feature)
    azimuths_rad: Floats  # (patch,)
    steps: NDArray[np.int64]  # (patch,)
    carried: Floats  # (step,): 0 where a scene begins
    targets: Floats  # (step, cell, 3)
    importance: Floats  # the same shape: 0 where either answer will do
    right_patches: Floats  # (patch,)


@compiled
def _apart_deg(a: float, b: float) -> float:
    return a - b - 360 * np.rint((a - b) / 360)


@compiled
def _label(
    azimuths_deg: Floats, voiced: Floats, patch_deg: Floats, counts: NDArray[np.int64]
) -> tuple[Floats, Floats, Floats]:
    steps, talkers = voiced.shape
    targets, importance = np.zeros((steps, CELLS, 3), float32), np.ones((steps, CELLS, 3), float32)
    importance[:, :, OFFSET] = 0
    right = np.zeros(len(patch_deg), float32)
    for talker in range(talkers):
        last, heard_steps, patch = -1000, 0.0, 0
        for step in range(steps):
            heard_steps += voiced[step, talker]
            if voiced[step, talker] > (0 if step - last < 4 else 0.3):
                last = step
            for _ in range(counts[step]):
                if step - last < 2 and abs(_apart_deg(patch_deg[patch], azimuths_deg[step, talker])) < RIGHT_PATCH_DEG:
                    right[patch] = 1
                patch += 1
            for cell in range(CELLS if last >= 0 else 0):
                offset_deg = _apart_deg(azimuths_deg[last, talker], cell * CELL_DEG)
                nearness = min((12.5 - abs(offset_deg)) / 8, 1)  # flat on top, so that a peak is a probability
                if nearness <= 0:
                    continue
                if step - last < 3:
                    targets[step, cell, SPEAKING] = max(targets[step, cell, SPEAKING], nearness)
                if step - last <= WINDOW_STEPS:
                    targets[step, cell, SPOKE] = max(targets[step, cell, SPOKE], nearness)
                    targets[step, cell, OFFSET] = offset_deg / CELL_DEG
                    importance[step, cell, OFFSET] = nearness * (1 if step - last < 3 else 0.2)
                if step - last > WINDOW_STEPS or heard_steps < 1:
                    importance[step, cell, SPOKE] = 0
    return targets, importance, right


def batch_of(rng: Generator, examples: Sequence[Example]) -> Batch:
    parts, first_step = [], 0
    for example in examples:
        turn_deg, mirror = float32(rng.uniform(0, 360)), float32(rng.choice([-1, 1]))
        patch_deg, steps = mirror * np.degrees(example.patch_azimuths_rad) + turn_deg, np.arange(len(example.counts))
        labels = _label(mirror * example.azimuths_deg + turn_deg, example.voiced, patch_deg, example.counts)
        shift = rng.normal(0, 0.1, FEATURES).astype(float32)  # no feature's level is exact in real life
        features = example.features * float32(FEATURE_STEP) + shift
        patch_steps = np.repeat(first_step + steps, example.counts)
        parts.append((features, np.radians(patch_deg), patch_steps, (steps > 0).astype(float32), *labels))
        first_step += len(steps)
    return Batch(*map(np.concatenate, zip(*parts, strict=True)))
