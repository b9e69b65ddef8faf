"""Corrects an array's description from recordings of someone talking at known azimuths."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.angles import turn_deg, wrap_deg
from srccount_rt.arrays.geometry import LEAST_CEILING_M, Array
from srccount_rt.commissioning.alignment import Alignment, align, mirror_image
from srccount_rt.commissioning.arrivals import Arrivals
from srccount_rt.commissioning.check import CEILING_LIKE
from srccount_rt.commissioning.survey import Survey
from srccount_rt.errors import InputError
from srccount_rt.frontend.health.monitor import CLIPPING, GEOMETRY, MUTED, SHIFTED, TOO_FEW, name_channels
from srccount_rt.frontend.health.wavefront import US_PER_M, Wavefronts, width_m
from srccount_rt.localize.steering import Steering, steering_for

MOST_DIRECTIONS = 8

_LEAST_SPREAD_DEG = 25.0
_MOST_MISFIT = 4.0
_CARELESS_DEG, _MOST_OFF_DEG = 8.0, 25.0
_LEAST_GAIN_DB = 1.0
_CLEARLY_ASIDE = 0.35  # the sine of 20°, from a line
_TABLE_LIKE = 0.88  # the cosine of 28°
_MOUNT_PRICE = 6.0  # as those of `align`
_LATE_US, _MOST_BEND_DEG = 10.0, 4.0  # a small array is one whose azimuths such lateness bends further
_GROSS_TURN_DEG = 20.0  # no usual lateness passes for more
_MOST_ONE_SIDED = 0.5  # the length of the directions' mean


class Calibration(NamedTuple):
    array: Array
    changes: list[str]  # in words; none if the description was right
    doubts: list[str]


class MoreDirections(InputError):
    """The recordings fit a late microphone as well as a rotation."""

    def __init__(self, azimuth_deg: float) -> None:
        super().__init__(
            "from these directions, so small an array can't tell a late microphone from a rotation.\n"
            f"Add a recording from {azimuth_deg:g}°."
        )
        self.azimuth_deg = azimuth_deg


def default_directions(array: Array) -> list[float]:
    """As many as the array needs, and all in front of one that hears only a side."""
    if _is_one_sided(array):
        directions_deg = (45, 135, 90) if _is_small(array) else (45, 135)
        return [wrap_deg(array.rotation_deg + direction_deg) for direction_deg in directions_deg]
    return [45.0, 165.0, 285.0] if _is_small(array) else [45.0, 135.0]


def check_directions(azimuths_deg: Sequence[float]) -> None:
    """Refuse, before anyone has talked, directions that can't settle the matter."""
    if len(azimuths_deg) > MOST_DIRECTIONS:
        raise InputError(f"{len(azimuths_deg)} directions are too many. Give 2 to {MOST_DIRECTIONS}.")
    spreads_deg = [abs(turn_deg(2 * one, 2 * other)) / 2 for one, other in itertools.combinations(azimuths_deg, 2)]
    if max(spreads_deg, default=0) < _LEAST_SPREAD_DEG:
        given = "directions that are nearly alike or opposite" if spreads_deg else "one direction"
        other_deg = wrap_deg(azimuths_deg[0] + 90)
        raise InputError(
            f"{given} can't separate mirroring from rotation.\n"
            f"Add another, at about a right angle to the first, such as {other_deg:g}°."
        )


def usable_arrivals(survey: Survey) -> Arrivals:
    """Refuse a recording that would put its faults into the array file."""
    realigned = survey.channels != survey.array.microphone_channels(len(survey.peak))
    for problem in survey.problems:
        if problem.code not in (CLIPPING, GEOMETRY, MUTED, TOO_FEW) and not (problem.code == SHIFTED and realigned):
            raise InputError(f"{survey.name}: {problem.detail}.\nCure that first: `srccount check` says how.")
    if not survey.heard:
        raise InputError(f"{survey.name}: the microphones are silent.\nCure that first: `srccount check` says how.")
    if survey.arrivals is None or not survey.arrivals.bearings:
        raise InputError(f"{survey.name}: not enough clear speech.\nTalk for five seconds or more, from 1 to 2 m away.")
    return survey.arrivals


