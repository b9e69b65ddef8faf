"""What the network should say about a scene, and batches of scenes turned and mirrored at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.random import Generator
from numpy.typing import NDArray

from srccount_rt._util.jit import compiled
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.localize.cells import Cells, Indices, share_out
from srccount_rt.localize.features import FEATURES
from srccount_rt.localize.network import OFFSET, SPEAKING, SPOKE
from srccount_rt.localize.weights import Floats

from .examples import FEATURE_STEP, Example
from .truth import SPEAKING_STEPS

RIGHT_PATCH = {True: 0.122, False: 0.09}  # the most distance from a talker, on the ring (7°) and on the disc


class Batch(NamedTuple):
    features: Floats  # (patch, feature)
    corners: Indices  # (patch, corner), as `share_out` gives them
    shares: Floats
    steps: NDArray[np.int64]  # (patch,)
    carried: Floats  # (step,): 0 where a scene begins
    targets: Floats  # (step, cell, output)
    importance: Floats  # the same shape: 0 where any answer will do
    right_patches: Floats  # (patch,)


@compiled
def _label(
    cells: Cells, talkers: Floats, voiced: Floats, points: Floats, counts: NDArray[np.int64], right_within: float
) -> tuple[Floats, Floats, Floats]:
    """talkers: (step, talker, 2) and points: (patch, 2), where the cells have them."""
    steps, offsets = len(voiced), cells.axes.shape[1]
    targets = np.zeros((steps, len(cells.centres), OFFSET + offsets), float32)
    importance, right = np.ones(targets.shape, float32), np.zeros(len(points), float32)
    importance[:, :, OFFSET:] = 0
    for talker in range(voiced.shape[1]):
        last, heard_steps, patch = -1000, 0.0, 0
        for step in range(steps):
            heard_steps += voiced[step, talker]
            if voiced[step, talker] > (0 if step - last < 4 else 0.3):
                last = step
            for _ in range(counts[step]):
                x, y = points[patch, 0] - talkers[step, talker, 0], points[patch, 1] - talkers[step, talker, 1]
                if step - last < 2 and x * x + y * y < right_within**2:
                    right[patch] = 1
                patch += 1
            for cell in range(len(cells.centres) if last >= 0 else 0):
                x, y = (
                    talkers[last, talker, 0] - cells.centres[cell, 0],
                    talkers[last, talker, 1] - cells.centres[cell, 1],
                )
                away = np.sqrt(x * x + y * y) / cells.spacing
                # Flat on top, so that a peak is a probability.
                nearness = min((1.67 - away) / 1.07 if cells.is_ring else (1.45 - away) / 0.75, 1)
                if nearness <= 0:
                    continue
                if step - last < SPEAKING_STEPS:
                    targets[step, cell, SPEAKING] = max(targets[step, cell, SPEAKING], nearness)
                if step - last <= WINDOW_STEPS:
                    targets[step, cell, SPOKE] = max(targets[step, cell, SPOKE], nearness)
                    weight = nearness * (1 if step - last < SPEAKING_STEPS else 0.2)
                    for offset in range(offsets if weight > importance[step, cell, OFFSET] else 0):
                        along = x * cells.axes[cell, offset, 0] + y * cells.axes[cell, offset, 1]
                        targets[step, cell, OFFSET + offset] = along / cells.spacing**2
                        importance[step, cell, OFFSET + offset] = weight
                if step - last > WINDOW_STEPS or heard_steps < 1:
                    importance[step, cell, SPOKE] = 0
    return targets, importance, right


def _with_gaps(rng: Generator, example: Example) -> Example:
    """Leave out patches, a second or two at a time, as the mask for a loudspeaker's echo does."""
    steps = np.repeat(np.arange(len(example.counts)), example.counts)
    kept = rng.random(len(steps)) < np.minimum(rng.uniform(0.1, 1.5, len(example.counts)), 1)[steps // 15]
    counts = np.bincount(steps[kept], minlength=len(example.counts))
    return example._replace(features=example.features[kept], points=example.points[kept], counts=counts)


def batch_of(rng: Generator, cells: Cells, examples: Sequence[Example]) -> Batch:
    """Each scene is augmented: turned, mirrored, and with its features shifted, for none is exact in real life."""
    parts, first_step = [], 0
    for example in examples:
        example = _with_gaps(rng, example) if rng.random() < 0.1 else example
        angle, mirror = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
        turn = np.array([[np.cos(angle), np.sin(angle)], [-mirror * np.sin(angle), mirror * np.cos(angle)]], float32)
        points, talkers = example.points.astype(float32) @ turn, example.directions[..., :2] @ turn
        if cells.is_ring:
            points, talkers = (xy / np.hypot(xy[..., :1], xy[..., 1:]).clip(1e-6) for xy in (points, talkers))
        labels = _label(cells, talkers, example.voiced, points, example.counts, RIGHT_PATCH[cells.is_ring])
        features = example.features * float32(FEATURE_STEP) + rng.normal(0, 0.1, FEATURES).astype(float32)
        steps = np.arange(len(example.counts))
        patch_steps = np.repeat(first_step + steps, example.counts)
        parts.append((features, *share_out(cells, points), patch_steps, (steps > 0).astype(float32), *labels))
        first_step += len(steps)
    return Batch(*map(np.concatenate, zip(*parts, strict=True)))
