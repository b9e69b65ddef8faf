"""Turns ten estimates a second into the few things that room software acts on.

with subscribe() as messages:
    for event in events(messages):    # or: async for event in events_async(messages)
        print(event)
"""

import itertools
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from srccount_rt.client import TICK_S, Subscription
from srccount_rt.errors import InputError
from srccount_rt.messages import COUNTING_STATES, Estimate, Message, Seconds, Source, Status, Whole
from srccount_rt.track.turns import ROUNDING_S, Turns
from srccount_rt.transport.logs import LogClock, spacing_s
from srccount_rt.transport.run_filter import MOST_ROOMS

HOLD_S = 1.5  # a cough, and the time that `speaking` takes to fall after it, come to less
STALE_S = 3.0

EventName = Literal[
    "talker_started",
    "talker_stopped",
    "count_changed",
    "main_talker_changed",
    "main_talker_moved",
    "feed_stale",
    "feed_resumed",
    "feed_restarted",
]


class Event(msgspec.Struct, frozen=True, kw_only=True, tag_field="type", tag="event"):
    """A change in a room. `id`, `azimuth_deg` and `zone` describe the talker that it is about, if there is one."""

    v: Literal[1] = 1
    event: EventName
    room: str
    run_id: str
    time: Seconds
    count: Whole | None
    id: Whole | None = None
    azimuth_deg: float | None = None
    zone: str | None = None


@dataclass
class Room:
    """What can be said of a room now."""

    name: str
    hold_s: float
    run_id: str = ""
    stale: bool = False
    status: Status | None = None  # None while stale
    estimate: Estimate | None = None  # None while there is none that still holds
    main: Source | None = None  # as last announced
    patience_s: float = STALE_S
    _time: float = 0.0
    _heard_at: float = 0.0
    _estimated_at: float = 0.0
    _elsewhere_s: float = 0.0
    _gone_s: float = 0.0
    _turns: Turns = field(default_factory=Turns)
    _claims_s: dict[int, float] = field(default_factory=dict)  # speech while the main talker was silent, less pauses

    @property
    def count(self) -> int | None:
        return self.estimate.count if self.estimate else None

    def hear(self, message: Message, now: float) -> Iterator[Event]:
        restarted, was_stale = self.run_id not in ("", message.run_id), self.stale
        self._time, self._heard_at, self.stale = message.time, now, False
        if restarted:
            self.status = None
            yield from self._take(None)
        self.run_id = message.run_id
        if restarted or was_stale:
            yield self.event("feed_restarted" if restarted else "feed_resumed")
        if isinstance(message, Estimate):
            self._estimated_at = now
            yield from self._take(message)
            return
        self.status = message
        if message.state not in COUNTING_STATES and self.count is not None:
            yield from self._take(None)

    def expire(self, now: float) -> Iterator[Event]:
        if now - self._heard_at > self.patience_s:
            yield from self.go_stale(self._time + self.patience_s)
        elif self.estimate and now - self._estimated_at > self.patience_s:
            yield from self._take(None)

    def go_stale(self, at: float | None = None) -> Iterator[Event]:
        if not self.stale:
            self.stale, self.status, self._time = True, None, time.time() if at is None else at
            yield from self._take(None)
            yield self.event("feed_stale")

    def event(self, name: EventName, source: Source | None = None) -> Event:
        event = Event(event=name, room=self.name, run_id=self.run_id, time=self._time, count=self.count)
        if source is None:
            return event
        return msgspec.structs.replace(event, id=source.id, azimuth_deg=source.azimuth_deg, zone=source.zone)

    def _take(self, estimate: Estimate | None) -> Iterator[Event]:
        previous_count, self.estimate = self.count, estimate
        if self.count != previous_count:
            yield self.event("count_changed")
        ended, begun = self._turns.follow(estimate)
        yield from (self.event("talker_stopped", turn.source) for turn in ended)
        yield from (self.event("talker_started", turn.source) for turn in begun)
        yield from self._follow_main(estimate.sources if estimate else (), self._turns.step_s)

    def _follow_main(self, sources: Sequence[Source], step_s: float) -> Iterator[Event]:
        main = next((source for source in sources if self.main and source.id == self.main.id), None)
        floor_is_free = not (main and main.speaking)
        claims_s = self._claims_s = {
            source.id: max(
                0.0, self._claims_s.get(source.id, 0.0) + step_s * (floor_is_free if source.speaking else -1)
            )
            for source in sources
        }
        speaking = [source for source in sources if source.speaking]
        rival = max(speaking, key=lambda source: (claims_s[source.id], source.level_db), default=None)
        if floor_is_free and rival and claims_s[rival.id] >= self.hold_s - ROUNDING_S:
            yield self._announce("main_talker_changed", rival)
            claims_s.clear()
        elif self.main and not main:
            # While someone is taking over, "nobody" would send a camera to the wide shot and straight back.
            self._gone_s += step_s
            if max(claims_s.values(), default=0.0) < ROUNDING_S or self._gone_s > 2 * self.hold_s:
                yield self._announce("main_talker_changed", None)
        elif self.main and main:
            elsewhere = main.zone != self.main.zone
            self._elsewhere_s, self._gone_s = self._elsewhere_s + step_s if elsewhere else 0.0, 0.0
            if elsewhere and self._elsewhere_s >= self.hold_s - ROUNDING_S:
                yield self._announce("main_talker_moved", main)

    def _announce(self, name: EventName, main: Source | None) -> Event:
        self.main, self._elsewhere_s, self._gone_s = main, 0.0, 0.0
        return self.event(name, main)


