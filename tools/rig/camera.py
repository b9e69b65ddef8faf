"""A stand-in for a Sony camera, which checks every byte against the VISCA over IP protocol."""

import queue
import re
import socket
import threading
import time
from contextlib import suppress
from typing import NamedTuple, Self

NIBBLES = rb"([\x00-\x0f]{4})"
COMMANDS = {
    "aim": rb"\x81\x01\x06\x02([\x01-\x18])([\x00-\x17])" + NIBBLES + NIBBLES + rb"\xff",
    "zoom": rb"\x81\x01\x04\x47" + NIBBLES + rb"\xff",
    "recall": rb"\x81\x01\x04\x3f\x02([\x00-\x63])\xff",
}


class Done(NamedTuple):
    name: str
    values: tuple[int, ...]
    at: float  # Unix seconds


class StandIn:
    """`done` has the commands that it carried out, and `faults` the datagrams that broke the protocol.

    Set `asleep` to ignore everything, `error` to refuse commands with that code, or `lose_replies` to drop so many.
    """

    def __init__(self, host: str = "127.0.0.1", replies_to_own_port: bool = False) -> None:
        self.done: list[Done] = []
        self.news: queue.SimpleQueue[Done] = queue.SimpleQueue()  # the same, to wait for
        self.faults: list[bytes] = []
        self.asleep, self.error, self.fails_late, self.lose_replies = False, 0, False, 0
        self.last_sequence: int | None = None  # None until a reset, as after a restart
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((host, 0))
        self._socket.settimeout(0.1)
        self._port, self._replies_to_own_port = self._socket.getsockname()[1], replies_to_own_port
        self.address = f"{host}:{self._port}"
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def _run(self) -> None:
        while not self._stop.is_set():
            with suppress(TimeoutError):
                datagram, (host, port) = self._socket.recvfrom(100)
                replies = [] if self.asleep else self._answer(datagram)
                if replies and self.lose_replies:
                    self.lose_replies, replies = self.lose_replies - 1, []
                for kind, payload in replies:
                    reply = bytes.fromhex(kind) + len(payload).to_bytes(2) + datagram[4:8] + payload
                    self._socket.sendto(reply, (host, self._port if self._replies_to_own_port else port))

    def _answer(self, datagram: bytes) -> list[tuple[str, bytes]]:
        kind, sequence, payload = datagram[:2].hex(), int.from_bytes(datagram[4:8]), datagram[8:]
        if int.from_bytes(datagram[2:4]) == len(payload) and (kind, payload) == ("0200", b"\x01"):
            self.last_sequence = 0
            return [("0201", b"\x01")]
        found = [(name, m) for name, form in COMMANDS.items() if (m := re.fullmatch(form, payload))]
        if int.from_bytes(datagram[2:4]) != len(payload) or kind != "0100" or not found:
            self.faults.append(datagram)
            return [("0111", b"\x90\x60\x02\xff")]
        if self.last_sequence is None or sequence <= self.last_sequence:
            return [("0200", b"\x0f\x01")]
        self.last_sequence, acknowledged = sequence, ("0111", b"\x90\x41\xff")
        if self.error:
            return [acknowledged] * self.fails_late + [
                ("0111", bytes([0x90, 0x60 + self.fails_late, self.error, 0xFF]))
            ]
        name, fields = found[0]
        self.done.append(Done(name, tuple(map(_number, fields.groups())), time.time()))
        self.news.put(self.done[-1])
        return [acknowledged, ("0111", b"\x90\x51\xff")]

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self._socket.close()


def _number(field: bytes) -> int:
    return field[0] if len(field) == 1 else int.from_bytes(bytes.fromhex(field.hex()[1::2]), signed=True)
