"""Gathers one room's turns into meetings, and a meeting's turns into seats."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from srccount_rt.messages import COUNTING_STATES, Estimate, Message, Source
from srccount_rt.readers.meetings.place import Place
from srccount_rt.track.turns import PAUSE_S, Turn, Turns

GAP_S = 600.0
# A television that is never switched off must not outgrow the memory, nor outlast the history's retention.
LONGEST_MEETING_S = 86_400.0
MOST_SEATS = 500
MOST_ZONES_OF_A_SEAT = 64
SAME_SEAT_DEG, SAME_SEAT_M = 10.0, 0.6  # after a restart, a talker this near to an earlier seat has it again

Spoken = tuple[float, float, float, float | None, float | None]  # a turn: start, end, azimuth_deg, x_m, y_m


@dataclass(slots=True, eq=False)
class Seat:
    """`id` is the talker's, unless a restart of the service has handed the ids out afresh."""

    id: int
    run_id: str
    talker_id: int  # in that run
    place: Place = field(default_factory=Place)
    talk_s: float = 0.0
    turns: int = 0
    zones: dict[str, float] = field(default_factory=dict)  # talk time in each, in the order of the first visit
    spoken: list[Spoken] = field(default_factory=list)  # only for those who ask: a live server keeps none

    @property
    def zone(self) -> str | None:
        """Where it spoke longest, which may be outside every zone."""
        longest = max(self.zones, key=self.zones.__getitem__, default=None)
        outside_s = self.talk_s - sum(self.zones.values())
        return longest if longest is not None and self.zones[longest] >= outside_s else None

    def as_map(self) -> dict[str, Any]:
        place = self.place
        return {
            "id": self.id,
            "zone": self.zone,
            "azimuth_deg": round(place.azimuth_deg, 1) % 360,
            "talk_s": round(self.talk_s, 2),
            "turns": self.turns,
            "zones": {name: round(seconds, 2) for name, seconds in self.zones.items()},
            "elevation_deg": place.elevation_deg and round(place.elevation_deg, 1),
            "position_m": place.position_m and [round(metres, 2) for metres in place.position_m],
            "position_spread_m": place.position_spread_m and round(place.position_spread_m, 2),
        }


@dataclass(slots=True, eq=False)
class Meeting:
    """From the start of its first turn to the end of its last."""

    room: str
    start: float
    end: float
    seats: dict[int, Seat] = field(default_factory=dict)

    @property
    def talk_s(self) -> float:
        return sum(seat.talk_s for seat in self.seats.values())

    def in_order(self) -> list[Seat]:
        return [self.seats[number] for number in sorted(self.seats)]

    def as_map(self) -> dict[str, Any]:
        seats = [seat.as_map() for seat in self.in_order()]
        return {"room": self.room, "start": round(self.start, 2), "end": round(self.end, 2), "seats": seats}


class Ended(NamedTuple):
    meeting: Meeting
    seat: Seat
    spoken: Spoken


class Minutes:
    """Keeps the meetings of the turns that it is given."""

    def __init__(self, with_turns: bool) -> None:
        self._with_turns = with_turns
        self._meetings: dict[Meeting, None] = {}

    def add(self, turns: list[Ended]) -> None:
        for meeting, seat, spoken in turns:
            self._meetings[meeting] = None
            if self._with_turns:
                seat.spoken.append(spoken)

    @property
    def meetings(self) -> list[Meeting]:
        return list(self._meetings)


@dataclass(slots=True)
class _OpenTurn:
    seat: Seat
    start: float
    place: Place = field(default_factory=Place)
    length_s: float = 0.0  # that the seat has been credited with


