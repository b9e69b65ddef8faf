"""The sockets that `relay` writes to. None of them blocks, so a stalled receiver harms nobody else."""

import logging
import os
import select
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from srccount_rt.events import Event, EventDetector
from srccount_rt.messages import Message, Status
from srccount_rt.readers.relay.formats import json_lines
from srccount_rt.transport.addresses import Address, listen, resolve
from srccount_rt.transport.publisher import Publisher

log = logging.getLogger(__name__)

MOST_CLIENTS = 100
MOST_BEHIND_BYTES = 1 << 20
RETRY_S, CONNECT_S = 1.0, 5.0
FIRST_RECEIVER_S, LAST_WRITE_S = 2.0, 1.0

Items = Sequence[Message | Event]
Format = Callable[[Message | Event], list[bytes]]


class Output:
    def wait_for_receiver(self, timeout_s: float) -> None:
        """Called before a log plays, so that a receiver that is about to connect gets all of it."""

    def send(self, items: Items) -> None:
        """Called at least ten times a second, with nothing if nothing has come."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class Datagrams(Output):
    def __init__(self, address: Address, packets: Format) -> None:
        self._address, self._packets = address, packets
        family, self._peer = resolve(address)
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._reported: set[int | None] = set()

    def send(self, items: Items) -> None:
        for packet in (packet for item in items for packet in self._packets(item)):
            try:
                self._socket.sendto(packet, self._peer)
            except OSError as error:
                if error.errno not in self._reported:
                    self._reported.add(error.errno)
                    log.warning("Can't send to %s: %s. Carrying on.", self._address, error.strerror)

    def close(self) -> None:
        self._socket.close()


class _Stream:
    """A TCP connection, and what it hasn't taken yet."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket, self._unsent = connection, bytearray()
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def write(self, payload: bytes) -> bool:
        """False if the receiver has gone or is far behind. The connection is then closed."""
        self._unsent += payload
        try:
            with suppress(BlockingIOError):
                if self._unsent:
                    del self._unsent[: self.socket.send(self._unsent)]
                    self.socket.recv(65536)  # control systems send keep-alives, which would otherwise pile up
            if len(self._unsent) <= MOST_BEHIND_BYTES:
                return True
        except OSError:
            pass
        self.socket.close()
        return False

    def close(self, deadline: float) -> None:
        with self.socket, suppress(OSError):
            self.socket.settimeout(max(0.0, deadline - time.monotonic()))
            self.socket.sendall(self._unsent)


class LineServer(Output):
    """Gives JSON lines to whoever connects, starting with each room's present status and estimate."""

    def __init__(self, address: Address, detector: EventDetector) -> None:
        self._listener, self._detector = listen(address, "--tcp"), detector
        self._listener.setblocking(False)
        self.address = address._replace(port=self._listener.getsockname()[1])
        self._clients: list[_Stream] = []

    def wait_for_receiver(self, timeout_s: float) -> None:
        select.select([self._listener], [], [], timeout_s)
        self.send(())

    def send(self, items: Items) -> None:
        if self._clients:
            lines = _joined(items, json_lines)
            self._clients = [client for client in self._clients if client.write(lines)]
        with suppress(OSError):  # nobody more is waiting
            for _ in range(MOST_CLIENTS):
                client = _Stream(self._listener.accept()[0])
                present = [
                    last for room in self._detector.rooms.values() for last in (room.status, room.estimate) if last
                ]
                if len(self._clients) >= MOST_CLIENTS:
                    client.socket.close()
                elif client.write(_joined(present, json_lines)):
                    self._clients.append(client)

    def close(self) -> None:
        self._listener.close()
        deadline = time.monotonic() + LAST_WRITE_S
        for client in self._clients:
            client.close(deadline)


class Caller(Output):
    """Connects to a program that listens, as ODAS does, but keeps trying while that program is away."""

    def __init__(self, address: Address, packets: Format) -> None:
        self._address, self._packets = address, packets
        self._family, self._peer = resolve(address)
        self._stream: _Stream | None = None
        self._connected = self._reported = False
        self._dialled_at = float("-inf")

    def wait_for_receiver(self, timeout_s: float) -> None:
        self._connect(timeout_s)

    def send(self, items: Items) -> None:
        payload = _joined(items, self._packets)
        if not self._connected:
            self._connect(0.0)
        if self._connected and self._stream and not self._stream.write(payload):
            self._fail("it went away or stopped reading")

    def _connect(self, timeout_s: float) -> None:
        if not self._stream and time.monotonic() - self._dialled_at >= RETRY_S:
            self._stream, self._dialled_at = _Stream(socket.socket(self._family)), time.monotonic()
            try:
                self._stream.socket.connect(self._peer)
            except BlockingIOError:
                pass
            except OSError as failure:
                self._fail(failure.strerror)
        if not self._stream:
            return
        if not select.select([], [self._stream.socket], [], timeout_s)[1]:
            if time.monotonic() - self._dialled_at > CONNECT_S:
                self._fail("no answer")
        elif error := self._stream.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self._fail(os.strerror(error))
        else:
            if self._reported:
                log.warning("Connected to %s.", self._address)
            self._connected, self._reported = True, False

    def _fail(self, cause: str | None) -> None:
        if self._stream:
            self._stream.socket.close()
        if not self._reported:
            log.warning("Can't send to %s: %s. Retrying.", self._address, cause)
        self._stream, self._connected, self._reported = None, False, True

    def close(self) -> None:
        if self._stream:
            self._stream.close(time.monotonic() + LAST_WRITE_S * self._connected)


class Republisher(Output):
    """ZeroMQ, as a service publishes it. With `ends`, each room says `stopped` on closing, as a service would."""

    def __init__(self, publisher: Publisher, ends: bool) -> None:
        self._publisher, self._ends = publisher, ends
        self._statuses: dict[str, Status] = {}

    def wait_for_receiver(self, timeout_s: float) -> None:
        self._publisher.serve(timeout_s)

    def send(self, items: Items) -> None:
        for item in items:
            if isinstance(item, Status) and self._ends:
                self._statuses[item.room] = item
            if not isinstance(item, Event):
                self._publisher.publish(item)
        self._publisher.serve()

    def close(self) -> None:
        for last in self._statuses.values():
            if last.state != "stopped":
                self._publisher.publish(replace(last, seq=last.seq + 1, time=time.time(), state="stopped", problems=()))
        self._publisher.close()


def _joined(items: Items, packets: Format) -> bytes:
    return b"".join(packet for item in items for packet in packets(item))