def calibrate(array: Array, azimuths_deg: Sequence[float], takes: Sequence[Arrivals]) -> Calibration:
    """takes: what `usable_arrivals` gave for each azimuth, which is in the room's frame."""
    check_directions(azimuths_deg)
    is_line = array.mount != "wall" and _steering(array).is_line  # a wall decides the side
    alignment, stretch = _align(array, is_line, np.array(azimuths_deg) - array.rotation_deg, takes)
    if alignment.misfit > _MOST_MISFIT or alignment.off_deg > _MOST_OFF_DEG:
        raise InputError(
            "no mount, rotation, mirroring or channel order makes the recordings fit these directions.\n"
            "Check the degrees given, that one person talked at a time, and the array's `positions`."
        )
    missing_deg, turned_deg = _missing_direction(array, azimuths_deg), abs(turn_deg(0.0, alignment.turn_deg))
    is_slight = (turned_deg or alignment.late_us.any()) and turned_deg < _GROSS_TURN_DEG and not alignment.mirrored
    if missing_deg is not None and _is_small(array) and is_slight:
        raise MoreDirections(missing_deg)
    corrections = _gain_corrections(array, takes)[alignment.order]
    corrected = _corrected(array, alignment, corrections, is_line)
    changes = _changes(array, corrected, alignment, corrections)
    if is_line and not _faces(corrected, azimuths_deg):
        corrected = _listed_backwards(corrected)
        changes.append("side: the line now faces the side on which you stood")
    doubts = []
    if alignment.off_deg > _CARELESS_DEG:
        doubts.append(
            "The talker's directions differ from those given, so the rotation is rough. Measure them, and repeat."
        )
    if missing_deg is not None and (alignment.late_us.any() or (_is_small(array) and changes)):
        doubts.append(f"A late microphone may have bent this. To be sure, repeat with {missing_deg:g}° too.")
    if alignment.mount == "table" and not is_line and stretch < (_TABLE_LIKE if alignment.mirrored else CEILING_LIKE):
        doubts.append(
            'The talker seemed steep. If the array hangs from the ceiling, set `mount = "ceiling"` and repeat.'
        )
    return Calibration(corrected, changes, doubts)


def _align(array: Array, is_line: bool, azimuths_deg: np.ndarray, takes: Sequence[Arrivals]) -> tuple[Alignment, float]:
    """The likeliest explanation under any mount that a flat board could have, and the talker's mean stretch."""
    bearings = [take.bearings[0] for take in takes]
    under = cache(lambda mount: align(array.positions_m, mount, is_line, azimuths_deg, bearings))
    board, described = Wavefronts(array.positions_m, np.array([0, 0, 1.0])), array.mount or "table"
    found = under(described)
    if is_flat_board := board.axes == 2 and np.ptp(array.positions_m[:, 2]) < 0.15 * board.width_m:
        other = under("table" if described == "wall" else "wall")
        found = other if other.score + _MOUNT_PRICE < found.score else found
    stretch = float(
        np.mean([board.fit(bearing.arrivals_us[found.order] - found.late_us).stretch for bearing in bearings])
    )
    # Turned over, a board is its own mirror image. Only the talker's elevation tells the two apart.
    if is_flat_board and found.mirrored and found.mount != "wall":
        may_hang = array.at is None or array.at[2] >= LEAST_CEILING_M
        if found.mount == "table" and stretch < CEILING_LIKE and may_hang:
            found = under("ceiling")
        elif found.mount == "ceiling" and stretch > _TABLE_LIKE:
            found = under("table")
    return found, stretch


def _is_small(array: Array) -> bool:
    bends_rad = np.linalg.norm(np.linalg.pinv(array.mounted_m[:, :2], rcond=0.15), axis=0) * _LATE_US / US_PER_M
    return bool(np.degrees(bends_rad.max()) > _MOST_BEND_DEG)


def _is_one_sided(array: Array) -> bool:
    return array.mount == "wall" or _steering(array).is_line


def _missing_direction(array: Array, azimuths_deg: Sequence[float]) -> float | None:
    """Lateness adds the same to every direction, so it stands out from a rotation when they lie all round."""
    mean = np.exp(1j * np.radians(azimuths_deg)).mean()
    middle_deg = float(np.angle(mean, deg=True).round())
    if _is_one_sided(array):
        return wrap_deg(middle_deg) if len(azimuths_deg) < 3 else None
    return wrap_deg(middle_deg + 180) if len(azimuths_deg) < 3 or abs(mean) > _MOST_ONE_SIDED else None


