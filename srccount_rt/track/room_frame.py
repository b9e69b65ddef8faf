"""From the array's frame to the room's."""

import cmath
import math
from collections.abc import Iterable

from srccount_rt.arrays.angles import wrap_deg
from srccount_rt.arrays.geometry import Array
from srccount_rt.messages import Point, Source


def in_room(sources: Iterable[Source], array: Array) -> tuple[Source, ...]:
    """The sources as they are published: in order of id, in the room's frame, and rounded."""
    return tuple(
        Source(
            id=source.id,
            azimuth_deg=_hundredths(wrap_deg(source.azimuth_deg + array.rotation_deg)) % 360.0,
            spread_deg=_hundredths(source.spread_deg),
            confidence=_hundredths(source.confidence),
            level_db=_hundredths(source.level_db),
            speaking=source.speaking,
            elevation_deg=None if source.elevation_deg is None else _hundredths(source.elevation_deg),
            position_m=_in_room_m(source.position_m, array),
            position_spread_m=source.position_spread_m and max(_hundredths(source.position_spread_m), 0.01),
        )
        for source in sorted(sources, key=lambda source: source.id)
    )


def _in_room_m(from_array_m: Point | None, array: Array) -> Point | None:
    if from_array_m is None or array.at is None:
        return None
    floor_m = complex(*array.at[:2]) + complex(*from_array_m[:2]) * cmath.rect(1, math.radians(array.rotation_deg))
    return _hundredths(floor_m.real), _hundredths(floor_m.imag), _hundredths(array.at[2] + from_array_m[2])


def _hundredths(value: float) -> float:
    return round(100 * value) / 100  # several times quicker than round(value, 2)
