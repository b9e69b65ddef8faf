"""Delivers VISCA commands by Sony's VISCA over IP: UDP, with a header, a sequence number and retransmission."""

import logging
import socket
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from srccount_rt.transport.addresses import destination, resolve

log = logging.getLogger(__name__)

PORT = 52381
HEADER = struct.Struct(">HHI")  # payload type, payload length, sequence number
COMMAND, REPLY, CONTROL, CONTROL_REPLY = 0x0100, 0x0111, 0x0200, 0x0201
RESET, WRONG_SEQUENCE, WRONG_MESSAGE = b"\x01", b"\x0f\x01", b"\x0f\x02"
ACKNOWLEDGED, COMPLETED, FAILED = 4, 5, 6  # the upper half of a reply's second byte
BUFFER_FULL, CANCELLED, NOT_EXECUTABLE = 0x03, 0x04, 0x41
ERRORS = {
    0x01: "a message length error. Check `model`",
    0x02: "a syntax error. Check `model`, `steps_per_deg`, `upside_down` and the presets' numbers",
    BUFFER_FULL: "that its command buffer is full",
    NOT_EXECUTABLE: "that it can't execute the command. Wake it from standby, or close its menu",
}
REPLY_S, TRIES = 0.2, 3
BUSY_RETRY_S, BUSY_S = 0.1, 3.0  # a camera may refuse commands until its last move ends
RETRY_S = 1.0
PROMPT_S = 0.05  # a reply nearly always comes sooner, and is looked for often until then
MOST_READ_AT_ONCE = 100


@dataclass
class _Message:
    """Sent, and not yet answered."""

    payload: bytes
    sent_at: float = 0.0
    tries: int = 0


class Visca:
    """Brings a camera to the newest shot, however long that takes. It never blocks: call `pump` often."""

    def __init__(self, address: str) -> None:
        self._address = destination(address, "the camera's `visca`", PORT)
        family, self._peer = resolve(self._address)
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._bound = False
        self._sequence = 0
        self._needs_reset = True
        self._wanted: list[bytes] = []
        self._accepted: dict[bytes, int] = {}  # the wanted packets that the camera took, with their numbers
        self._waiting: _Message | None = None
        self._send_at, self._shown_at = 0.0, time.monotonic()
        self._trouble: str | None = None

    def show(self, packets: Sequence[bytes], again: bool = True) -> None:
        """These replace any that are still undelivered. Unless `again`, one that the camera has is not repeated."""
        self._wanted, self._shown_at, self._send_at = list(packets), time.monotonic(), 0.0
        self._accepted = {packet: n for packet, n in self._accepted.items() if packet in packets and not again}
        if self._waiting and self._waiting.payload != RESET and self._waiting.tries > 1:
            self._waiting = None  # an old shot is not worth another try
        self.pump()

    @property
    def settled(self) -> bool:
        return len(self._accepted) == len(self._wanted)

    def pump(self) -> float:
        """Read replies and send what is due. Returns how soon to call again, in seconds."""
        now = time.monotonic()
        with suppress(OSError):  # nothing more to read
            for _ in range(MOST_READ_AT_ONCE):
                datagram, sender = self._socket.recvfrom(64)
                if sender[0] == self._peer[0] and len(datagram) > HEADER.size:
                    kind, _, sequence = HEADER.unpack_from(datagram)
                    self._hear(kind, sequence, datagram[HEADER.size :], now)
        if self._waiting and now - self._waiting.sent_at >= REPLY_S:
            self._time_out(self._waiting, now)
        if not (self._waiting or self.settled) and now >= self._send_at:
            self._sequence = 0 if self._needs_reset else (self._sequence + 1) % 2**32
            unsent = (packet for packet in self._wanted if packet not in self._accepted)
            self._waiting = _Message(RESET if self._needs_reset else next(unsent))
            self._send(self._waiting, now)
        if self._waiting and now - self._waiting.sent_at < PROMPT_S and not self._trouble:
            return 0.002
        return REPLY_S if self.settled else BUSY_RETRY_S

    def close(self) -> None:
        self._socket.close()

    def _send(self, message: _Message, now: float) -> None:
        message.sent_at, message.tries = now, message.tries + 1
        header = HEADER.pack(CONTROL if message.payload == RESET else COMMAND, len(message.payload), self._sequence)
        with suppress(OSError):  # without a route there is no reply either, and that is reported
            if not self._bound:
                self._bind()
            self._socket.sendto(header + message.payload, self._peer)

    def _bind(self) -> None:
        """Sony's cameras reply to their own port's number, not to the sender's. Listen only where the camera is."""
        with socket.socket(self._socket.family, socket.SOCK_DGRAM) as probe:
            probe.connect(self._peer)
            own_host = probe.getsockname()[0]
        try:
            self._socket.bind((own_host, 0 if own_host == self._peer[0] else self._address.port))
        except OSError:
            log.warning("UDP port %d is taken here, so the camera's replies may not arrive.", self._address.port)
            self._socket.bind((own_host, 0))
        self._bound = True

    def _time_out(self, message: _Message, now: float) -> None:
        if message.payload == RESET:  # not every camera answers it, and one that missed it will say so
            self._waiting, self._needs_reset = None, False
        elif message.tries < TRIES:
            self._send(message, now)  # under the same number, so that the camera can't do it twice
        else:
            self._needs_reset = True
            self._fail("doesn't answer. Check `visca`, and that VISCA over IP is switched on", now)

    def _hear(self, kind: int, sequence: int, payload: bytes, now: float) -> None:
        waiting = self._waiting
        if kind in (CONTROL, CONTROL_REPLY) and waiting:
            if payload == RESET == waiting.payload:
                self._waiting, self._needs_reset = None, False
            elif payload == WRONG_SEQUENCE:
                # After a retransmission it means that only the reply was lost. Otherwise the camera restarted, or
                # obeys another controller too. Our commands are all absolute, so it is safe to do one again.
                self._waiting, self._needs_reset = None, waiting.tries == 1
                if self._sequence == 1 and self._needs_reset:
                    self._fail("refuses our sequence numbers", now)
            elif payload == WRONG_MESSAGE:
                self._fail("doesn't understand our messages", now)
        elif kind == REPLY and len(payload) >= 3:
            if waiting and waiting.payload != RESET and sequence == self._sequence:
                self._waiting = None
                if waiting.payload in self._wanted:
                    self._accepted[waiting.payload] = sequence
            if packet := next((packet for packet, number in self._accepted.items() if number == sequence), None):
                self._answered(packet, payload, now)

    def _answered(self, packet: bytes, reply: bytes, now: float) -> None:
        """A command may also fail after it was acknowledged."""
        if reply[1] >> 4 == FAILED and reply[2] != CANCELLED:
            del self._accepted[packet]
            self._wanted.sort(key=packet.__eq__)  # it must not hold up the others
            if reply[2] in (BUFFER_FULL, NOT_EXECUTABLE) and now - self._shown_at < BUSY_S:
                self._send_at = now + BUSY_RETRY_S
            else:
                self._report(f"reports {ERRORS.get(reply[2], f'error {reply[2]:02X}h')}")
                self._send_at = now + RETRY_S
        elif reply[1] >> 4 == COMPLETED and self._trouble and self.settled:
            self._trouble = None
            log.warning("The camera at %s obeys again.", self._address)

    def _fail(self, trouble: str, now: float) -> None:
        self._waiting, self._send_at = None, now + RETRY_S
        self._accepted.clear()  # it may have restarted
        self._report(trouble)

    def _report(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            log.warning("The camera at %s %s. Retrying.", self._address, trouble)
