"""What a track's point says about its talker's azimuth, elevation and position, and how surely."""

import math
from typing import Any

from srccount_rt.arrays.geometry import Array
from srccount_rt.localize.steering import Steering
from srccount_rt.track import tracks

Direction = tuple[float, float, float]

# A mouth's height above the floor, and its standard deviation. It is 1.2 m seated, as most talkers are, or 1.55 m.
ANY_MOUTH_M, STANDING_MOUTH_M = (1.32, 0.18), (1.52, 0.14)
WALKED = 0.55  # someone who was ever this restless has walked, and so is on their feet
LEAST_DEPRESSION = math.sin(math.radians(10))  # nearer to the ceiling's plane, the range could be anything
# A flat array measures the cosine of the elevation, which hardly changes near its own plane, and which reverberation
# and a case distort. Only someone well above it can be told from that.
LEAST_ELEVATION = math.sin(math.radians(45))
LEAST_APERTURE_M = 0.04
LEAST_VOTES = 100  # a few may be the ceiling's reflection, which comes from the talker's azimuth too


class Placer:
    """Everything is in the frame of `Array.mounted_m`, with the array's centre at the origin."""

    def __init__(self, array: Array, steering: Steering) -> None:
        self._looks_down, self._is_line = steering.looks_down, steering.is_line
        self._front = steering.blind_axis.tolist()
        self._measures_height = abs(self._front[2]) < 0.3 and steering.axes > 1
        self._is_large = steering.aperture_m >= LEAST_APERTURE_M
        self._height_m = array.at[2] if array.at and array.tells_positions else None
        self._standing: set[int] = set()  # ids

    def direction(self, track: list[float]) -> Direction:
        x, y, reach, height = track[tracks.X], track[tracks.Y], track[tracks.REACH], track[tracks.HEIGHT]
        if self._looks_down:
            return x, y, -math.sqrt(1 - x * x - y * y)
        if not self._measures_height:
            height = 0.0 if self._is_line or not reach else math.sqrt(max(1 - reach * reach, 0))
        elevation = math.atan2(height, reach)
        return x * math.cos(elevation), y * math.cos(elevation), math.sin(elevation)

    def place(self, seat_id: int, track: list[float], direction: Direction, error: float) -> dict[str, Any]:
        """The fields of a `Source` that say where it is. `error` is the RMS error of its point."""
        x, y, z = direction
        level = math.hypot(x, y)
        spread = error
        if self._looks_down:  # half of the squared error lies across the azimuth
            spread = error / math.sqrt(2) / max(level, 1e-3)
        elif self._is_line:  # the cosine hardly changes near the ends
            spread = error / math.hypot(x * self._front[0] + y * self._front[1], math.sqrt(error))
        tells_elevation = self._looks_down or (
            self._is_large and track[tracks.VOTES] > LEAST_VOTES and (self._measures_height or z > LEAST_ELEVATION)
        )
        fields: dict[str, Any] = {
            "azimuth_deg": math.degrees(math.atan2(y, x)),
            "spread_deg": min(math.degrees(spread), 104.0),  # which is that of a blind guess
            "elevation_deg": math.degrees(math.asin(z)) if tells_elevation else None,
        }
        if self._height_m and -z > LEAST_DEPRESSION:
            if track[tracks.RESTLESS] > WALKED:
                self._standing.add(seat_id)
            mouth_m, mouth_spread_m = STANDING_MOUTH_M if seat_id in self._standing else ANY_MOUTH_M
            drop_m = self._height_m - mouth_m
            range_m = drop_m / -z
            by_direction_m = range_m * error * math.sqrt((1 + z**-4) / 2)
            fields["position_m"] = x * range_m, y * range_m, -drop_m
            fields["position_spread_m"] = math.hypot(by_direction_m, mouth_spread_m * level / z)
        return fields
