"""Azimuths and their differences, as numbers or NumPy arrays. Readers use this too, so it loads no NumPy."""

import math
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np

Angle = TypeVar("Angle", float, "np.ndarray")


def wrap_deg(angle_deg: Angle) -> Angle:
    """Into [0, 360). Twice, because a tiny negative angle rounds to 360 the first time."""
    return angle_deg % 360.0 % 360.0


def turn_deg(from_deg: Angle, to_deg: Angle) -> Angle:
    """The shorter turn from one azimuth to another, in [-180, 180), counter-clockwise positive."""
    return wrap_deg(to_deg - from_deg + 180.0) - 180.0


def turn_rad(from_rad: Angle, to_rad: Angle) -> Angle:
    """As `turn_deg`. It is plain arithmetic, so that numba can compile it too."""
    return to_rad - from_rad - math.tau * (((to_rad - from_rad) / math.tau + 0.5) // 1)


def heading(azimuth_deg: float, elevation_deg: float = 0.0) -> tuple[float, float, float]:
    """The unit vector in this direction. It takes only numbers."""
    azimuth, elevation = math.radians(azimuth_deg), math.radians(elevation_deg)
    return math.cos(azimuth) * math.cos(elevation), math.sin(azimuth) * math.cos(elevation), math.sin(elevation)
