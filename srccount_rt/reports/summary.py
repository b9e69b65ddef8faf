"""A recording's talkers and problems, in a few lines for a person to read."""

from collections.abc import Sequence

import numpy as np

from srccount_rt._util.text import printable
from srccount_rt.arrays.angles import turn_deg
from srccount_rt.frontend.grid import WINDOW_S
from srccount_rt.reports.timeline import Spans, TalkerHistory, Timeline

STRIP_CELLS = 30
STRIP_MARKS = "·▂▄▆█"  # by the share of a cell's time that was speech
WALK_DEG = 25  # someone who ends this far from where they began is shown as having moved
MOST_SPANS_SHOWN = 3


def summary(timeline: Timeline, name: str, setting: str) -> str:
    lines = [f"{name}: {_length(timeline.duration_s)}, {setting}", _headline(timeline)]
    if timeline.talkers:
        lines += ["", *_talker_table(timeline)]
    notes = [f"{printable(problem.detail)} ({_times(spans)})" for problem, spans in timeline.problems.items()]
    if timeline.unknown.spans and timeline.most_count is not None:
        notes.append(f"the count is unknown for {_length(timeline.unknown.total_s)} ({_times(timeline.unknown)})")
    if notes:
        lines += ["", *(f"  ! {note}" for note in notes)]
    return "\n".join(lines) + "\n\n"


def _headline(timeline: Timeline) -> str:
    talkers = len(timeline.talkers)
    if timeline.most_count is None:
        return "The count is unknown: " + ("the sound can't be used." if timeline.problems else "too little sound.")
    if talkers <= 1:
        return "1 talker." if talkers else "Nobody spoke."
    return f"{talkers} talkers, at most {timeline.most_count} in any {WINDOW_S:g} s."


def _talker_table(timeline: Timeline) -> list[str]:
    talkers = sorted(timeline.talkers.values(), key=lambda talker: talker.id)
    spoken_s = sum(talker.turns.total_s for talker in talkers) or 1.0
    figures = {
        "id": [str(talker.id) for talker in talkers],
        "azimuth": [_whereabouts(talker) for talker in talkers],
        "spoke": [_length(talker.turns.total_s) for talker in talkers],
        "share": [f"{talker.turns.total_s / spoken_s:.0%}" for talker in talkers],
        "turns": [str(len(talker.turns.spans)) for talker in talkers],
        "level": [f"{talker.level_db:.0f} dB" for talker in talkers],
        "sure": [f"{talker.confidence:.0%}" for talker in talkers],
    }
    columns = [_aligned([heading, *cells]) for heading, cells in figures.items()]
    axis = _clock(0) + _clock(timeline.duration_s).rjust(STRIP_CELLS - len(_clock(0)))
    columns.append([axis, *(_strip(talker.turns, timeline.duration_s) for talker in talkers)])
    if any(talker.zones for talker in talkers):
        columns.append(["zone", *(printable(", ".join(talker.zones)) for talker in talkers)])
    return ["  ".join(("", *row)).rstrip() for row in zip(*columns, strict=True)]


def _aligned(cells: Sequence[str]) -> list[str]:
    width = max(map(len, cells))
    return [cell.rjust(width) for cell in cells]


def _whereabouts(talker: TalkerHistory) -> str:
    moved = abs(turn_deg(talker.first_deg, talker.last_deg)) >= WALK_DEG
    places_deg = (talker.first_deg, talker.last_deg) if moved else (talker.azimuth_deg,)
    return "→".join(f"{round(place_deg) % 360}°" for place_deg in places_deg)


def _strip(turns: Spans, duration_s: float) -> str:
    edges_s = np.linspace(0, duration_s, STRIP_CELLS + 1)
    spans_s = np.reshape(turns.spans, (-1, 2))
    spoken_before_s = (np.clip(edges_s[:, None], spans_s[:, 0], spans_s[:, 1]) - spans_s[:, 0]).sum(axis=1)
    marks = np.ceil(np.diff(spoken_before_s) / np.diff(edges_s) * (len(STRIP_MARKS) - 1) - 1e-6)
    return "".join(STRIP_MARKS[int(mark)] for mark in marks)


def _times(spans: Spans) -> str:
    shown = [f"{_clock(start_s)} to {_clock(end_s)}" for start_s, end_s in spans.spans[:MOST_SPANS_SHOWN]]
    more = len(spans.spans) - len(shown)
    return (", ".join(shown) or "at the end") + f" and {more} more" * bool(more)


def _length(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else _clock(seconds)


def _clock(seconds: float) -> str:
    minutes, whole_s = divmod(round(seconds), 60)
    return f"{minutes}:{whole_s:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{whole_s:02}"
