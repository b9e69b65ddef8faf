"""The socket that talkers' audio leaves by, and its messages. See docs/voices.md."""

import time
from typing import ClassVar, Literal

import msgspec
import zmq

from srccount_rt.messages import MalformedMessage, Seconds, Whole
from srccount_rt.transport.publisher import Publisher

HEARTBEAT = [b"alive", b""]  # without it, a listener would take a silent room for a lost connection
HEARTBEAT_S = 1.0


class VoiceMessage(msgspec.Struct, frozen=True, kw_only=True, tag_field="type", tag="voice"):
    """The next piece of one talker's audio. Both times are those of its first sample."""

    v: Literal[1] = 1
    room: str
    run_id: str
    seq: Whole  # counts the pieces of all talkers together
    time: Seconds
    stream_time: Seconds
    id: Whole
    rate_hz: Whole = 16_000
    pcm: bytes  # mono, little-endian 16-bit integers


def decode_voice(frames: list[bytes]) -> VoiceMessage:
    try:
        return msgspec.msgpack.decode(frames[-1], type=VoiceMessage)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise MalformedMessage(f"not a voice: {error}. Give the endpoint of `run --voices`.") from None


class VoicePublisher(Publisher):
    """ZeroMQ drops what a slow listener has no room for, and the listener sees that in `seq`."""

    flag, exposes = "--voices", "hear what is said here"
    queue_limits: ClassVar[dict[int, int]] = {zmq.SNDHWM: 100, zmq.SNDBUF: 2**16}  # some seconds of audio
    _heartbeat_at_s = 0.0

    def publish_voice(self, message: VoiceMessage) -> None:
        self._send([f"{message.room}/voice".encode(), msgspec.msgpack.encode(message)])

    def serve(self, timeout_s: float = 0.0) -> None:
        super().serve(timeout_s)
        if time.monotonic() >= self._heartbeat_at_s + HEARTBEAT_S:
            self._heartbeat_at_s = time.monotonic()
            self._send(HEARTBEAT)