class MeetingTracker:
    """Follows one room. `current` is up to date after every message, with the turns that are still open."""

    def __init__(self, gap_s: float = GAP_S, current: Meeting | None = None) -> None:
        self.current = current
        self._gap_s = gap_s
        self._turns = Turns()
        self._open: dict[Turn, _OpenTurn] = {}
        self._run_id = ""
        self._seats: dict[int, Seat] = {}  # of the current meeting, by talker's id in this run
        self._now = current.end if current else 0.0
        self._far_end_at = 0.0

    def hear(self, message: Message, now: float | None = None) -> list[Ended]:
        """The turns that this message ends. Meetings are timed by `now`, or else by the messages' `time`."""
        if not isinstance(message, Estimate):
            return [] if message.state in COUNTING_STATES else self.interrupt()
        now = message.time if now is None else now
        ended = []
        # A run that begins before the last one ended is another recording, and no restart.
        overlaps = message.run_id != self._run_id and now < self._now - PAUSE_S
        if self.current and (overlaps or self.is_over(now)):
            ended = self.interrupt() if self._open else []
            self.current, self._seats, self._far_end_at = None, {}, 0.0
        if message.run_id != self._run_id:
            self._run_id = message.run_id
            seats = self.current.seats.values() if self.current else ()
            self._seats = {seat.talker_id: seat for seat in seats if seat.run_id == message.run_id}
        self._now = now
        if message.far_end:
            self._far_end_at = now
        finished, begun = self._turns.follow(message)
        ended += map(self._close, finished)
        for turn in begun:
            self._begin(turn, message.room, now - turn.length_s)
        for turn, record in self._open.items():
            if turn.source.speaking:
                self._credit(turn, record)
        return ended

    def interrupt(self) -> list[Ended]:
        """End the open turns, since the feed has broken or ended. The meeting may yet go on."""
        return list(map(self._close, self._turns.follow(None)[0]))

    def is_over(self, now: float) -> bool:
        """Silence is taken to the nearest second, because `speaking` lingers a little."""
        if not (meeting := self.current):
            return True
        spoke_at = max(meeting.end, self._far_end_at)  # a room that listens to a call is still meeting
        silent_s = max(now - spoke_at, meeting.start - now)  # the second, if the clock was set back
        is_full = now - meeting.start >= LONGEST_MEETING_S or len(meeting.seats) >= MOST_SEATS
        return is_full or silent_s >= self._gap_s - 0.5

    def seat_id(self, source: Source) -> int:
        """The seat that this talker has, or would get by speaking now."""
        if seat := self._seats.get(source.id):
            return seat.id
        seats = self.current.seats if self.current else {}
        distances = [
            (seat.place.distance(source, SAME_SEAT_DEG, SAME_SEAT_M), seat.id)
            for seat in seats.values()
            if seat.run_id != self._run_id
        ]
        distance, nearest = min(distances, default=(2.0, 0))
        if distance <= 1:
            return nearest
        return max(seats) + 1 if source.id in seats else source.id

    def _begin(self, turn: Turn, room: str, start: float) -> None:
        self.current = self.current or Meeting(room, start, start)
        number = self.seat_id(turn.source)
        seat = self.current.seats.setdefault(number, Seat(number, self._run_id, turn.source.id))
        seat.run_id, seat.talker_id = self._run_id, turn.source.id
        seat.turns += 1
        self._seats[turn.source.id] = seat
        self._open[turn] = _OpenTurn(seat, start)

    def _credit(self, turn: Turn, record: _OpenTurn) -> None:
        assert self.current
        seat, zone, seconds = record.seat, turn.source.zone, turn.length_s - record.length_s
        record.length_s = turn.length_s
        record.place.add(turn.source, seconds)
        seat.place.add(turn.source, seconds)
        seat.talk_s += seconds
        if zone is not None and (zone in seat.zones or len(seat.zones) < MOST_ZONES_OF_A_SEAT):
            seat.zones[zone] = seat.zones.get(zone, 0.0) + seconds
        self.current.end = max(self.current.end, record.start + record.length_s)

    def _close(self, turn: Turn) -> Ended:
        assert self.current
        record = self._open.pop(turn)
        x_m, y_m, _ = record.place.position_m or (None, None, None)
        spoken = record.start, record.start + record.length_s, record.place.azimuth_deg, x_m, y_m
        return Ended(self.current, record.seat, spoken)
