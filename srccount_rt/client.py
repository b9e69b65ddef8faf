"""Read what services publish. This loads neither NumPy, numba nor PortAudio.

with subscribe("tcp://127.0.0.1:5556") as messages:
    for message in messages:    # or: async with ..., async for ...
        print(message)
"""

import logging
import math
import selectors
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import zmq

from srccount_rt.errors import InputError, SrccountError
from srccount_rt.messages import DEFAULT_ENDPOINT, MalformedMessage, Message, decode
from srccount_rt.transport.addresses import tcp_address
from srccount_rt.transport.keys import read_key_pair, read_public_key
from srccount_rt.transport.run_filter import SILENT_S, RunFilter

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

log = logging.getLogger(__name__)

TICK_S = 0.2
# ZeroMQ hangs up on a frame above this size without reading it. Smaller oversized ones are dropped singly.
MOST_FRAME_BYTES = 8 << 20
MOST_QUEUED = 16  # for each endpoint; the rest waits in the network's buffers
MOST_AT_ONCE = 100  # from one endpoint, before the others get their turn
WARNING_SPACING_S = 60

KeyFile = str | Path


class DropLog:
    """Counts malformed messages, and tells of them without flooding the log."""

    def __init__(self) -> None:
        self.count = 0
        self._quiet_until = -math.inf

    def add(self, origin: str, error: ValueError) -> None:
        self.count += 1
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + WARNING_SPACING_S
            log.warning("Dropped a malformed message from %s (%d so far): %s", origin, self.count, error)


@dataclass(eq=False)
class _Link:
    endpoint: str
    options: dict[int, bytes | int]
    socket: zmq.Socket | None = None
    renew_at: float = 0.0
    heard: bool = False


class Subscription:
    """Messages from one or more services, each once and in order. Use it from one thread or task at a time.

    Services may start later, and come and go. Malformed messages are dropped, and counted in `dropped.count`.
    """

    def __init__(self, links: list[_Link]) -> None:
        self.dropped = DropLog()
        self._links = links
        self._runs = RunFilter()
        self._ready: deque[Message] = deque()
        self._unread: set[_Link] = set()  # ZeroMQ signals a socket only once, until it has been read empty
        self._next_tick = 0.0
        self._thread: ThreadPoolExecutor | None = None
        self._selector = selectors.DefaultSelector()  # unlike zmq.Poller, its cost doesn't grow with idle sockets
        self._context = zmq.Context()
        self._context.set(zmq.MAX_SOCKETS, 3 * len(links) + 16)
        try:
            for link in links:
                self._connect(link)
        except SrccountError:
            self.close()
            raise

    @property
    def unheard(self) -> list[str]:
        """The endpoints from which no message has come yet."""
        return [link.endpoint for link in self._links if not link.heard]

    def receive(self, timeout_s: float | None = None) -> Message | None:
        """The next message, or None if none comes in time."""
        self._wait(math.inf if timeout_s is None else timeout_s)
        return self._ready.popleft() if self._ready else None

    def receive_all(self, timeout_s: float) -> list[Message]:
        """Every message that has come, waiting this long for the first."""
        self._wait(timeout_s)
        messages, self._ready = list(self._ready), deque()
        return messages

    async def receive_all_async(self) -> list[Message]:
        """As `receive_all`, for asyncio, with a wait of a fifth of a second."""
        await self._wait_async()
        messages, self._ready = list(self._ready), deque()
        return messages

    async def _wait_async(self) -> None:
        """Messages stay in `_ready` until they are returned, so cancelling this loses none."""
        import asyncio  # slow to load, and blocking readers do without
        from concurrent.futures import ThreadPoolExecutor

        self._thread = self._thread or ThreadPoolExecutor(1, "subscription")
        await asyncio.wrap_future(self._thread.submit(self._wait, TICK_S))

    def _wait(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while not self._ready:
            wait_s = 0 if self._unread else min(TICK_S, deadline - time.monotonic())
            self._unread.update(key.data for key, _ in self._selector.select(wait_s))
            now = time.monotonic()
            for link in list(self._unread):
                self._read(link, now)
            if now >= self._next_tick:
                self._tick(now)
            if now >= deadline:
                return

    def _read(self, link: _Link, now: float) -> None:
        assert link.socket
        for _ in range(MOST_AT_ONCE):
            try:
                frames = link.socket.recv_multipart(zmq.NOBLOCK)
            except zmq.Again:
                self._unread.discard(link)
                return
            link.renew_at = now + SILENT_S
            try:
                self._ready += self._admit(frames, now)
                link.heard = True
            except MalformedMessage as error:
                self.dropped.add(link.endpoint, error)

    def _admit(self, frames: list[bytes], now: float) -> Iterable[Message]:
        return self._runs.admit(decode(frames), now)

    def _tick(self, now: float) -> None:
        self._next_tick = now + TICK_S
        self._ready += self._runs.settle(now)
        # ZeroMQ gives up for good after a huge frame or a refused key, and never notices a peer that lost power.
        for link in self._links:
            if now >= link.renew_at:
                self._connect(link)

    def _connect(self, link: _Link) -> None:
        if link.socket:
            self._selector.unregister(link.socket.FD)
            link.socket.close()
        try:
            link.socket = self._context.socket(zmq.SUB)
            for option, value in link.options.items():
                link.socket.set(option, value)
            link.socket.connect(link.endpoint)
        except zmq.ZMQError as error:
            raise SrccountError(f"Can't subscribe to {link.endpoint}: {error.strerror}.") from None
        self._selector.register(link.socket.FD, selectors.EVENT_READ, link)
        self._unread.add(link)
        link.renew_at = time.monotonic() + 2 * SILENT_S  # time for a handshake too

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown()
        self._selector.close()
        self._context.destroy(linger=0)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Message:
        self._wait(math.inf)
        return self._ready.popleft()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        while not self._ready:
            await self._wait_async()
        return self._ready.popleft()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)


