"""Messages and events as JSON lines, as OSC, and as ODAS's tracked sources. Each gives a list of packets."""

from urllib.parse import quote

import msgspec
from pythonosc.osc_message_builder import OscMessageBuilder

from srccount_rt._util.text import printable
from srccount_rt.arrays.angles import heading
from srccount_rt.events import Event
from srccount_rt.messages import Estimate, Message, Source, Status

ODAS_SLOTS = 4  # as in every config file that comes with ODAS
ODAS_HOPS_PER_S = 125  # its clock counts hops, which are usually 128 samples at 16 kHz


def json_lines(item: Message | Event) -> list[bytes]:
    return [msgspec.json.encode(item) + b"\n"]


def osc(item: Message | Event) -> list[bytes]:
    """What is unknown is OSC's nil."""
    root = f"/srccount/{quote(item.room, safe='')}"  # in an address, a space or a wildcard would change the meaning
    if isinstance(item, Status):
        return [_osc(f"{root}/state", item.state)]
    if isinstance(item, Estimate):
        return [_osc(f"{root}/count", item.count), *(_osc_talker(f"{root}/talker", one) for one in item.sources)]
    event = _osc(f"{root}/event/{item.event}", item.id, item.azimuth_deg, item.zone, item.count)
    return [event, _osc(f"{root}/count", None)] if _is_loss(item) else [event]


def _osc_talker(address: str, source: Source) -> bytes:
    place = (source.azimuth_deg, source.elevation_deg, *(source.position_m or (None, None, None)))
    return _osc(address, source.id, int(source.speaking), *place, source.level_db, source.zone)


def _osc(address: str, *values: float | str | None) -> bytes:
    builder = OscMessageBuilder(address)
    for value in values:
        builder.add_arg(printable(value) if isinstance(value, str) else value)  # a NUL would end the string
    return builder.build().dgram


def _is_loss(item: Message | Event) -> bool:
    """Whether the count has become unknown, of which no estimate may tell."""
    return isinstance(item, Event) and item.event == "count_changed" and item.count is None


class OdasTracks:
    """The first room heard, laid out to the byte as ODAS does, since its readers split the stream on that layout."""

    def __init__(self) -> None:
        self._room: str | None = None
        self._slots: list[Source | None] = [None] * ODAS_SLOTS
        self._hops, self._stream_hops = 0, 0

    def __call__(self, item: Message | Event) -> list[bytes]:
        self._room = self._room or item.room
        if item.room != self._room or not (isinstance(item, Estimate) or _is_loss(item)):
            return []
        stream_hops = round(item.stream_time * ODAS_HOPS_PER_S) if isinstance(item, Estimate) else self._stream_hops
        self._hops += max(1, stream_hops - self._stream_hops)  # it goes on rising when the service restarts
        self._stream_hops = stream_hops
        self._seat(item.sources if isinstance(item, Estimate) else ())
        tracks = ",\n".join(map(_odas_track, self._slots))
        return [f'{{\n    "timeStamp": {self._hops},\n    "src": [\n{tracks}\n    ]\n}}\n'.encode()]

    def _seat(self, sources: tuple[Source, ...]) -> None:
        """A talker keeps their slot, unless they are silent and someone who speaks has none."""
        seated = {source.id for source in self._slots if source}
        ranked = sorted(sources, key=lambda source: (not source.speaking, source.id not in seated))
        chosen = {source.id: source for source in ranked[:ODAS_SLOTS]}
        self._slots = [chosen.pop(source.id, None) if source else None for source in self._slots]
        for source in chosen.values():
            self._slots[self._slots.index(None)] = source


def _odas_track(source: Source | None) -> str:
    number, tag, (x, y, z), activity = 0, "", (0.0, 0.0, 0.0), 0.0
    if source:
        number, tag = source.id or 2**31 - 1, "dynamic"  # 0 marks an empty slot
        x, y, z = heading(source.azimuth_deg, source.elevation_deg or 0.0)
        activity = source.confidence * source.speaking
    direction = f'"x": {x:.3f}, "y": {y:.3f}, "z": {z:.3f}'
    return f'        {{ "id": {number}, "tag": "{tag}", {direction}, "activity": {activity:.3f} }}'
