"""The ZeroMQ socket that the service's messages leave by."""

import errno
import os
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self, cast

import zmq

from srccount_rt.errors import InputError, SrccountError
from srccount_rt.messages import COUNTING_STATES, DEFAULT_ENDPOINT, Estimate, Message, encode
from srccount_rt.transport.addresses import Address, is_loopback, tcp_address

if TYPE_CHECKING:
    from srccount_rt.transport.security import Security

LINGER_MS = 300  # long enough for `stopped` to leave, and short enough that a stalled subscriber can't hold up exit
MOST_INCOMING_BYTES = 4096  # subscribers send only handshakes and topics
MOST_INCOMING_AT_ONCE = 5000
REPLAY_SPACING_S = 0.05  # a replay goes to everyone, so a crowd of newcomers shares one
SUBSCRIBE = b"\x01"
_MORE, _READABLE = int(zmq.SNDMORE), int(zmq.POLLIN)  # as enums, they are slow to combine


class Publisher:
    """Publishes one room's messages and never blocks. Use it from one thread at a time.

    It is bound on creation; `endpoint` then holds the address, with any wildcard port filled in.
    """

    flag, exposes = "--bind", "see when people talk here"  # for error messages
    queue_limits: ClassVar[dict[int, int]] = {}  # socket options, which must be set before it is bound

    def __init__(
        self, endpoint: str = DEFAULT_ENDPOINT, *, security: "Security | None" = None, insecure: bool = False
    ) -> None:
        address = tcp_address(endpoint)
        if address and not is_loopback(address.host) and not (security or insecure):
            raise InputError(
                f"{endpoint} would let anyone on the network {self.exposes}. "
                "Encrypt it with --key and --allow, or add --insecure."
            )
        self._current: dict[str, list[bytes]] = {}  # the newest frames of each type
        self._counted = False  # whether the newest estimate has a count
        self._replay_wanted = False
        self._replayed_at = 0.0
        with ExitStack() as stack:
            context = stack.enter_context(zmq.Context())
            self._socket = stack.enter_context(context.socket(zmq.XPUB))
            self._socket.linger = LINGER_MS
            self._socket.maxmsgsize = MOST_INCOMING_BYTES
            self._socket.xpub_verbose = True  # tell of every subscriber, not only of a topic's first
            self._socket.tcp_keepalive = True
            for option, value in self.queue_limits.items():
                self._socket.set(option, value)
            if security:
                stack.enter_context(security.guarding(self._socket))
            try:
                if address:
                    self._bind_tcp(address)
                else:
                    self._bind_ipc(endpoint, stack)
            except (zmq.ZMQError, OSError) as error:
                raise _bind_error(endpoint, self.flag, error.errno or 0) from None
            self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
            self._cleanup = stack.pop_all()

    def _bind_tcp(self, address: Address) -> None:
        if address.host.lower() == "localhost":  # ZeroMQ binds to numbers and interfaces, not to names
            address = address._replace(host="127.0.0.1")
        self._socket.ipv6 = ":" in address.host
        self._socket.bind(f"tcp://{address}")

    def _bind_ipc(self, endpoint: str, stack: ExitStack) -> None:
        """ZeroMQ deletes whatever is at the path, be it a document or a live service, so look first."""
        import fcntl  # not on Windows

        path = Path(endpoint.removeprefix("ipc://"))
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)  # two services that start together take turns
            if os.path.lexists(path) and not path.is_socket():
                raise InputError(f"{endpoint} would replace {path}, which is not a socket. Bind to another path.")
            with socket.socket(socket.AF_UNIX) as probe, suppress(FileNotFoundError, ConnectionRefusedError):
                probe.settimeout(1)
                probe.connect(str(path))
                raise OSError(errno.EADDRINUSE, "in use")
            self._socket.bind(endpoint)
        finally:
            os.close(folder)
        stack.callback(path.absolute().unlink, missing_ok=True)

    def publish(self, message: Message) -> None:
        frames = encode(message)
        self._current[message.type] = frames
        if isinstance(message, Estimate):
            self._counted = message.count is not None
        elif self._counted and message.state not in COUNTING_STATES:
            self._current.pop("estimate", None)  # a late joiner must not get a count from before the fault
        self._send(frames)

    def serve(self, timeout_s: float = 0.0) -> None:
        """Give new subscribers the current status and estimate, waiting up to `timeout_s` for one to come.

        Call it at least ten times a second.
        """
        if self._socket.poll(round(1000 * timeout_s)) if timeout_s else self._has_input():
            with suppress(zmq.Again):
                for _ in range(MOST_INCOMING_AT_ONCE):
                    self._replay_wanted |= self._socket.recv(zmq.NOBLOCK).startswith(SUBSCRIBE)
        if self._replay_wanted and time.monotonic() - self._replayed_at >= REPLAY_SPACING_S:
            self._replay_wanted, self._replayed_at = False, time.monotonic()
            for kind in ("status", "estimate"):
                if kind in self._current:
                    self._send(self._current[kind])

    def _has_input(self) -> bool:
        return bool(cast(int, self._socket.get(zmq.EVENTS)) & _READABLE)

    def _send(self, frames: list[bytes]) -> None:
        """`send_multipart` spends longer checking its arguments than sending them."""
        topic, payload = frames
        self._socket.send(topic, _MORE)
        self._socket.send(payload)

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _bind_error(endpoint: str, flag: str, code: int) -> SrccountError:
    if code == errno.EADDRINUSE:
        return SrccountError(f"{endpoint} is already in use. Stop the service that has it, or give {flag} another.")
    if code in (errno.EADDRNOTAVAIL, errno.ENODEV):  # no InputError: it may be right, and not up yet
        return SrccountError(
            f"Can't bind to {endpoint}: this machine has no such IP address or interface now. "
            "Try again once the network is up, or give another."
        )
    return InputError(
        f"Can't bind to {endpoint}: {zmq.strerror(code)}. "
        "Give an IP address of this machine and a port above 1023, or a path in a folder that you can write to."
    )
