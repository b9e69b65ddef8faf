"""The truth of a clip: who spoke when, and from where. docs/testing.md describes its file."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from srccount_rt.arrays.angles import wrap_deg
from srccount_rt.messages import Finite, Point, Seconds

TOLERANCE_DEG = 15.0

Spans = tuple[tuple[Seconds, Seconds], ...]  # (start, end)
Elevation = Annotated[float, Meta(ge=-90, le=90)]


class Waypoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a sound is at one time, in the room's frame. It moves steadily from each waypoint to the next."""

    time_s: Seconds
    azimuth_deg: Finite
    elevation_deg: Elevation | None = None
    position_m: Point | None = None


class Label(msgspec.Struct, frozen=True):
    """One person, or one thing that makes a sound."""

    spans: Spans
    azimuth_deg: Finite | None = None
    end_azimuth_deg: Finite | None = None  # it moves here steadily, from its first start to its last end
    elevation_deg: Elevation | None = None
    position_m: Point | None = None
    path: tuple[Waypoint, ...] = ()  # overrides the four above
    name: str | None = None

    def __post_init__(self) -> None:
        if self.azimuth_deg is None and not self.path:
            raise ValueError("give an `azimuth_deg` or a `path`")
        if any(end <= start for start, end in self.spans):
            raise ValueError("each of `spans` is [start, end], and must end after it starts")
        if any(later.time_s <= earlier.time_s for earlier, later in itertools.pairwise(self.path)):
            raise ValueError("the times of `path` must rise")


class Truth(msgspec.Struct, frozen=True):
    talkers: tuple[Label, ...]
    noises: tuple[Label, ...] = ()
    far_end: Label | None = None
    unscored: Spans = ()  # when no answer is right or wrong
    tolerance_deg: Annotated[float, Meta(gt=0, le=180)] = TOLERANCE_DEG


def joined(spans: Iterable[Sequence[float]], pause_s: float = 0.0) -> Spans:
    """In order, with those that overlap, or lie no more than a pause apart, made one."""
    result: list[tuple[float, float]] = []
    for start, end in sorted(map(tuple, spans)):
        if result and start - result[-1][1] <= pause_s:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        elif end > start:
            result.append((start, end))
    return tuple(result)


def cut(spans: Spans | None, duration_s: float) -> Spans:
    """What is left of them in so long a scene. None is all the time."""
    spans = ((0.0, duration_s),) if spans is None else spans
    return tuple((start, min(end, duration_s)) for start, end in spans if start < duration_s)


def label_at(
    positions_m: Iterable[Sequence[float]],
    times_s: Iterable[float],
    centre_m: Sequence[float],
    spans: Spans,
    name: str | None = None,
) -> Label:
    """A sound at one position, or passing several, as an array with this centre sees it."""
    path = []
    for position_m, time_s in zip(positions_m, times_s, strict=True):
        x, y, z = (float(value) for value in position_m)
        east, north, up = x - centre_m[0], y - centre_m[1], z - centre_m[2]
        azimuth_deg = wrap_deg(round(wrap_deg(math.degrees(math.atan2(north, east))), 2))
        elevation_deg = round(math.degrees(math.atan2(up, math.hypot(east, north))), 2)
        path.append(Waypoint(float(time_s), azimuth_deg, elevation_deg, (round(x, 3), round(y, 3), round(z, 3))))
    first = path[0]
    return Label(
        spans, first.azimuth_deg, None, first.elevation_deg, first.position_m, tuple(path) * (len(path) > 1), name
    )
