"""A recording's meetings and problems, in a few lines for a person to read."""

from collections.abc import Iterable, Sequence

import numpy as np

from srccount_rt._util.text import printable
from srccount_rt.arrays.angles import turn_deg
from srccount_rt.frontend.grid import WINDOW_S
from srccount_rt.readers.meetings.meeting import Meeting, Seat
from srccount_rt.reports import words
from srccount_rt.reports.timeline import Sound, Spans, Timeline
from srccount_rt.reports.words import clock, length, plural

STRIP_CELLS = 30
STRIP_MARKS = "·▂▄▆█"  # by the share of a cell's time that was speech
WALK_DEG = 25  # someone who ends this far from where they began is shown as having moved
MOST_SPANS_SHOWN = 3


def summary(timeline: Timeline, name: str, setting: str) -> str:
    meetings = timeline.meetings()
    lines = [f"{name}: {length(timeline.duration_s)}, {setting}", _headline(timeline, meetings)]
    for number, meeting in enumerate(meetings, 1):
        lines.append("")
        start_s, end_s = 0.0, timeline.duration_s
        if len(meetings) > 1:
            start_s, end_s = meeting.start, meeting.end
            lines.append(f"Meeting {number}, {clock(start_s)} to {clock(end_s)}: {plural(len(meeting.seats), 'seat')}.")
        lines += _seat_table(timeline, meeting, start_s, end_s)
    notes = [f"{printable(problem.detail)} ({_times(spans)})" for problem, spans in timeline.problems.items()]
    if timeline.unknown.spans and timeline.most_count is not None:
        notes.append(f"the count is unknown for {length(timeline.unknown.total_s)} ({_times(timeline.unknown)})")
    if notes:
        lines += ["", *(f"  ! {note}" for note in notes)]
    return "\n".join(lines) + "\n\n"


def _headline(timeline: Timeline, meetings: Sequence[Meeting]) -> str:
    if timeline.most_count is None:
        return "The count is unknown: " + ("the sound can't be used." if timeline.problems else "too little sound.")
    if not meetings:
        return "Nobody spoke."
    at_most = f"at most {timeline.most_count} heard in any {WINDOW_S:g} s"
    if len(meetings) > 1:
        return f"{len(meetings)} meetings, with {at_most}."
    return "1 seat." if len(meetings[0].seats) == 1 else f"{len(meetings[0].seats)} seats, {at_most}."


def _seat_table(timeline: Timeline, meeting: Meeting, start_s: float, end_s: float) -> Iterable[str]:
    seats = meeting.in_order()
    sounds = [timeline.sounds[meeting, seat.talker_id] for seat in seats]
    axis = clock(start_s) + clock(end_s).rjust(STRIP_CELLS - len(clock(start_s)))
    columns = {
        "azimuth": list(map(_whereabouts, seats, sounds)),
        "level": [f"{sound.level_db:.0f} dB" for sound in sounds],
        "sure": [f"{sound.confidence:.0%}" for sound in sounds],
        axis: [_strip(seat, start_s, end_s) for seat in seats],
    }
    return words.table(words.seat_columns(meeting) | columns)


def _whereabouts(seat: Seat, sound: Sound) -> str:
    moved = abs(turn_deg(sound.first_deg, sound.last_deg)) >= WALK_DEG
    return "→".join(map(words.degrees, (sound.first_deg, sound.last_deg) if moved else (seat.place.azimuth_deg,)))


def _strip(seat: Seat, start_s: float, end_s: float) -> str:
    edges_s = np.linspace(start_s, end_s, STRIP_CELLS + 1)
    starts_s, ends_s = np.array([turn[:2] for turn in seat.spoken]).T
    spoken_before_s = (np.clip(edges_s[:, None], starts_s, ends_s) - starts_s).sum(axis=1)
    marks = np.ceil(np.diff(spoken_before_s) / np.diff(edges_s) * (len(STRIP_MARKS) - 1) - 1e-6)
    return "".join(STRIP_MARKS[int(mark)] for mark in marks)


def _times(spans: Spans) -> str:
    shown = [f"{clock(start_s)} to {clock(end_s)}" for start_s, end_s in spans.spans[:MOST_SPANS_SHOWN]]
    more = len(spans.spans) - len(shown)
    return (", ".join(shown) or "at the end") + f" and {more} more" * bool(more)
