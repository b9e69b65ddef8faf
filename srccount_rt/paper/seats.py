"""Ids for paper mode, whose model has none: each talker gets that of the nearest seat."""

from collections.abc import Sequence
from dataclasses import dataclass

from srccount_rt.arrays.angles import turn_deg

MOST_SEATS = 64  # beyond these, the seat that has been empty longest is forgotten; its id is not used again

_STRIDE_DEG = 8.0  # from one step to the next, a talker who moves less than this takes the seat along
_REACH_DEG = 16.0  # someone who speaks this near to an empty seat has returned to it
_NEWCOMER_DEG, _SETTLING_STEPS = 8.0, 60  # a seat that was used only briefly counts as up to this much farther away


@dataclass(slots=True, eq=False)
class _Seat:
    id: int
    azimuth_deg: float
    last_step: int = 0
    steps_used: int = 0


class Seats:
    """Call `assign` once a step."""

    def __init__(self, first_id: int = 1) -> None:
        self._seats: list[_Seat] = []
        self._taken: list[_Seat] = []
        self._step, self._last_id = 0, first_id - 1

    def assign(self, azimuths_deg: Sequence[float]) -> list[int]:
        """A different id for each azimuth, in the same order."""
        self._step += 1
        chosen: dict[int, _Seat] = {}
        _match(azimuths_deg, self._taken, _STRIDE_DEG, chosen)
        if len(chosen) < len(azimuths_deg):
            _match(azimuths_deg, self._seats, _REACH_DEG, chosen)
        self._taken = []
        for talker, azimuth_deg in enumerate(azimuths_deg):
            seat = chosen.get(talker) or self._new_seat(azimuth_deg)
            seat.azimuth_deg, seat.last_step = azimuth_deg, self._step
            seat.steps_used += 1
            self._taken.append(seat)
        if len(self._seats) > MOST_SEATS:
            self._seats = sorted(self._seats, key=lambda seat: seat.last_step)[-MOST_SEATS:]
        return [seat.id for seat in self._taken]

    def _new_seat(self, azimuth_deg: float) -> _Seat:
        self._last_id += 1
        self._seats.append(_Seat(self._last_id, azimuth_deg))
        return self._seats[-1]


def _match(azimuths_deg: Sequence[float], seats: list[_Seat], reach_deg: float, chosen: dict[int, _Seat]) -> None:
    """Add to `chosen` (seats by talker) the pairs within reach, nearest first."""
    pairs = [
        (distance_deg + _NEWCOMER_DEG * _SETTLING_STEPS / (_SETTLING_STEPS + seat.steps_used), talker, place)
        for talker, azimuth_deg in enumerate(azimuths_deg)
        for place, seat in enumerate(seats)
        if (distance_deg := abs(turn_deg(seat.azimuth_deg, azimuth_deg))) <= reach_deg
    ]
    for _, talker, place in sorted(pairs):
        if talker not in chosen and seats[place] not in chosen.values():
            chosen[talker] = seats[place]
