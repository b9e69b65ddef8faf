"""Times, places and tables, as the reports spell them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from srccount_rt._util.text import printable
from srccount_rt.readers.meetings.meeting import Meeting, Seat
from srccount_rt.readers.meetings.place import Place

_FORMULA = re.compile(r"\s*[=+\-@]")


def clock(seconds: float) -> str:
    minutes, whole_s = divmod(round(seconds), 60)
    return f"{minutes}:{whole_s:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{whole_s:02}"


def length(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else clock(seconds)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def degrees(azimuth_deg: float) -> str:
    return f"{round(azimuth_deg) % 360}°"


def spreadsheet_text(text: str | None) -> str | None:
    """A spreadsheet would run a cell that starts like a formula. The apostrophe marks it as text."""
    return text and "'" * bool(_FORMULA.match(text)) + printable(text)


def seat_columns(meeting: Meeting) -> dict[str, list[str]]:
    """The figures of each seat, by heading. A figure that no seat has gets no column."""
    seats, total_s = meeting.in_order(), meeting.talk_s or 1.0
    columns = {
        "id": [str(seat.id) for seat in seats],
        "azimuth": [degrees(seat.place.azimuth_deg) for seat in seats],
        "elevation": [_elevation(seat.place) for seat in seats],
        "position (m)": [_position(seat.place) for seat in seats],
        "spoke": [length(seat.talk_s) for seat in seats],
        "share": [f"{seat.talk_s / total_s:.0%}" for seat in seats],
        "turns": [str(seat.turns) for seat in seats],
        "zone": [_zones(seat) for seat in seats],
    }
    return {heading: cells for heading, cells in columns.items() if any(cells)}


def table(columns: Mapping[str, Sequence[str]]) -> Iterable[str]:
    """Figures stand to the right. Zones come last, since nobody knows how wide their letters are."""
    padded = [_aligned([heading, *cells]) for heading, cells in columns.items() if heading != "zone"]
    if "zone" in columns:
        padded.append(["zone", *columns["zone"]])
    return ("  ".join(("", *row)).rstrip() for row in zip(*padded, strict=True))


def _aligned(cells: Sequence[str]) -> list[str]:
    width = max(map(len, cells))
    return [cell.rjust(width) for cell in cells]


def _elevation(place: Place) -> str:
    return "" if place.elevation_deg is None else f"{round(place.elevation_deg)}°"


def _position(place: Place) -> str:
    if place.position_m is None:
        return ""
    spread = "" if place.position_spread_m is None else f" ±{place.position_spread_m:.2f}"
    return ", ".join(f"{metres:z.2f}" for metres in place.position_m) + spread


def _zones(seat: Seat) -> str:
    """Someone who moved has the share of their own talk time beside each."""
    shares = {printable(name): seconds / seat.talk_s if seat.talk_s else 1.0 for name, seconds in seat.zones.items()}
    return ", ".join(
        name if share >= 0.995 else f"{name} {share:.0%}" for name, share in shares.items() if share >= 0.005
    )
