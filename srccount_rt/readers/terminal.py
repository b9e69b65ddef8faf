"""Rooms as a terminal shows them: a compass for one, a table for many."""

import math
from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from srccount_rt._util.text import printable
from srccount_rt.events import Room
from srccount_rt.messages import Sector, Source

RADIUS_ROWS = 7
CELL_ASPECT = 2.1  # a character is about twice as tall as it is wide
LEVEL_RANGE_DB = (-70, -10)
LEVEL_CELLS = 10
SIDE_BY_SIDE_COLUMNS = 120
COLOURS = ("cyan", "yellow", "magenta", "green", "bright_blue", "bright_red")
STATES = {
    "starting": ("starting", "yellow"),
    "ok": ("listening", "green"),
    "degraded": ("counting, with a problem", "yellow"),
    "no_signal": ("no usable sound", "red"),
    "no_device": ("no microphone array", "red"),
    "stopped": ("stopped", "red"),
}


class _Grid:
    """Characters placed by azimuth and distance from the middle."""

    def __init__(self) -> None:
        self._middle = (RADIUS_ROWS + 1, round(RADIUS_ROWS * CELL_ASPECT) + 6)
        self._cells = [[(" ", "")] * (2 * self._middle[1] + 1) for _ in range(2 * self._middle[0] + 1)]

    def put(self, azimuth_deg: float, radius_rows: float, text: str, style: str) -> None:
        angle = math.radians(azimuth_deg)
        row = self._middle[0] - round(radius_rows * math.sin(angle))
        first = self._middle[1] + round(radius_rows * CELL_ASPECT * math.cos(angle)) - (len(text) - 1) // 2
        self._cells[row][first : first + len(text)] = [(character, style) for character in text]

    def text(self) -> Text:
        return Text("\n", no_wrap=True).join(Text.assemble(*row) for row in self._cells)


def compass(
    sources: Iterable[Source], zones: Iterable[Sector] = (), marks_deg: Iterable[float] = (), middle: str = "+"
) -> Text:
    """The room from above, with 0° to the right. `marks_deg` are drawn as diamonds on the rim."""
    grid = _Grid()
    for azimuth_deg in range(0, 360, 10):
        grid.put(azimuth_deg, RADIUS_ROWS, "·", "dim")
    for zone in zones:
        for offset_deg in range(0, round((zone.to_deg - zone.from_deg) % 360 or 360) + 1, 2):
            grid.put(zone.from_deg + offset_deg, RADIUS_ROWS, *(("×", "dim") if zone.ignore else ("•", "blue")))
    for azimuth_deg, beyond_rows in ((0, 1.2), (90, 1), (180, 2), (270, 1)):
        grid.put(azimuth_deg, RADIUS_ROWS + beyond_rows, f"{azimuth_deg}°", "dim")
    for mark_deg in marks_deg:
        grid.put(mark_deg, RADIUS_ROWS, "◆", "bold")
    for source in sorted(sources, key=lambda source: source.speaking):
        colour = _colour(source)
        for radius_rows in (1.5, 2.5, 3.5, 4.5) if source.speaking else ():
            grid.put(source.azimuth_deg, radius_rows, "•", colour)
        label = f"[{source.id % 1000}]" if source.speaking else str(source.id % 1000)
        grid.put(source.azimuth_deg, RADIUS_ROWS - 1.5, label, f"bold reverse {colour}" if source.speaking else colour)
    grid.put(0, 0, middle, "bold")
    return grid.text()


def _colour(source: Source) -> str:
    return COLOURS[source.id % len(COLOURS)]


def _state(room: Room) -> Text:
    if room.stale:
        return Text("no data: the service has gone silent", "red")
    return Text(*STATES[room.status.state if room.status else "starting"])


def _count(room: Room) -> str:
    return {None: "count unknown", 0: "nobody talking", 1: "1 talker"}.get(room.count, f"{room.count} talkers")


