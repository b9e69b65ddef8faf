"""Messages and events as server-sent events, for any number of browsers."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from aiohttp import web

from srccount_rt.events import Event, Room
from srccount_rt.messages import Message

MOST_LISTENERS = 200
MOST_BACKLOG_BYTES = 4 << 20  # past this a listener is cut off; it reconnects, and starts from the present
KEEPALIVE_S = 5
TYPES = {"estimate", "status", "event"}

Record = tuple[str, str, bytes]  # room, type, and the bytes to send


def _record(item: Message | Event) -> Record:
    data = b"data: " + msgspec.json.encode(item) + b"\n\n"
    if isinstance(item, Event):
        return item.room, "event", b"event: event\n" + data
    return item.room, item.type, data


def _present(rooms: Iterable[Room]) -> Iterator[Message | Event]:
    """What a newcomer needs to know."""
    for room in rooms:
        yield from filter(None, [room.status, room.estimate])
        if room.stale:
            yield room.event("feed_stale")


@dataclass(eq=False)
class _Listener:
    request: web.Request
    rooms: set[str]  # empty for all
    types: set[str]
    greeted: bool = False
    backlog: bytearray = field(default_factory=bytearray)
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    def offer(self, records: list[Record]) -> None:
        # Judged by what it has left unread, so that one large batch doesn't cut off a listener that keeps up.
        if len(self.backlog) > MOST_BACKLOG_BYTES and self.request.transport:
            self.request.transport.abort()
            return
        for room, kind, data in records:
            if kind in self.types and (not self.rooms or room in self.rooms):
                self.backlog += data
        if self.backlog:
            self.woken.set()


class EventStream:
    def __init__(self) -> None:
        self._listeners: set[_Listener] = set()

    def broadcast(self, items: Iterable[Message | Event], rooms: Iterable[Room]) -> None:
        """`rooms` are as these items have left them."""
        records = list(map(_record, items)) if self._listeners else []
        for listener in self._listeners:
            listener.offer(records if listener.greeted else list(map(_record, _present(rooms))))
            listener.greeted = True

    async def handle(self, request: web.Request) -> web.StreamResponse:
        types = set(request.query.getall("type", TYPES))
        if types - TYPES:
            raise web.HTTPBadRequest(text="type is estimate, status or event.\n")
        if len(self._listeners) >= MOST_LISTENERS:
            raise web.HTTPServiceUnavailable(text=f"{MOST_LISTENERS} listeners are connected, which is the limit.\n")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
        listener = _Listener(request, set(request.query.getall("room", [])), types)
        self._listeners.add(listener)
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                await response.write(b"retry: 1000\n\n")
                while True:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(listener.woken.wait(), KEEPALIVE_S)
                    listener.woken.clear()
                    data, listener.backlog = listener.backlog, bytearray()
                    await response.write(data or b":\n\n")
        finally:
            self._listeners.remove(listener)
        return response
