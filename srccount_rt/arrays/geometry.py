"""Microphone arrays: where the microphones are, and which channel carries each. See docs/arrays.md."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

import numpy as np

from srccount_rt._util.text import printable, suggestion
from srccount_rt.errors import InputError
from srccount_rt.messages import MOST_ROOM_M, ArrayPlace

SPEED_OF_SOUND_M_S = 343.0

FEWEST_MICROPHONES, MOST_MICROPHONES = 2, 16
MOST_CHANNELS = 64
# Arrays from 1 cm to 1 m across, with a margin that still catches the 2 cm triangle written in centimetres.
LEAST_WIDTH_M, MOST_WIDTH_M = 0.008, 1.5
LEAST_SPACING_M = 0.001
MOST_DELAY_US = 1000.0
MOST_GAIN = 100.0
THIN = 0.05  # an array that reaches this much less far across than along is a line
MOST_HEIGHT_M = 20.0
LEAST_CEILING_M = 1.9  # a lower array is not above everyone's mouth

# Each matrix takes a point (x, y, z) of the board to where it is once mounted.
MOUNTS = {
    "table": np.eye(3),
    "ceiling": np.diag([1.0, -1, -1]),
    "wall": np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]]),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Array:
    """A microphone array, checked when it is made. Lists of one value for each microphone follow `positions_m`."""

    name: str = "array"
    positions_m: np.ndarray  # (mics, 3), moved so that their mean is the origin; any (mics, 2 or 3) list is taken
    channels: tuple[int, ...] | None = None
    playback_channels: tuple[int, ...] = ()
    mount: str | None = None  # a key of MOUNTS; `positions_m` describe the board as it lies on a table
    at: tuple[float, float, float] | None = None  # the centre in the room, in metres, with z above the floor
    rotation_deg: float = 0.0  # about the vertical, after `mount`
    gains: tuple[float, ...] = ()  # factors to apply, negative for an inverted microphone; ones if left out
    delays_us: tuple[float, ...] = ()  # lateness to undo; zeros if left out

    # What is known about a product on sale.
    description: str = ""
    device_names: tuple[str, ...] = ()
    input_channels: int | None = None
    rates_hz: tuple[int, ...] = ()
    channel_count_cure: str = ""
    dead_channel_cure: str = ""
    traps: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "positions_m", _checked_positions(self.positions_m))
        object.__setattr__(self, "gains", tuple(map(float, self.gains)) or (1.0,) * self.microphones)
        object.__setattr__(self, "delays_us", tuple(map(float, self.delays_us)) or (0.0,) * self.microphones)
        object.__setattr__(self, "mount", self.mount and self.mount.lower())
        object.__setattr__(self, "at", None if self.at is None else tuple(map(float, self.at)))
        _check_place(self)
        _check_corrections(self)
        _check_channels(self)

    @property
    def microphones(self) -> int:
        return len(self.positions_m)

    @property
    def mounted_m(self) -> np.ndarray:
        """(mics, 3): the positions once `mount` has turned the board, but before `rotation_deg`."""
        return self.positions_m @ MOUNTS[self.mount or "table"].T + 0.0

    @property
    def facing(self) -> np.ndarray:
        """(3,): where the sound holes point, in the frame of `mounted_m`. Talkers are on that side."""
        return MOUNTS[self.mount or "table"][:, 2]

    @cached_property
    def place(self) -> ArrayPlace:
        """As a status gives it. An array file's folder is this machine's business, so only its name goes out."""
        return ArrayPlace(printable(PurePath(self.name).name), self.mount, self.at, self.rotation_deg)

    @property
    def tells_positions(self) -> bool:
        """Whether its talkers get a `position_m`: it must look down on them, from a known place, and be no line."""
        extents_m = np.linalg.svd(self.positions_m[:, :2], compute_uv=False)
        return self.mount == "ceiling" and self.at is not None and bool(extents_m[1] > THIN * extents_m[0])

    @property
    def channels_needed(self) -> int:
        """How many channels to open on a device."""
        used = self.channels or range(self.microphones)
        return self.input_channels or max(*used, *self.playback_channels) + 1

    def microphone_channels(self, input_channels: int) -> tuple[int, ...]:
        """The channel of each microphone in audio of so many channels. Refuses audio that can't be this array's."""
        needed = self.channels_needed
        may_have_more = self.channels is not None and self.input_channels is None
        if input_channels == needed or (may_have_more and input_channels > needed):
            return self.channels or tuple(range(self.microphones))
        found = f"found {input_channels} channel{'s' * (input_channels != 1)}"
        wanted = f"the array {printable(self.name)} needs {'at least ' * may_have_more}{needed}"
        raise InputError(f"{found}, but {wanted}.\n{self._channel_count_cure(input_channels)}")

    def _channel_count_cure(self, input_channels: int) -> str:
        if input_channels < self.channels_needed and self.channel_count_cure:
            return printable(self.channel_count_cure)
        from srccount_rt.arrays.files import all_presets  # which imports this module

        fitting = [preset.name for preset in all_presets() if preset.channels_needed == input_channels]
        choose = "name the right array with --array" + (f", such as {' or '.join(fitting)}." if fitting else ".")
        if input_channels < self.channels_needed:
            return f"Record every microphone on a channel of its own, or {choose}"
        if self.input_channels is None:
            return f"List the microphones' `channels` (from 0) in an array file, or {choose}"
        return f"Describe this layout in an array file, with `channels` and no `input_channels`, or {choose}"


def _checked_positions(points: np.ndarray) -> np.ndarray:
    if not FEWEST_MICROPHONES <= len(points) <= MOST_MICROPHONES:
        raise InputError(
            f"`positions` lists {len(points)}; an array has {FEWEST_MICROPHONES} to {MOST_MICROPHONES} microphones. "
            "Give one [x, y, z] for each that you use."
        )
    # A missing z among heights of 0 is harmless; among heights above the floor it would bend the array.
    lengths = {len(point) for point in points}
    if lengths - {2, 3} or (len(lengths) > 1 and any(any(point[2:]) for point in points)):
        raise InputError("`positions` are [x, y] or [x, y, z]. Give z for every microphone, or for none.")
    positions_m = np.array([[*point, 0.0][:3] for point in points], dtype=float)
    if not (np.abs(positions_m) < 1e9).all():
        raise InputError("`positions` holds nan, inf or a huge value. Give each coordinate in metres.")
    # Rounding to a nanometre leaves no trace of where in the room's coordinates the array stood.
    positions_m = np.round(positions_m - positions_m.mean(axis=0), 9) + 0.0
    _check_shape(positions_m)
    positions_m.flags.writeable = False
    return positions_m


def _check_shape(positions_m: np.ndarray) -> None:
    baselines_m = positions_m[:, None] - positions_m  # (mics, mics, 3)
    distances_m = np.linalg.norm(baselines_m, axis=2)
    width_m = distances_m.max()
    if width_m > MOST_WIDTH_M or 0 < width_m < LEAST_WIDTH_M:
        cure = "divide centimetres by 100, or millimetres by 1000" if width_m > MOST_WIDTH_M else "2 cm is 0.02"
        raise InputError(
            f"`positions` make the array {width_m:.3g} m wide; the limits are {LEAST_WIDTH_M} and {MOST_WIDTH_M} m.\n"
            f"Positions are in metres: {cure}."
        )
    for first, second in np.argwhere(np.triu(distances_m < LEAST_SPACING_M, 1)):
        raise InputError(
            f"`positions` {first} and {second} (counted from 0) coincide. Give each microphone its own, in metres."
        )


def _check_place(array: Array) -> None:
    if array.mount is not None and array.mount not in MOUNTS:
        raise InputError(f'unknown `mount` "{printable(array.mount)[:80]}". {suggestion(array.mount, MOUNTS)}')
    plan_m = array.mounted_m[:, :2]
    if np.linalg.norm(plan_m[:, None] - plan_m, axis=2).max() < LEAST_WIDTH_M / 2:
        cure = (
            "On a wall, y is the height, so run it along x."
            if array.mount == "wall"
            else "In [x, y, z], z is the height."
        )
        raise InputError(
            f"`positions` form a vertical line, which hears every azimuth alike.\nLay the array flat. {cure}"
        )
    if array.at is None:
        return
    if len(array.at) != 3 or not (np.abs(array.at) <= MOST_ROOM_M).all() or not 0 <= array.at[2] <= MOST_HEIGHT_M:
        raise InputError(
            f"`at` is [x, y, z] in metres, with x and y within ±{MOST_ROOM_M:g} and z from 0 to {MOST_HEIGHT_M:g} "
            "above the floor."
        )
    if array.mount == "ceiling" and array.at[2] < LEAST_CEILING_M:
        raise InputError(
            f"`at` puts a ceiling array {array.at[2]:g} m above the floor. Its z must be {LEAST_CEILING_M} m or more."
        )


def _check_corrections(array: Array) -> None:
    for key in ("channels", "gains", "delays_us"):
        values = getattr(array, key)
        if values is not None and len(values) != array.microphones:
            raise InputError(f"`{key}` lists {len(values)} for {array.microphones} `positions`. Give one for each.")
    if not abs(array.rotation_deg) <= 720:
        raise InputError("`rotation_deg` is in degrees. Give a value from -360 to 360.")
    if not all(1 / MOST_GAIN <= abs(gain) <= MOST_GAIN for gain in array.gains):
        raise InputError(f"`gains` are factors, not dB. Give {1 / MOST_GAIN} to {MOST_GAIN:g}, negative to invert.")
    if not all(abs(delay_us) <= MOST_DELAY_US for delay_us in array.delays_us):
        raise InputError(f"`delays_us` are microseconds. Give values from -{MOST_DELAY_US:g} to {MOST_DELAY_US:g}.")


def _check_channels(array: Array) -> None:
    if array.playback_channels and array.channels is None:
        raise InputError("`playback_channels` needs `channels` too. List the channel (from 0) of each microphone.")
    if array.input_channels is not None and not array.microphones <= array.input_channels <= MOST_CHANNELS:
        raise InputError(f"`input_channels` must be from {array.microphones} to {MOST_CHANNELS}.")
    if array.channels is None and array.input_channels not in (None, array.microphones):
        raise InputError("`input_channels` exceeds the microphones. List the channel (from 0) of each in `channels`.")
    keys = "`channels` and `playback_channels`" if array.playback_channels else "`channels`"
    last = (array.input_channels or MOST_CHANNELS) - 1
    for channel, uses in Counter((*(array.channels or ()), *array.playback_channels)).items():
        if not 0 <= channel <= last:
            raise InputError(f"channel {channel} in {keys} does not exist. Channels count from 0 to {last}.")
        if uses > 1:
            raise InputError(f"channel {channel} is used twice in {keys}. List each channel once.")
