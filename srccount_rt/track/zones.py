"""Which named part of the room each talker is in. Readers use this too, so it loads no NumPy."""

import itertools
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from srccount_rt.arrays.angles import wrap_deg
from srccount_rt.messages import Area, Sector, Source


def holds(zone: Sector, azimuth_deg: float) -> bool:
    """A sector includes its start and not its end, so that neighbours don't overlap. From 0 to 360 is everything."""
    width_deg = wrap_deg(zone.to_deg - zone.from_deg) or 360.0
    return wrap_deg(azimuth_deg - zone.from_deg) < width_deg


def covers(zone: Area, x_m: float, y_m: float) -> bool:
    """Whether a ray from the point crosses the area's edges an odd number of times."""
    crossings = sum(
        (y1 > y_m) != (y2 > y_m) and x_m < x1 + (y_m - y1) * (x2 - x1) / (y2 - y1)
        for (x1, y1), (x2, y2) in itertools.pairwise([*zone.area, zone.area[0]])
    )
    return crossings % 2 == 1


def with_zones(sources: Iterable[Source], sectors: Sequence[Sector], areas: Sequence[Area]) -> tuple[Source, ...]:
    """The sources outside the ignored zones, each with its zone: the first area around it, or else the first sector."""
    kept = []
    for source in sources:
        around: list[Area | Sector] = [
            *(zone for zone in areas if source.position_m and covers(zone, *source.position_m[:2])),
            *(zone for zone in sectors if holds(zone, source.azimuth_deg)),
        ]
        if not any(zone.ignore for zone in around):
            kept.append(replace(source, zone=around[0].name) if around else source)
    return tuple(kept)
