"""From the array's frame to the room's."""

from collections.abc import Iterable

from srccount_rt.arrays.angles import wrap_deg
from srccount_rt.arrays.geometry import Array
from srccount_rt.messages import Source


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
        )
        for source in sorted(sources, key=lambda source: source.id)
    )


def _hundredths(value: float) -> float:
    return round(100 * value) / 100  # several times quicker than round(value, 2)
