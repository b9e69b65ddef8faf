"""Meetings as a table, JSON or CSV. Times are this machine's local ones, except in JSON."""

import csv
import io
from collections.abc import Sequence
from datetime import datetime

import msgspec

from srccount_rt._util.text import printable
from srccount_rt.readers.meetings.meeting import Meeting
from srccount_rt.reports import words

CSV_COLUMNS = "room,start,end,id,zone,azimuth_deg,talk_s,turns,elevation_deg,x_m,y_m,z_m,position_spread_m"


def as_table(meetings: Sequence[Meeting]) -> str:
    blocks = (
        "\n".join([f"{printable(meeting.room)}: {heading(meeting)}", *words.table(words.seat_columns(meeting)), ""])
        for meeting in meetings
    )
    return "\n".join(blocks) or "No meetings.\n"


def heading(meeting: Meeting) -> str:
    start, end = local(meeting.start), local(meeting.end)
    when = f"{start:%a %Y-%m-%d %H:%M} to {end:{'%H:%M' if end.date() == start.date() else '%a %H:%M'}}"
    seats = words.plural(len(meeting.seats), "seat")
    turns = words.plural(sum(seat.turns for seat in meeting.seats.values()), "turn")
    return f"{when} ({words.length(meeting.end - meeting.start)}), {seats}, {turns}"


def local(unix_s: float) -> datetime:
    return datetime.fromtimestamp(unix_s).astimezone()


def as_json(meetings: Sequence[Meeting]) -> str:
    return msgspec.json.format(msgspec.json.encode([meeting.as_map() for meeting in meetings])).decode() + "\n"


def as_csv(meetings: Sequence[Meeting]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, CSV_COLUMNS.split(","), extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for meeting in meetings:
        start, end = (local(time).isoformat(timespec="seconds") for time in (meeting.start, meeting.end))
        common = {"room": words.spreadsheet_text(meeting.room), "start": start, "end": end}
        for seat in meeting.as_map()["seats"]:
            position = dict(zip(("x_m", "y_m", "z_m"), seat["position_m"] or (), strict=False))
            writer.writerow(common | seat | position | {"zone": words.spreadsheet_text(seat["zone"])})
    return text.getvalue()
