"""A training scene's truth, in the space that the sampler works in."""

import math

import numpy as np

from srccount_rt.localize.cells import Cells, cells_for
from srccount_rt.localize.steering import steering_for
from srccount_rt.track.space import DISC, LINE, Space, space_of, to_point

from .examples import Heard

SPEAKING_STEPS = 2  # which bridges the gaps between words, and ends within a quarter of a second
TOLERANCE = math.radians(15)  # a peak or a track that is farther than this from a talker is not theirs


def setting_of(scene: Heard) -> tuple[Cells, Space]:
    steering = steering_for(scene.array, np.ones(scene.array.microphones, bool))
    return cells_for(steering), space_of(steering)


def truth_of(scene: Heard, space: Space) -> tuple[np.ndarray, np.ndarray]:
    """Each talker's point when last heard (step, talker, 2), and how many steps ago that was (step, talker)."""
    steps = np.arange(len(scene.voiced))[:, None]
    last = np.maximum.accumulate(np.where(scene.voiced > 0, steps, -9999), axis=0)
    directions = np.take_along_axis(scene.directions, last.clip(0)[..., None], axis=0)
    points = [to_point(space, x, y) for x, y, _ in directions.reshape(-1, 3).tolist()]
    return np.reshape(points, (*last.shape, 2)), steps - last


def owners_of(points: np.ndarray, talkers: np.ndarray, ages: np.ndarray, most_age: int, space: Space) -> np.ndarray:
    """For each of `points` (n, 2), the nearest of its `talkers` (n, talker, 2) that spoke lately, or -1."""
    tolerance = TOLERANCE * (0.7 if space.kind in (DISC, LINE) else 1)  # there, a step of the point is a larger angle
    apart = np.where(ages < most_age, np.linalg.norm(talkers - points[:, None], axis=2), np.inf)
    return np.column_stack([np.full(len(points), tolerance), apart]).argmin(axis=1) - 1
