"""Meetings as one HTML file that loads nothing and runs nothing."""

import itertools
from collections.abc import Iterator, Sequence
from html import escape
from importlib import resources
from string import Template

from srccount_rt._util.text import printable
from srccount_rt.readers.meetings.meeting import Meeting, Seat
from srccount_rt.reports import words
from srccount_rt.reports.meetings import heading, local

STRIP_UNITS = 2000  # along a timeline: finer than a screen


def as_html(meetings: Sequence[Meeting]) -> str:
    """The meetings must have their turns."""
    parts = []
    for room, its_meetings in itertools.groupby(meetings, key=lambda meeting: meeting.room):
        parts.append(f'<h2 dir="auto">{escape(printable(room))}</h2>')
        parts += ("\n".join(_section(meeting)) for meeting in its_meetings)
    rooms = words.plural(len({meeting.room for meeting in meetings}), "room")
    totals = f"{words.plural(len(meetings), 'meeting')} in {rooms}." if meetings else "No meetings."
    template = Template((resources.files(__package__) / "meetings_page.html").read_text("utf-8"))
    return template.substitute(totals=totals, rooms="\n".join(parts))


def _section(meeting: Meeting) -> Iterator[str]:
    columns = words.seat_columns(meeting)
    start, end = local(meeting.start), local(meeting.end)
    yield f"<section><h3>{heading(meeting)}</h3><div><table><tr>"
    yield "".join(f"<th>{name}</th>" for name in columns)
    yield f'<th class="strip"><span>{start:%H:%M:%S}</span> <span>{end:%H:%M:%S %Z}</span></th></tr>'
    for seat, *cells in zip(meeting.in_order(), *columns.values(), strict=True):
        figures = "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        yield f'<tr>{figures}<td class="strip">{_strip(meeting, seat)}</td></tr>'
    yield "</table></div></section>"


def _strip(meeting: Meeting, seat: Seat) -> str:
    scale, origin = STRIP_UNITS / max(meeting.end - meeting.start, 1e-3), meeting.start
    strokes = "".join(
        [f"M{int((turn[0] - origin) * scale)} 1h{int((turn[1] - turn[0]) * scale) + 1}" for turn in seat.spoken]
    )
    return (
        f'<svg viewBox="0 0 {STRIP_UNITS} 2" preserveAspectRatio="none" role="img" '
        f'aria-label="When seat {seat.id} spoke"><path d="{strokes}"/></svg>'
    )