def _sources(room: Room) -> Sequence[Source]:
    return sorted(room.estimate.sources, key=lambda source: source.id) if room.estimate else ()


def _problems(room: Room) -> list[str]:
    return [printable(problem.detail or problem.code) for problem in room.status.problems] if room.status else []


def _notices(room: Room, far_end: bool = True) -> list[Text]:
    notices = [Text("audio is being sent", "bold red")] if room.status and room.status.sending_audio else []
    return notices + [Text("far end speaking", "cyan")] * bool(far_end and room.estimate and room.estimate.far_end)


def _place(source: Source) -> dict[str, str]:
    """Cells by heading, for what the array can tell."""
    cells = {} if source.elevation_deg is None else {"elev.": f"{round(source.elevation_deg):3}°"}
    return cells | ({"x, y (m)": "{:.1f}, {:.1f}".format(*source.position_m)} if source.position_m else {})


def _talker_table(room: Room, roomy: bool) -> Table:
    places = sorted({heading for source in _sources(room) for heading in _place(source)})
    with_level = roomy or not places
    headings = ("id", "azimuth", *places, *["level"] * with_level, *(("dB", "sure") if roomy else ()), "zone")
    table = Table(*headings, box=None, header_style="dim", padding=(0, 1 if roomy else 0, 0, 1))
    quietest_db, loudest_db = LEVEL_RANGE_DB
    for source in _sources(room):
        share = (source.level_db - quietest_db) / (loudest_db - quietest_db)
        cells = min(max(round(LEVEL_CELLS * share), 1), LEVEL_CELLS)
        table.add_row(
            Text(str(source.id), f"bold {_colour(source)}"),
            f"{round(source.azimuth_deg) % 360:3}°" + (f" ±{source.spread_deg:<2.0f}" if roomy else ""),
            *(_place(source).get(heading, "") for heading in places),
            *[Text((("█" if source.speaking else "░") * cells).ljust(LEVEL_CELLS), _colour(source))] * with_level,
            *((f"{source.level_db:3.0f}", f"{source.confidence:4.0%}") if roomy else ()),
            Text(printable(source.zone or ""), no_wrap=True, overflow="ellipsis"),
        )
    return table


def room_view(room: Room, width: int) -> RenderableType:
    heading = Text("   ").join([Text(printable(room.name), "bold"), Text(_count(room)), _state(room), *_notices(room)])
    notes = [Text(f"! {problem}", "yellow") for problem in _problems(room)]
    if room.status and room.status.dropped_frames:
        notes.append(Text(f"{room.status.dropped_frames} audio frames lost since the start", "dim"))
    body = Table.grid()
    body.add_column(no_wrap=True)
    body.add_row(
        compass(_sources(room), room.status.zones if room.status else (), middle="?" if room.count is None else "+"),
        Group("", _talker_table(room, roomy=width >= SIDE_BY_SIDE_COLUMNS)) if room.count else "",
    )
    return Group(heading, "", body, *notes)


def overview(rooms: Iterable[Room]) -> RenderableType:
    table = Table("room", "talkers", "directions", "health", box=None, header_style="dim")
    for room in sorted(rooms, key=lambda room: room.name):
        directions = (
            Text(f"{round(source.azimuth_deg) % 360}°", f"{'reverse ' * source.speaking}{_colour(source)}")
            for source in _sources(room)
        )
        table.add_row(
            Text(printable(room.name)),
            "?" if room.count is None else str(room.count),
            Text(" ").join(directions),
            Text("; ").join([_state(room), *_notices(room), *map(Text, _problems(room))]),
        )
    return table


def room_line(room: Room) -> str:
    """One line that changes only when the count or the health does, for a log."""
    health = [text.plain for text in (_state(room), *_notices(room, far_end=False))]
    return "; ".join([f"{printable(room.name)}: {_count(room)}", *health, *_problems(room)])
