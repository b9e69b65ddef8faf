"""The server of the live page. The page itself is in page/."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import resources
from typing import Self

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from srccount_rt.client import TICK_S, Subscription, subscribe
from srccount_rt.errors import InputError, SrccountError
from srccount_rt.events import Event, EventDetector
from srccount_rt.messages import Message
from srccount_rt.readers.web.event_stream import EventStream
from srccount_rt.transport.addresses import Address, is_loopback, listening_address, parse_address

# Anyone can send a broken request. It gets its 400, and no traceback in our log.
log = logging.getLogger(__name__)
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))

BATCH_S = 0.02  # messages from many rooms share a write
CONTENT_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Feed = Callable[[], list[Message | Event]]  # blocks for a moment at most


def subscription_feed(messages: Subscription, detector: EventDetector) -> Feed:
    return lambda: detector.update(messages.receive_all(TICK_S))


class Page:
    """Listens from creation until closed, and answers while `serve` runs."""

    def __init__(self, listen: str, *, insecure: bool = False, hosts: Sequence[str] = ()) -> None:
        address = listening_address(listen, "--listen", insecure)
        self._hosts = {parse_address(host, "--allow-host", default_port=0).host.lower() for host in hosts}
        self._any_host = not (is_loopback(address.host) or hosts)
        try:
            self._socket = socket.create_server(
                address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET
            )
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
            raise SrccountError(f"Can't listen on {listen}: {cause}. Give another address with --listen.") from None
        self.url = f"http://{Address(address.host, self._socket.getsockname()[1])}/"
        self.stop = threading.Event()
        self._stream = EventStream()
        self._files = {file.name: file.read_bytes() for file in (resources.files(__package__) / "page").iterdir()}

    def serve(self, read: Feed, detector: EventDetector) -> None:
        """Run until interrupted, or until `stop` is set. `read` must keep `detector` up to date."""
        asyncio.run(self._serve(read, detector))

    async def _serve(self, read: Feed, detector: EventDetector) -> None:
        app = web.Application(middlewares=[self._check_host])
        app.on_response_prepare.append(_add_headers)
        app.router.add_get("/events", self._stream.handle, allow_head=False)
        app.router.add_get("/{name:[^/]*}", self._file)
        runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=0.1, handler_cancellation=True)
        await runner.setup()
        try:
            await web.SockSite(runner, self._socket).start()
            while not self.stop.is_set():
                self._stream.broadcast(await asyncio.to_thread(read), detector.rooms.values())
                await asyncio.sleep(BATCH_S)
        finally:
            await runner.cleanup()

    @web.middleware
    async def _check_host(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Another site can point a name of its own at 127.0.0.1, and read us through a visitor's browser."""
        try:
            host = parse_address(request.headers.get("Host", ""), "Host", default_port=0).host.lower()
        except InputError:
            host = ""
        if not (self._any_host or is_loopback(host) or host in self._hosts):
            raise web.HTTPForbidden(text="This page doesn't answer to that host name. See --allow-host.\n")
        return await handler(request)

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info["name"] or "index.html"
        if name not in self._files:
            raise web.HTTPNotFound
        return web.Response(body=self._files[name], content_type=CONTENT_TYPES[name.split(".")[-1]], charset="utf-8")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


@contextmanager
def page_in_background(endpoint: str, listen: str = "127.0.0.1:8080") -> Iterator[str]:
    """Serve one service's page from a thread, and give its URL."""
    detector = EventDetector()
    with Page(listen) as page, subscribe(endpoint) as messages:
        thread = threading.Thread(target=page.serve, args=(subscription_feed(messages, detector), detector))
        thread.start()
        try:
            yield page.url
        finally:
            page.stop.set()
            thread.join()