def subscribe(
    *endpoints: str, key: KeyFile | None = None, server_key: KeyFile | Sequence[KeyFile] = ()
) -> Subscription:
    """Subscribe to these services, or to the one on this machine.

    For encrypted services, `key` is the reader's own .key_secret file, and `server_key` is the services' .key
    file: one for all, or one for each endpoint.
    """
    return Subscription(links_to(endpoints or (DEFAULT_ENDPOINT,), key, server_key))


def links_to(endpoints: Sequence[str], key: KeyFile | None, server_key: KeyFile | Sequence[KeyFile]) -> list[_Link]:
    server_keys = [server_key] if isinstance(server_key, KeyFile) else list(server_key)
    if bool(key) != bool(server_keys):
        raise InputError("Encryption needs both --key (your .key_secret file) and --server-key (the service's .key).")
    if len(server_keys) not in (0, 1, len(endpoints)):
        raise InputError(f"{len(server_keys)} server keys for {len(endpoints)} endpoints. Give one, or one for each.")
    shared: dict[int, bytes | int] = {
        zmq.SUBSCRIBE: b"",
        zmq.LINGER: 0,
        zmq.MAXMSGSIZE: MOST_FRAME_BYTES,
        zmq.RCVHWM: MOST_QUEUED,
    }
    if key:
        shared[zmq.CURVE_PUBLICKEY], shared[zmq.CURVE_SECRETKEY] = read_key_pair(Path(key))
    links = {}
    for index, endpoint in enumerate(endpoints):
        address = tcp_address(endpoint)
        if address and (address.host == "*" or not address.port):
            raise InputError(f"{endpoint} is an address to bind to. Give the service's own, like {DEFAULT_ENDPOINT}.")
        options = shared | {zmq.IPV6: bool(address and ":" in address.host)}
        if server_keys:
            options[zmq.CURVE_SERVERKEY] = read_public_key(Path(server_keys[index % len(server_keys)]))
        links[endpoint] = _Link(endpoint, options)
    return list(links.values())
