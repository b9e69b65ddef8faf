"""A config's zones, from the places where people spoke."""

import cmath
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from srccount_rt._util.text import printable
from srccount_rt.arrays.angles import wrap_deg
from srccount_rt.config import MOST_ZONES
from srccount_rt.errors import InputError
from srccount_rt.messages import MOST_ROOM_M
from srccount_rt.readers.meetings.meeting import Meeting, Seat
from srccount_rt.readers.meetings.place import Place

# How near a turn must be to a spot to be from it, in degrees and metres. Turns are gathered rather than seats, because
# whoever sets a room up goes from chair to chair, and may keep one id.
SAME_SEAT = (12.0, 0.6)
OTHER_MEETING = (7.0, 0.5)
NEIGHBOUR = (3.0, 0.25)  # another seat of the same meeting
LEAST_TALK_S = 1.5  # a cough gets no zone
REACH_DEG, REACH_M = 30.0, 0.8  # of a zone, where no neighbour is nearer
MOST_TURNS = 5000  # the longest; more tell nothing new


@dataclass(eq=False)
class _Spot:
    first: float
    place: Place = field(default_factory=Place)
    seats: set[Seat] = field(default_factory=set)
    meetings: set[Meeting] = field(default_factory=set)

    def distance(self, place: Place, meeting: Meeting, seat: Seat) -> float:
        near = SAME_SEAT if seat in self.seats else NEIGHBOUR if meeting in self.meetings else OTHER_MEETING
        return self.place.distance(place, *near)


def as_zones(meetings: Sequence[Meeting]) -> str:
    """TOML, with the seats numbered in the order in which they first spoke. The meetings must have their turns."""
    if len(rooms := sorted({meeting.room for meeting in meetings})) > 1:
        raise InputError(f"These are {len(rooms)} rooms. Choose one, such as --room {printable(rooms[0])!r}.")
    spots = [spot for spot in _spots(meetings) if spot.place.azimuth_s >= LEAST_TALK_S]
    if not spots:
        raise InputError("Nobody spoke for long enough. Make a log in which someone speaks for 5 s from each seat.")
    if len(spots) > MOST_ZONES:
        raise InputError(
            f"People spoke from {len(spots)} places, and a config takes {MOST_ZONES} zones. "
            "Use a log, or a --since and --until, in which they stay seated."
        )
    places = [spot.place for spot in sorted(spots, key=lambda spot: spot.first)]
    return "\n".join(_zone(number, place, places) for number, place in enumerate(places, 1))


def _spots(meetings: Sequence[Meeting]) -> list[_Spot]:
    spots: list[_Spot] = []
    turns = [(turn, meeting, seat) for meeting in meetings for seat in meeting.seats.values() for turn in seat.spoken]
    turns.sort(key=lambda entry: entry[0][0] - entry[0][1])  # the longest are the surest
    for (start, end, azimuth_deg, x_m, y_m), meeting, seat in turns[:MOST_TURNS]:
        place = Place(azimuth_deg, position_m=None if x_m is None or y_m is None else (x_m, y_m, 0.0))
        if seat.place.position_m and not place.position_m:
            continue  # its other turns say more
        spot = min(spots, key=lambda spot: spot.distance(place, meeting, seat), default=None)
        if not spot or spot.distance(place, meeting, seat) > 1:
            spots.append(spot := _Spot(start))
        spot.first = min(spot.first, start)
        spot.place.add(place, end - start)
        spot.seats.add(seat)
        spot.meetings.add(meeting)
    return spots


def _zone(number: int, place: Place, places: Sequence[Place]) -> str:
    others = [other for other in places if other is not place]
    if place.position_m and max(map(abs, place.position_m)) < MOST_ROOM_M - REACH_M:
        centre = complex(*place.position_m[:2])
        corners = _cell(centre, [complex(*other.position_m[:2]) for other in others if other.position_m])
        where = f"{centre.real:.2f}, {centre.imag:.2f} m"
        keys: dict[str, Any] = {"area": [[round(corner.real, 2), round(corner.imag, 2)] for corner in corners]}
    else:
        ahead_deg = [wrap_deg(other.azimuth_deg - place.azimuth_deg) for other in others if not other.position_m]
        before_deg = min([REACH_DEG, *((360 - turn) / 2 for turn in ahead_deg)])
        after_deg = min([REACH_DEG, *(turn / 2 for turn in ahead_deg)])
        where = f"{place.azimuth_deg:.0f}°"
        keys = {
            "from_deg": round(wrap_deg(place.azimuth_deg - before_deg), 1),
            "to_deg": round(wrap_deg(place.azimuth_deg + after_deg), 1),
        }
    lines = [f"[[zones]]  # {place.azimuth_s:.0f} s of speech at {where}", f'name = "seat {number}"']
    return "\n".join([*lines, *(f"{key} = {value}" for key, value in keys.items()), ""])


def _cell(centre: complex, others: Sequence[complex]) -> list[complex]:
    """The part of an octagon that is nearer to its centre than to any other seat."""
    corners = [centre + cmath.rect(REACH_M, math.tau * (side + 0.5) / 8) for side in range(8)]
    for other in others:
        corners = list(_clip(corners, (centre + other) / 2, other - centre))
    # Corners that rounding could swap would make edges cross.
    return [corner for corner, following in _edges(corners) if abs(corner - following) > 0.03]


def _clip(corners: Sequence[complex], on_line: complex, outwards: complex) -> Iterator[complex]:
    """One step of Sutherland and Hodgman's clipping."""
    for start, end in _edges(corners):
        start_out, end_out = (((point - on_line) * outwards.conjugate()).real for point in (start, end))
        if start_out <= 0:
            yield start
        if start_out * end_out < 0:
            yield start + (end - start) * start_out / (start_out - end_out)


def _edges(corners: Sequence[complex]) -> Iterator[tuple[complex, complex]]:
    return itertools.pairwise([*corners, corners[0]])
