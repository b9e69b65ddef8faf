"""Where someone spoke from, on average."""

import math
from dataclasses import dataclass

from srccount_rt.arrays.angles import turn_deg, wrap_deg
from srccount_rt.messages import Point, Source


@dataclass(slots=True)
class Place:
    """Running means, each over the seconds for which its figure was known."""

    azimuth_deg: float = 0.0
    elevation_deg: float | None = None
    position_m: Point | None = None
    position_spread_m: float | None = None
    azimuth_s: float = 0.0
    elevation_s: float = 0.0
    position_s: float = 0.0

    def add(self, heard: "Source | Place", seconds: float) -> None:
        seconds = max(seconds, 1e-3)  # a run's first estimate stands for no time, and yet has a place
        self.azimuth_s += seconds
        turn = turn_deg(self.azimuth_deg, heard.azimuth_deg)
        self.azimuth_deg = wrap_deg(self.azimuth_deg + turn * seconds / self.azimuth_s)
        if heard.elevation_deg is not None:
            self.elevation_s += seconds
            self.elevation_deg = _towards(self.elevation_deg, heard.elevation_deg, seconds / self.elevation_s)
        if heard.position_m is not None:
            self.position_s += seconds
            share = seconds / self.position_s
            (x, y, z), (to_x, to_y, to_z) = self.position_m or heard.position_m, heard.position_m
            self.position_m = _towards(x, to_x, share), _towards(y, to_y, share), _towards(z, to_z, share)
            if heard.position_spread_m is not None:
                self.position_spread_m = _towards(self.position_spread_m, heard.position_spread_m, share)

    def distance(self, other: "Source | Place", unit_deg: float, unit_m: float) -> float:
        """On the floor if both have a position, and otherwise in azimuth, as a multiple of that unit."""
        if self.position_m and other.position_m:
            return math.dist(self.position_m[:2], other.position_m[:2]) / unit_m
        return abs(turn_deg(self.azimuth_deg, other.azimuth_deg)) / unit_deg


def _towards(mean: float | None, value: float, share: float) -> float:
    return value if mean is None else mean + (value - mean) * share
