"""Gives each group of tracks a place and an id that it keeps."""

import cmath
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from srccount_rt.arrays.angles import wrap_deg
from srccount_rt.messages import Source
from srccount_rt.readers.fuse.crossing import Crossing
from srccount_rt.readers.fuse.matching import MEETING_LOG_ODDS, Group, Track, best_pairs, crossing_of, widened

SAME_SEAT_M = 0.35
LEAST_BASE_M = 0.3  # arrays nearer to one another than this tell no range
MOST_SPREAD_M = 2.0
MOUTH_M = 1.2  # the height of a seated mouth, where no array tells it
ALONE_STEPS = 6  # of speech that no other array heard, before it is taken for a person and not a reflection
MOST_SEATS = 64


@dataclass(eq=False)
class _Seat:
    id: int
    place: Crossing | None = None
    tracks: set[Track] = field(default_factory=set)


class Seats:
    def __init__(self) -> None:
        self._seats: list[_Seat] = []  # the one used longest ago comes first
        self._ids = itertools.count(1)

    def sources(self, groups: Sequence[Group], centre: complex, arrays: int) -> list[Source]:
        """The people whom any of these `arrays` counts. Azimuths are from `centre`."""
        groups = [group for group in groups if any(track.counted for track in group)]
        places = [_place(group) for group in groups]
        fits = [
            [_fit(seat, *found) * (1 + recency / 1e4) for recency, seat in enumerate(self._seats)]  # it breaks ties
            for found in zip(groups, places, strict=True)
        ]
        seats = {row: self._seats[column] for row, column in best_pairs(fits).items()}
        sources = []
        for row, (group, place) in enumerate(zip(groups, places, strict=True)):
            if len(group) == 1 and arrays > 1 and not _stands_alone(group[0], seats.get(row), any(fits[row]), groups):
                continue
            seat = seats.get(row) or _Seat(next(self._ids))
            if place:
                # While only some of the arrays hear speech, it may be that of someone else, nearby as they see it.
                if not seat.place or all(track.source.speaking for track in group):
                    seat.place = place
                seat.tracks = set(group)
            elif len(group) > 1 or not (seat.place and _points_at(group[0], seat.place)):
                seat.place, seat.tracks = None, set(group)
            self._seats = [*(other for other in self._seats[-MOST_SEATS:] if other is not seat), seat]
            sources.append(_source(seat, group, centre))
        return sorted(sources, key=lambda source: source.id)


def _place(group: Group) -> Crossing | None:
    ranged = [track for track in group if track.bearing.range_m is not None]
    if any(abs(track.bearing.origin - group[0].bearing.origin) >= LEAST_BASE_M for track in group):
        crossing = crossing_of(group)
        if crossing.log_odds > MEETING_LOG_ODDS and crossing.spread_m <= MOST_SPREAD_M:
            return crossing
    if not ranged:
        return None
    own = min((track.bearing for track in ranged), key=lambda bearing: bearing.range_spread_m)
    return Crossing(own.origin + cmath.rect(own.range_m or 0.0, own.azimuth_rad), own.range_spread_m, 0.0)


def _fit(seat: _Seat, group: Group, place: Crossing | None) -> float:
    """Positive if this may be the group's seat. An array's id follows a walker; a place outlasts an array's run."""
    shared = len(seat.tracks.intersection(group))
    if place and seat.place:
        near = 1 - abs(place.point - seat.place.point) / (SAME_SEAT_M + min(place.spread_m, seat.place.spread_m))
        return shared + max(near, 0.0) if near > 0 or shared == len(seat.tracks) else 0.0
    if not shared:
        return 0.0
    return shared + 0.5 * bool(seat.place and _points_at(group[0], seat.place)) + 0.1 * group[0].speaking


def _points_at(track: Track, place: Crossing) -> bool:
    seen = (place.point - track.bearing.origin) / cmath.rect(1.0, track.bearing.azimuth_rad)
    return seen.real > 0 and abs(seen.imag) < SAME_SEAT_M


def _stands_alone(track: Track, seat: _Seat | None, fits_a_seat: bool, groups: Sequence[Group]) -> bool:
    """Whether to count someone whom only one of several arrays has."""
    if seat or fits_a_seat:
        return bool(seat)  # or else their seat is taken, by themselves under another id
    others = 0
    for group in groups:
        for other in group if len(group) > 1 else ():
            others |= widened(other.speech)
    return (track.speech & ~others).bit_count() >= ALONE_STEPS or track.speech.bit_count() >= 3 * ALONE_STEPS


def _source(seat: _Seat, group: Group, centre: complex) -> Source:
    counted = [track.source for track in group if track.counted]
    heights_m = [source.position_m[2] for source in counted if source.position_m]
    guess = seat.place or crossing_of([max(group, key=lambda track: track.source.level_db)])
    range_m, azimuth_rad = cmath.polar(guess.point - centre)
    position_m = round(guess.point.real, 2), round(guess.point.imag, 2), round(fmean(heights_m or [MOUTH_M]), 2)
    return Source(
        id=seat.id,
        azimuth_deg=wrap_deg(round(math.degrees(azimuth_rad), 1)),
        spread_deg=round(math.degrees(math.atan2(guess.spread_m, range_m)), 1),
        confidence=max(source.confidence for source in counted),
        level_db=max(source.level_db for source in counted),
        speaking=any(source.speaking for source in counted),
        position_m=position_m if seat.place else None,
        position_spread_m=round(guess.spread_m, 2) if seat.place else None,
    )
