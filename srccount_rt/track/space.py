"""The space in which an array measures directions, and in which the sampler therefore works."""

import math
from typing import NamedTuple

import numpy as np

from srccount_rt._util.jit import compiled
from srccount_rt.localize.steering import Steering

RING, LINE, DISC = range(3)
MOST_REACH = 0.995


class Space(NamedTuple):
    """Points lie on the unit circle for a RING, within it for a DISC, and at (cosine, 0) for a LINE."""

    kind: int
    front_x: float  # of a line: the unit vector towards the side that it reports
    front_y: float
    aperture_m: float
    microphones: int


def space_of(steering: Steering) -> Space:
    kind = DISC if steering.looks_down else LINE if steering.is_line else RING
    x, y = steering.blind_axis[:2] / (np.linalg.norm(steering.blind_axis[:2]) + 1e-12)
    return Space(kind, float(x), float(y), steering.aperture_m, len(steering.microphones))


@compiled
def to_point(space: Space, x: float, y: float) -> tuple[float, float]:
    """The point for the horizontal part of a direction."""
    length = math.sqrt(x * x + y * y) + 1e-12
    scale = 1 / (max(length, 1.0) if space.kind == DISC else length)
    if space.kind == LINE:
        return scale * (x * space.front_y - y * space.front_x), 0.0
    return scale * x, scale * y


@compiled
def from_point(space: Space, x: float, y: float) -> tuple[float, float]:
    """The horizontal part of a direction; but for a DISC, its length is 1."""
    if space.kind == LINE:
        along = min(max(x, -1.0), 1.0)
        ahead = math.sqrt(1 - along * along)
        return along * space.front_y + ahead * space.front_x, ahead * space.front_y - along * space.front_x
    length = math.sqrt(x * x + y * y) + 1e-12
    scale = min(1.0, MOST_REACH / length) if space.kind == DISC else 1 / length
    return scale * x, scale * y
