"""What the service publishes, and its form on the wire. docs/messages.md describes each field."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from srccount_rt._util.text import printable
from srccount_rt.errors import InputError

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
MOST_MESSAGE_BYTES = 256 * 1024  # ten talkers take 1 kB
MOST_ROOM_CHARACTERS = 100
MOST_ROOM_M = 200.0  # from the origin, along x or y

# The bounds are checked on decoding only, where they also keep out NaN and infinity.
Whole = Annotated[int, Meta(ge=0, le=2**53)]  # exact in JavaScript too
Seconds = Annotated[float, Meta(ge=0, le=1e11)]
Finite = Annotated[float, Meta(ge=-1e9, le=1e9)]
Point = tuple[Finite, Finite, Finite]  # metres in the room's frame, with z above the floor
State = Literal["starting", "ok", "degraded", "no_signal", "no_device", "stopped"]
COUNTING_STATES = ("ok", "degraded")


class Source(msgspec.Struct, frozen=True, kw_only=True):
    """One talker."""

    id: Whole
    azimuth_deg: Annotated[float, Meta(ge=0, lt=360)]
    spread_deg: Annotated[float, Meta(ge=0, le=1e9)]
    confidence: Annotated[float, Meta(ge=0, le=1)]
    level_db: Finite
    speaking: bool
    zone: str | None = None
    elevation_deg: Annotated[float, Meta(ge=-90, le=90)] | None = None
    position_m: Point | None = None  # of the mouth
    position_spread_m: Annotated[float, Meta(ge=0, le=1e9)] | None = None


class Problem(msgspec.Struct, frozen=True):
    """Something wrong with the audio or the device."""

    code: str
    detail: str


class Sector(msgspec.Struct, frozen=True):
    """A configured zone, counter-clockwise from `from_deg` to `to_deg`."""

    name: str
    from_deg: Finite
    to_deg: Finite
    ignore: bool = False


class Area(msgspec.Struct, frozen=True):
    """A configured zone on the floor, with its corners in metres."""

    name: str
    area: tuple[tuple[Finite, Finite], ...]
    ignore: bool = False


class ArrayPlace(msgspec.Struct, frozen=True):
    """Which array listens, and where it is."""

    name: str
    mount: str | None = None
    at: Point | None = None
    rotation_deg: Finite = 0.0


class Envelope(msgspec.Struct, frozen=True, kw_only=True, tag_field="type"):
    """The fields of every message."""

    v: Literal[1] = 1
    room: Annotated[str, Meta(min_length=1, max_length=MOST_ROOM_CHARACTERS)]
    run_id: Annotated[str, Meta(max_length=100)]
    seq: Whole
    time: Seconds

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class Estimate(Envelope, frozen=True, kw_only=True, tag="estimate"):
    """Who spoke in the last five seconds."""

    stream_time: Seconds
    window_s: Seconds
    count: Whole | None
    sources: tuple[Source, ...]
    far_end: bool | None = None


class Status(Envelope, frozen=True, kw_only=True, tag="status"):
    """Whether the estimates can be trusted."""

    state: State
    problems: tuple[Problem, ...]
    dropped_frames: Whole
    zones: tuple[Sector, ...] = ()
    areas: tuple[Area, ...] = ()
    array: ArrayPlace | None = None
    arrays: tuple[ArrayPlace, ...] = ()  # those of a fused room, whose `array` is null
    version: str | None = None
    device: str | None = None
    channel_levels_db: tuple[Finite | None, ...] | None = None  # of each input channel; null for digital silence
    playback_channels: tuple[Whole, ...] = ()  # which of those are the loudspeaker's reference
    sending_audio: bool = False


Message = Estimate | Status

# Topic separators and wildcards, and what MQTT forbids in a topic: controls, surrogates and non-characters.
_PLANE_ENDS = "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
_NOT_IN_ROOM_NAME = re.compile(f"[/+#\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_PLANE_ENDS}]")
_MSGPACK = msgspec.msgpack.Decoder(Message)
_JSON = msgspec.json.Decoder(Message)


class MalformedMessage(ValueError):
    """Bytes from the network that are not one of our messages."""


def check_room_name(name: str) -> str:
    """The name, if it can go into ZeroMQ and MQTT topics."""
    if not 0 < len(name) <= MOST_ROOM_CHARACTERS:
        raise InputError(f"room: a name has 1 to {MOST_ROOM_CHARACTERS} characters, and this has {len(name)}.")
    if found := _NOT_IN_ROOM_NAME.search(name):
        raise InputError(f"room {name!r}: the name goes into topics, so it can't hold {found[0]!r}. Leave that out.")
    return name


def encode(message: Message) -> list[bytes]:
    """The two frames of a message: its topic and its MessagePack map."""
    return [f"{message.room}/{message.type}".encode(), msgspec.msgpack.encode(message)]


def decode(frames: Sequence[bytes]) -> Message:
    """The message in these frames. Raises MalformedMessage, and nothing else, whatever they hold."""
    if len(frames) != 2:
        raise MalformedMessage(f"{len(frames)} frames instead of 2")
    return _decode(_MSGPACK, *frames)


def decode_json(topic: bytes, payload: bytes) -> Message:
    """As `decode`, for a message that came through a broker. The topic is `<room>/<type>`."""
    return _decode(_JSON, topic, payload)


def _decode(decoder: Any, topic: bytes, payload: bytes) -> Message:
    if len(payload) > MOST_MESSAGE_BYTES:
        raise MalformedMessage(f"{len(payload)} bytes, and the limit is {MOST_MESSAGE_BYTES}")
    try:
        message: Message = decoder.decode(payload)
        check_room_name(message.room)
    except (msgspec.DecodeError, ValueError, RecursionError, MemoryError) as error:
        raise MalformedMessage(printable(str(error)[:200])) from None
    if topic != f"{message.room}/{message.type}".encode():
        raise MalformedMessage("the topic doesn't match the room and type")
    if isinstance(message, Estimate) and (message.count or 0) != len(message.sources):
        raise MalformedMessage("count doesn't match sources")
    return message
