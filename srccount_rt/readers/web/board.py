"""Every room as the page shows it, and whose fault it is when one falls silent."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from srccount_rt.events import STALE_S, Event
from srccount_rt.messages import Message, Status
from srccount_rt.readers.meetings.meeting import GAP_S, Ended, Meeting, MeetingTracker
from srccount_rt.readers.web.room_view import RoomView
from srccount_rt.transport.run_filter import MOST_ROOMS

STALLED_S = 2.0  # news comes several times a second, even if there is none
GRACE_S = 8.0  # for rooms to be heard again after a fault of ours: a bridge retries every 5 s
STALLED = "This server has fallen behind, so nothing is known of the rooms."


class News(NamedTuple):
    items: Sequence[Message | Event]
    unheard: Sequence[str] = ()  # endpoints from which nothing has ever come
    retained: Sequence[Status] = ()  # of any age
    fault: str | None = None  # why no room can be heard


class Board:
    """`now` is on a steady clock. `earlier` are meetings that may still be going on, newest first."""

    def __init__(self, now: float, gap_s: float = GAP_S, earlier: Sequence[Meeting] = ()) -> None:
        self.rooms: dict[str, RoomView] = {}
        self._gap_s = gap_s
        self._earlier = {meeting.room: meeting for meeting in earlier[::-1]}
        self._news = News(())
        self._updated_at = self._swept_at = now
        self._deaf_from = self._deaf_until = -math.inf

    def update(self, news: News, now: float) -> list[Ended]:
        """The turns that have ended."""
        if news.fault or now - self._updated_at > STALLED_S:
            if self._updated_at > self._deaf_until + GRACE_S:
                self._deaf_from = self._updated_at
            self._deaf_until = now
        self._news, self._updated_at = news, now
        ended = []
        for status in news.retained:
            if (room := self._room(status.room)).is_silent(now):
                room.status = status
        for item in news.items:
            room = self._room(item.room)  # a broker may know no more of a room than that it is offline
            if not isinstance(item, Event):
                ended += room.hear(item, now)
        is_catching_up = now < self._deaf_until + STALE_S and not news.fault
        if now - self._swept_at >= 1 and not is_catching_up:
            self._swept_at = now
            ended += _interrupt(room for room in self.rooms.values() if room.state(now) == "offline")
        return ended

    def finish(self) -> list[Ended]:
        return _interrupt(self.rooms.values())

    def fault(self, now: float) -> str | None:
        return STALLED if now - self._updated_at > STALLED_S else self._news.fault

    def snapshot(self, now: float, only: Sequence[str], opened: str) -> dict[str, Any]:
        """The details of the `opened` room or of the only one, and otherwise a card for each.

        The rooms are those in `only`, if there are any.
        """
        names = list(dict.fromkeys(only or [*self.rooms, *self._news.unheard]))
        opened = opened or (names[0] if len(names) == 1 else "")
        shown = [opened] if opened in names else names
        rooms = [self.rooms.get(name) or RoomView(name, MeetingTracker()) for name in shown]
        if opened in names:
            return {"total": len(names), "room": rooms[0].details(now, self._state(rooms[0], now)), "cards": []}
        return {"total": len(names), "room": None, "cards": [room.card(now, self._state(room, now)) for room in rooms]}

    def _state(self, room: RoomView, now: float) -> str:
        state = room.state(now) if room.name in self.rooms else "unheard"
        went_with_us = now < self._deaf_until + GRACE_S and room.heard_at > self._deaf_from - STALE_S
        return "unknown" if self.fault(now) or (state == "offline" and went_with_us) else state

    def _room(self, name: str) -> RoomView:
        if name not in self.rooms:
            if len(self.rooms) >= MOST_ROOMS:
                del self.rooms[min(self.rooms.values(), key=lambda room: room.heard_at).name]
            self.rooms[name] = RoomView(name, MeetingTracker(self._gap_s, self._earlier.pop(name, None)))
        return self.rooms[name]


def _interrupt(rooms: Iterable[RoomView]) -> list[Ended]:
    return [ended for room in rooms for ended in room.meetings.interrupt()]