class EventDetector:
    """Follows any number of rooms. `hold_s` is how long someone must have the floor to become the main talker."""

    def __init__(self, hold_s: float = HOLD_S) -> None:
        if not 0 <= hold_s <= 60:
            raise InputError(f"--hold {hold_s}: give from 0 to 60 seconds.")
        self.rooms: dict[str, Room] = {}
        self._hold_s = hold_s
        self._expired_at = 0.0
        self._clock = LogClock()

    def update(self, messages: Iterable[Message], now: float | None = None) -> list[Message | Event]:
        """These messages, each followed by its events, and then the events of rooms that fell silent.

        Call it a few times a second with all that has come, even if that is nothing. `now` is on a steady clock.
        """
        now = time.monotonic() if now is None else now
        items: list[Message | Event] = []
        for message in messages:
            items += [message, *self.room(message.room).hear(message, now)]
        if abs(now - self._expired_at) >= TICK_S:
            self._expired_at = now
            for room in self.rooms.values():
                items += room.expire(now)
        return items

    def replay(self, messages: Iterable[Message]) -> list[Message | Event]:
        """As `update`, for the next messages of a log or a `Pipeline`. Their own `time` is the clock."""
        items: list[Message | Event] = []
        for message in messages:
            now = self._clock.advance(message)
            if isinstance(message, Estimate):
                room = self.room(message.room, now)
                room.patience_s = max(STALE_S, 1.5 * spacing_s(message, room.estimate))
            items += self.update([], now) + self.update([message], now)
        return items

    def room(self, name: str, now: float = 0.0) -> Room:
        """The room of this name, which is added if it is new."""
        if name not in self.rooms:
            if len(self.rooms) >= MOST_ROOMS:
                del self.rooms[min(self.rooms.values(), key=lambda room: room._heard_at).name]
            self.rooms[name] = Room(name, self._hold_s, _heard_at=now)
        return self.rooms[name]


def events(messages: Iterable[Message], hold_s: float = HOLD_S) -> Iterator[Event]:
    """The events of every room: in a subscription for ever, or in any other messages until they end."""
    detector = EventDetector(hold_s)
    if isinstance(messages, Subscription):
        batches = (detector.update(messages.receive_all(TICK_S)) for _ in itertools.count())
    else:
        batches = (detector.replay([message]) for message in messages)
    return (item for batch in batches for item in batch if isinstance(item, Event))


async def events_async(messages: Subscription, hold_s: float = HOLD_S) -> AsyncIterator[Event]:
    """As `events`, for asyncio."""
    detector = EventDetector(hold_s)
    while True:
        for item in detector.update(await messages.receive_all_async()):
            if isinstance(item, Event):
                yield item
