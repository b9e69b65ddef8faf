"""Results for other programs: JSON lines, CSV and RTTM, all in UTF-8."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import msgspec

from srccount_rt._util.text import printable
from srccount_rt.messages import Estimate, Message
from srccount_rt.reports.timeline import Timeline

CSV_HEADER = b"file,stream_time,count,id,azimuth_deg,spread_deg,confidence,level_db,speaking,zone\n"

_ENCODER = msgspec.json.Encoder()


def json_lines(messages: Sequence[Message], path: str) -> bytes:
    """The published maps, each with `file` added."""
    ending = f',"file":{json.dumps(path)}}}\n'.encode()  # json, unlike msgspec, can spell a name that is not UTF-8
    return b"".join(_ENCODER.encode(message)[:-1] + ending for message in messages)


def csv_lines(messages: Sequence[Message], path: str) -> bytes:
    """A row for each source of each estimate, and one for an estimate without any. An unknown count is empty."""
    text = io.StringIO()
    writer, file = csv.writer(text, lineterminator="\n"), _cell(path)
    for message in messages:
        if isinstance(message, Estimate):
            start = (file, round(message.stream_time, 6), message.count)
            rows: list[tuple[object, ...]] = [
                (s.id, s.azimuth_deg, s.spread_deg, s.confidence, s.level_db, int(s.speaking), _cell(s.zone))
                for s in message.sources
            ]
            writer.writerows(start + row for row in rows or [(None,) * 7])
    return text.getvalue().encode()


LINE_WRITERS = {"jsonl": json_lines, "csv": csv_lines}


def _cell(text: str | None) -> str | None:
    """A spreadsheet would run a cell that starts like a formula. The apostrophe marks it as text."""
    return text and "'" * text.lstrip().startswith(("=", "+", "-", "@")) + printable(text)


def rttm(timeline: Timeline, file_id: str) -> bytes:
    """A SPEAKER line for each turn, in order of time."""
    turns = sorted((*span, talker.id) for talker in timeline.talkers.values() for span in talker.turns.spans)
    return "".join(
        f"SPEAKER {file_id} 1 {start_s:.3f} {end_s - start_s:.3f} <NA> <NA> talker{talker_id} <NA> <NA>\n"
        for start_s, end_s, talker_id in turns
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
