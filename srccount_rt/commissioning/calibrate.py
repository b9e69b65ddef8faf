"""Corrects an array's description from recordings of someone talking at known azimuths."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.angles import turn_deg, wrap_deg
from srccount_rt.arrays.geometry import Array
from srccount_rt.commissioning.alignment import Alignment, align, mirror_image
from srccount_rt.commissioning.arrivals import Arrivals
from srccount_rt.commissioning.survey import Survey
from srccount_rt.commissioning.wavefront import width_m
from srccount_rt.errors import InputError
from srccount_rt.frontend.health.monitor import CLIPPING, MUTED, SHIFTED, TOO_FEW, name_channels
from srccount_rt.localize.steering import Steering, steering_for

MOST_DIRECTIONS = 8

_LEAST_SPREAD_DEG = 25.0
_MOST_MISFIT = 4.0
_CARELESS_DEG, _MOST_OFF_DEG = 8.0, 25.0
_LEAST_GAIN_DB = 1.0
_CLEARLY_ASIDE = 0.35  # the sine of 20°, from a line


class Calibration(NamedTuple):
    array: Array
    changes: list[str]  # in words; none if the description was right
    doubt: str | None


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
        if problem.code not in (CLIPPING, MUTED, TOO_FEW) and not (problem.code == SHIFTED and realigned):
            raise InputError(f"{survey.name}: {problem.detail}.\nCure that first: `srccount check` says how.")
    if not survey.heard:
        raise InputError(f"{survey.name}: the microphones are silent.\nCure that first: `srccount check` says how.")
    if survey.arrivals is None or not survey.arrivals.bearings:
        raise InputError(f"{survey.name}: not enough clear speech.\nTalk for five seconds or more, from 1 to 2 m away.")
    return survey.arrivals


def calibrate(array: Array, azimuths_deg: Sequence[float], takes: Sequence[Arrivals]) -> Calibration:
    """takes: what `usable_arrivals` gave for each azimuth, which is in the room's frame."""
    check_directions(azimuths_deg)
    is_line = _steering(array).is_line
    described_deg = np.array(azimuths_deg) - array.rotation_deg
    alignment = align(array.positions_m, is_line, described_deg, [take.bearings[0] for take in takes])
    if alignment.misfit > _MOST_MISFIT or alignment.off_deg > _MOST_OFF_DEG:
        raise InputError(
            "no rotation, mirroring or channel order makes the recordings fit these directions.\n"
            "Check the degrees given, that one person talked at a time, and the array's `positions`."
        )
    corrections = _gain_corrections(array, takes)[alignment.order]
    corrected = _corrected(array, alignment, corrections, is_line)
    changes = _changes(array, corrected, alignment, corrections)
    if is_line and not _faces(corrected, azimuths_deg):
        corrected = _listed_backwards(corrected)
        changes.append("side: the line now faces the side on which you stood")
    return Calibration(corrected, changes, _doubt(alignment, len(takes)))


def _doubt(alignment: Alignment, takes: int) -> str | None:
    if alignment.off_deg > _CARELESS_DEG:
        return "The talker's directions differ from those given, so the rotation is rough. Measure them, and repeat."
    if alignment.late_us.any() and takes == 2:
        return "Two directions can't tell late microphones from other errors for certain. Repeat with a third."
    return None


def _steering(array: Array) -> Steering:
    return steering_for(array, np.ones(array.microphones, bool))


def _gain_corrections(array: Array, takes: Sequence[Arrivals]) -> np.ndarray:
    """A difference in level is a microphone's own only if it outweighs what the talker's place changes."""
    signs = np.array([take.signs for take in takes])
    if (signs != signs[0]).any():
        raise InputError("the recordings disagree about polarity.\nRecord again, nearer to the array, in a quiet room.")
    levels_db = np.array([take.levels_db for take in takes])  # (takes, mics)
    by_place_db = np.maximum(np.ptp(levels_db, axis=0) / 2, 20 * np.log10(1 + width_m(array) / 2))  # from 1 m away
    own_db = levels_db.mean(axis=0)
    return signs[0] * 10 ** (-np.where(np.abs(own_db) > _LEAST_GAIN_DB + by_place_db, own_db, 0) / 20)


def _corrected(array: Array, alignment: Alignment, gain_corrections: np.ndarray, is_line: bool) -> Array:
    order = alignment.order
    return replace(
        array if (order == np.arange(array.microphones)).all() else _with_channels(array, order),
        positions_m=mirror_image(array.positions_m, is_line) if alignment.mirrored else array.positions_m,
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
