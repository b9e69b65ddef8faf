"""The settings of one room. docs/configuration.md describes each key."""

import itertools
import os
from pathlib import Path
from typing import Any

import msgspec

from srccount_rt._util.text import printable, suggestion
from srccount_rt._util.toml_file import read_toml
from srccount_rt.arrays.presets import preset_names
from srccount_rt.camera_config import Camera
from srccount_rt.errors import InputError
from srccount_rt.messages import DEFAULT_ENDPOINT, MOST_ROOM_M, Area, Sector, check_room_name

MODES = ("room", "paper")
MOST_ZONES = 64
MOST_ZONE_CHARACTERS = 100
MOST_CORNERS = 32


class Zone(msgspec.Struct, frozen=True):
    """A named part of the room: a sector, counter-clockwise from `from_deg` to `to_deg`, or an `area` on the floor."""

    name: str
    from_deg: float | None = None
    to_deg: float | None = None  # from 0 to 360 is the whole circle
    ignore: bool = False
    area: tuple[tuple[float, float], ...] | None = None  # corners, in metres

    def __post_init__(self) -> None:
        if not self.name.strip() or len(self.name) > MOST_ZONE_CHARACTERS:
            raise InputError(f"a zone's `name` needs 1 to {MOST_ZONE_CHARACTERS} characters.")
        zone = f'zone "{printable(self.name)}"'
        if self.area is not None:
            if (self.from_deg, self.to_deg) != (None, None):
                raise InputError(f"{zone} has both an `area` and degrees. Give one or the other.")
            _check_area(zone, self.area)
        elif self.from_deg is None or self.to_deg is None:
            raise InputError(f"{zone} needs `from_deg` and `to_deg`, or an `area`.")
        elif not (abs(self.from_deg) <= 360 and abs(self.to_deg) <= 360):
            raise InputError(f"{zone}: `from_deg` and `to_deg` are degrees, from -360 to 360.")
        elif self.from_deg == self.to_deg:
            raise InputError(f"{zone} has no width. Make `to_deg` differ from `from_deg`.")


def _check_area(zone: str, corners: tuple[tuple[float, float], ...]) -> None:
    if not 3 <= len(corners) <= MOST_CORNERS or any(len(corner) != 2 for corner in corners):
        raise InputError(f"{zone}: `area` lists 3 to {MOST_CORNERS} corners, each as [x, y].")
    if not all(abs(value) <= MOST_ROOM_M for corner in corners for value in corner):
        raise InputError(f"{zone}: the corners of `area` are in metres, within ±{MOST_ROOM_M:g}.")
    points = [complex(*corner) for corner in corners]

    def side(start: complex, end: complex, point: complex) -> float:
        return ((end - start).conjugate() * (point - start)).imag

    for (a, b), (c, d) in itertools.combinations(itertools.pairwise([*points, points[0]]), 2):
        if side(a, b, c) * side(a, b, d) < 0 and side(c, d, a) * side(c, d, b) < 0:
            raise InputError(f"{zone}: the edges of `area` cross. List its corners in order, going round it.")
    if abs(sum(side(points[0], *edge) for edge in itertools.pairwise(points))) < 1e-6:
        raise InputError(f"{zone}: the corners of `area` lie in one line, so it holds nothing.")


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """None means that nobody chose: `array` is then the device's preset, or the triangle."""

    room: str = "room"
    device: str | int | None = None
    playback_device: str | int | None = None
    array: str | None = None
    mode: str = "room"
    bind: str = DEFAULT_ENDPOINT
    metrics: str | None = None
    key: str | None = None
    allow: tuple[str, ...] = ()
    insecure: bool = False
    zones: tuple[Zone, ...] = ()
    camera: Camera | None = None

    def __post_init__(self) -> None:
        check_room_name(self.room)
        msgspec.structs.force_setattr(self, "mode", self.mode.lower())
        if self.mode not in MODES:
            raise InputError(f'unknown `mode` "{printable(self.mode)}". {suggestion(self.mode, MODES)}')
        if len(self.zones) > MOST_ZONES:
            raise InputError(f"{len(self.zones)} `zones` are more than the limit of {MOST_ZONES}. Join some.")
        for key, value in msgspec.structs.asdict(self).items():
            for item in value if isinstance(value, tuple) else (value,):
                if _is_unusable(item):
                    raise InputError(f"`{key}` can't be {item!r}. Give it another value, or leave it out.")

    @property
    def sectors(self) -> tuple[Sector, ...]:
        return tuple(
            Sector(zone.name, zone.from_deg, zone.to_deg, zone.ignore)
            for zone in self.zones
            if zone.from_deg is not None and zone.to_deg is not None
        )

    @property
    def areas(self) -> tuple[Area, ...]:
        return tuple(Area(zone.name, zone.area, zone.ignore) for zone in self.zones if zone.area)


def load_config(path: str | Path | None = None, **flags: Any) -> Config:
    """Read a config file, if there is one. Flags override its keys, unless they are None, False or ()."""
    config = Config() if path is None else _read_config(Path(path))
    chosen = {key: value for key, value in flags.items() if value is not None and value is not False and value != ()}
    return Config(**(msgspec.structs.asdict(config) | chosen))


def _is_unusable(value: object) -> bool:
    """No name, path or address is blank or holds a NUL, and no device's index is negative."""
    if isinstance(value, str):
        return not value.strip() or "\0" in value
    return isinstance(value, int) and value < 0


def _read_config(path: Path) -> Config:
    """Paths in a config file are relative to that file."""
    config = read_toml(path, Config, tables={"zones": Zone})

    def beside(name: str) -> str:
        return str(path.parent / os.path.expanduser(name))  # noqa: PTH111 (Path's own raises on an unknown user)

    return msgspec.structs.replace(
        config,
        array=config.array and (config.array if config.array.lower() in preset_names() else beside(config.array)),
        key=config.key and beside(config.key),
        allow=tuple(map(beside, config.allow)),
    )
