"""Results for other programs: JSON lines, CSV and RTTM, all in UTF-8."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePath

import msgspec

from srccount_rt._util.text import printable
from srccount_rt.events import Event
from srccount_rt.messages import Estimate, Message, Source
from srccount_rt.reports.timeline import Timeline
from srccount_rt.reports.words import spreadsheet_text

CSV_HEADER = (
    b"file,stream_time,count,id,azimuth_deg,spread_deg,confidence,level_db,speaking,zone,"
    b"elevation_deg,x_m,y_m,z_m,position_spread_m\n"
)
_NOBODY = (None,) * (CSV_HEADER.count(b",") - 2)

_ENCODER = msgspec.json.Encoder()


def json_lines(messages: Sequence[Message | Event], path: str) -> bytes:
    """The published maps, each with `file` added."""
    ending = f',"file":{json.dumps(path)}}}\n'.encode()  # json, unlike msgspec, can spell a name that is not UTF-8
    return b"".join(_ENCODER.encode(message)[:-1] + ending for message in messages)


def csv_lines(messages: Sequence[Message], path: str) -> bytes:
    """A row for each source of each estimate, and one for an estimate without any. An unknown count is empty."""
    text = io.StringIO()
    writer, file = csv.writer(text, lineterminator="\n"), spreadsheet_text(path)
    for message in messages:
        if isinstance(message, Estimate):
            start = (file, round(message.stream_time, 6), message.count)
            writer.writerows(start + row for row in list(map(_cells, message.sources)) or [_NOBODY])
    return text.getvalue().encode()


def _cells(s: Source) -> tuple[object, ...]:
    heard = s.id, s.azimuth_deg, s.spread_deg, s.confidence, s.level_db, int(s.speaking), spreadsheet_text(s.zone)
    return *heard, s.elevation_deg, *(s.position_m or (None, None, None)), s.position_spread_m


LINE_WRITERS: dict[str, Callable[[Sequence[Message], str], bytes]] = {"jsonl": json_lines, "csv": csv_lines}


def rttm(timeline: Timeline, file_id: str, by_zone: bool = False) -> bytes:
    """A SPEAKER line for each turn, in order of time. Seats that would share a name have their ids added."""
    seats = [seat for meeting in timeline.meetings() for seat in meeting.seats.values()]
    names = {seat: _word(seat.zone) if by_zone and seat.zone else f"talker{seat.id}" for seat in seats}
    sharers = Counter(name for name, _ in {(name, seat.id) for seat, name in names.items()})
    turns = sorted(
        (start_s, end_s, seat.id, name if sharers[name] == 1 else f"{name}_{seat.id}")
        for seat, name in names.items()
        for start_s, end_s, *_ in seat.spoken
    )
    return "".join(
        f"SPEAKER {file_id} 1 {start_s:.3f} {end_s - start_s:.3f} <NA> <NA> {name} <NA> <NA>\n"
        for start_s, end_s, _, name in turns
    ).encode()


def rttm_ids(paths: Sequence[str]) -> dict[str, str]:
    """One word for each file: its name without folder or suffix, or its whole path where that would be shared."""
    stems = {path: _word(PurePath(path).stem or path) for path in paths}
    uses = Counter(stems.values())
    ids: dict[str, str] = {}
    taken: set[str] = set()
    for path, stem in stems.items():
        ids[path] = stem if uses[stem] == 1 else _word(path)
        while ids[path] in taken:  # "a b.wav" and "a_b.wav"
            ids[path] += "_"
        taken.add(ids[path])
    return ids


def _word(text: str) -> str:
    return printable(re.sub(r"\s", "_", text))