def _steering(array: Array) -> Steering:
    return steering_for(array, np.ones(array.microphones, bool))


def _gain_corrections(array: Array, takes: Sequence[Arrivals]) -> np.ndarray:
    """A difference in level is a microphone's own only if it outweighs what the talker's place changes."""
    signs = np.array([take.signs for take in takes])
    if (signs != signs[0]).any():
        raise InputError("the recordings disagree about polarity.\nRecord again, nearer to the array, in a quiet room.")
    levels_db = np.array([take.levels_db for take in takes])  # (takes, mics)
    by_place_db = np.maximum(
        np.ptp(levels_db, axis=0) / 2, 20 * np.log10(1 + width_m(array.positions_m) / 2)
    )  # from 1 m away
    own_db = levels_db.mean(axis=0)
    return signs[0] * 10 ** (-np.where(np.abs(own_db) > _LEAST_GAIN_DB + by_place_db, own_db, 0) / 20)


def _corrected(array: Array, alignment: Alignment, gain_corrections: np.ndarray, is_line: bool) -> Array:
    order = alignment.order
    return replace(
        array if (order == np.arange(array.microphones)).all() else _with_channels(array, order),
        positions_m=mirror_image(array.positions_m, is_line) if alignment.mirrored else array.positions_m,
        mount=array.mount if alignment.mount == (array.mount or "table") else alignment.mount,
        rotation_deg=float(wrap_deg(array.rotation_deg + alignment.turn_deg)),
        gains=tuple(np.round(np.array(array.gains)[order] * gain_corrections, 3)),
        delays_us=tuple(np.round(np.array(array.delays_us)[order] + alignment.late_us, 1) + 0.0),
    )


def _with_channels(array: Array, order: np.ndarray) -> Array:
    channels = array.microphone_channels(array.channels_needed)
    input_channels = array.input_channels if array.channels else array.microphones  # as strict as it was
    return replace(array, channels=tuple(channels[mic] for mic in order), input_channels=input_channels)


def _faces(line: Array, azimuths_deg: Sequence[float]) -> bool:
    """Whether the talkers stood on the side that a line reports."""
    azimuths = np.radians(np.array(azimuths_deg) - line.rotation_deg)
    ahead = _steering(line).blind_axis[:2] @ [np.cos(azimuths), np.sin(azimuths)]
    if ahead.min() < -_CLEARLY_ASIDE and ahead.max() > _CLEARLY_ASIDE:
        raise InputError(
            "these directions lie on both sides of the array, and a line can't tell front from back.\n"
            "Talk from two places on the side that it is to watch."
        )
    return bool(ahead.sum() > 0)


def _listed_backwards(line: Array) -> Array:
    return replace(
        _with_channels(line, np.arange(line.microphones)[::-1]),
        positions_m=line.positions_m[::-1],
        gains=line.gains[::-1],
        delays_us=line.delays_us[::-1],
    )


def _changes(array: Array, corrected: Array, alignment: Alignment, gain_corrections: np.ndarray) -> list[str]:
    channels = np.array(corrected.microphone_channels(corrected.channels_needed))
    changes = []
    if corrected.mount != array.mount:
        remark = "; check `at`" if array.at else ""
        changes.append(f"mount: {corrected.mount}, where it was {array.mount or 'table'}{remark}")
    if alignment.mirrored:
        changes.append("mirroring: the layout was a mirror image")
    if alignment.turn_deg:
        changes.append(f"rotation: {corrected.rotation_deg:g}°, where it was {array.rotation_deg:g}°")
    if corrected.channels != array.channels:
        changes.append(f"channel order: the positions are on {name_channels(channels)}")
    if gain_corrections.min() < 0:
        changes.append(f"polarity: {name_channels(channels[gain_corrections < 0])} inverted")
    if (gains_db := 20 * np.log10(np.abs(gain_corrections))).any():
        listed = (f"channel {channels[mic]} by {gains_db[mic]:+.1f} dB" for mic in np.flatnonzero(gains_db))
        changes.append(f"gains: {', '.join(listed)}")
    if alignment.late_us.any():
        changes.append(f"delays: the microphones' timing differed by {np.ptp(alignment.late_us):.0f} µs")
    return changes
