"""The server of the live page. The page itself is in page/.

The page asks for `/state` a few times a second, and keeps nothing itself. A stream would take one of the six
connections that a browser allows a host, and could hand over old news after a stall.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import resources
from typing import Self

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from srccount_rt import __version__
from srccount_rt.client import TICK_S
from srccount_rt.errors import InputError
from srccount_rt.events import EventDetector
from srccount_rt.readers.meetings.history import History, Query
from srccount_rt.readers.meetings.meeting import GAP_S, LONGEST_MEETING_S, Ended
from srccount_rt.readers.sources import Feed
from srccount_rt.readers.web.board import Board, News
from srccount_rt.readers.web.event_stream import EventStream
from srccount_rt.transport import addresses
from srccount_rt.transport.addresses import Address, HostCheck, listening_address

# Anyone can send a broken request. It gets its 400, and no traceback in our log.
log = logging.getLogger(__name__)
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))

BATCH_S = 0.02  # messages from many rooms share a write
MOST_PAST_MEETINGS = 20
CONTENT_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Read = Callable[[], News]  # blocks for a moment at most


def read_sources(feed: Feed, detector: EventDetector) -> News:
    return News(detector.update(feed.receive_all(TICK_S)), feed.unheard)


class Page:
    """Listens from creation until closed, and answers while `serve` runs."""

    def __init__(self, listen: str, *, insecure: bool = False, hosts: Sequence[str] = ()) -> None:
        address = listening_address(listen, "--listen", insecure)
        self._hosts = HostCheck(address, hosts)
        self._socket = addresses.listen(address, "--listen")
        self.url = f"http://{Address(address.host, self._socket.getsockname()[1])}/"
        self.stop = threading.Event()

    def serve(self, read: Read, detector: EventDetector, history: History | None = None, gap_s: float = GAP_S) -> None:
        """Run until interrupted, or until `stop` is set. `read` must keep `detector` up to date."""
        earlier = history.meetings(Query(since=time.time() - LONGEST_MEETING_S)) if history else []
        board, stream = Board(time.monotonic(), gap_s, earlier), EventStream()
        ended: list[Ended] = []

        def save_and_read() -> News:
            if history:
                history.save(ended)
            ended.clear()
            return read()

        async def run() -> None:
            app = _application(board, stream, history, self._hosts)
            runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=0.1, handler_cancellation=True)
            await runner.setup()
            try:
                await web.SockSite(runner, self._socket).start()
                while not self.stop.is_set():
                    news = await asyncio.to_thread(save_and_read)
                    ended.extend(board.update(news, time.monotonic()))
                    stream.broadcast(news.items, detector.rooms.values())
                    await asyncio.sleep(BATCH_S)
            finally:
                await runner.cleanup()

        try:
            asyncio.run(run())
        finally:
            if history:
                history.save(ended + board.finish())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()


def _application(board: Board, stream: EventStream, history: History | None, hosts: HostCheck) -> web.Application:
    files = {file.name: file.read_bytes() for file in (resources.files(__package__) / "page").iterdir()}

    def faults() -> list[str]:
        unwritten = history and history.fault and f"The history can't be written: {history.fault}."
        return [fault for fault in (board.fault(time.monotonic()), unwritten) if fault]

    @web.middleware
    async def check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not hosts.allows(request.headers.get("Host", "")):
            raise web.HTTPForbidden(text="This page doesn't answer to that host name. See --allow-host.\n")
        return await handler(request)

    async def state(request: web.Request) -> web.Response:
        rooms = board.snapshot(time.monotonic(), request.query.getall("room", []), request.query.get("open", ""))
        return _json(rooms | {"faults": faults(), "keep_days": history.keep_days if history else None})

    async def meetings(request: web.Request) -> web.Response:
        if not history:
            raise web.HTTPNotFound(text="No history is kept. See --history.\n")
        rooms = request.query.getall("room", [])
        try:
            found = await asyncio.to_thread(history.meetings, Query(rooms), MOST_PAST_MEETINGS)
        except InputError:
            raise web.HTTPServiceUnavailable(text="The history can't be read.\n") from None
        return _json([meeting.as_map() for meeting in found])

    async def health(_request: web.Request) -> web.Response:
        found, now = faults(), time.monotonic()
        heard = sum(not room.is_silent(now) for room in board.rooms.values())
        report = {"ok": not found, "faults": found, "version": __version__, "rooms": len(board.rooms), "heard": heard}
        return _json(report, status=503 if found else 200)

    async def file(request: web.Request) -> web.Response:
        name = request.match_info["name"] or "index.html"
        if name not in files:
            raise web.HTTPNotFound
        return web.Response(body=files[name], content_type=CONTENT_TYPES[name.split(".")[-1]], charset="utf-8")

    app = web.Application(middlewares=[check_host])
    app.on_response_prepare.append(_add_headers)
    app.router.add_get("/events", stream.handle, allow_head=False)
    for path, handler in {"/state": state, "/meetings": meetings, "/healthz": health, "/{name:[^/]*}": file}.items():
        app.router.add_get(path, handler)
    return app


def _json(content: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), status=status, content_type="application/json")


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


@contextmanager
def page_in_background(endpoint: str, listen: str = "127.0.0.1:8080") -> Iterator[str]:
    """Serve one service's page from a thread, and give its URL."""
    detector = EventDetector()
    with Page(listen) as page, Feed([endpoint]) as feed:
        thread = threading.Thread(target=page.serve, args=(lambda: read_sources(feed, detector), detector))
        thread.start()
        try:
            yield page.url
        finally:
            page.stop.set()
            thread.join()
