"""Shots as VISCA commands. The numbers are from Sony's command lists for the SRG-300H and the BRC-X400."""

import bisect
import itertools
import logging
from typing import NamedTuple

from srccount_rt.camera_config import Camera
from srccount_rt.readers.camera.director import FOLLOW_S, Shot, angle_between_deg

log = logging.getLogger(__name__)

PAN_RANGE_DEG, TILT_RANGE_DEG, HANGING_TILT_RANGE_DEG = (-170, 170), (-20, 90), (-90, 20)
SPEEDS_DEG_S = (1.1, 1.3, 1.6, 2.2, 2.9, 6.7, 11, 23, 24, 27, 41)  # of the pan speeds from 01h up
FASTEST_PAN, FASTEST_TILT = 0x18, 0x14  # Sony's tilt goes to 17h, but other makers stop here
ZOOM_SHIFT = 1.2  # while following, a smaller change of zoom would only make the picture breathe


class _Model(NamedTuple):
    has_tilt_speed: bool  # newer models take one speed for both axes, and a zero
    zoom_positions: dict[int, int]  # by magnification


MODELS = {
    "srg-300h": _Model(True, {1: 0, 2: 0x16A1, 3: 0x2063, 4: 0x2628, 5: 0x2A1D, 10: 0x3486, 20: 0x3D60, 30: 0x4000}),
    "srg-x400": _Model(False, {1: 0, 2: 0x0DC1, 3: 0x186C, 4: 0x2015, 5: 0x2594, 7: 0x2CFB, 10: 0x342D, 20: 0x4000}),
}


class Commands:
    """Gives the packets for each shot in turn."""

    def __init__(self, camera: Camera) -> None:
        self._camera, self._model = camera, MODELS[camera.model.lower()]
        self._previous = Shot(shot="wide")
        self._zoom = 1.0
        self._warned = False

    def packets(self, shot: Shot) -> list[bytes]:
        previous, self._previous = self._previous, shot
        if shot.pan_deg is None or shot.tilt_deg is None or shot.zoom is None:
            return [bytes([0x81, 0x01, 0x04, 0x3F, 0x02, shot.preset or 0, 0xFF])]  # CAM_Memory Recall
        speed = FASTEST_PAN
        if shot.follow:  # just fast enough to arrive when the next move is due
            speed = 1 + bisect.bisect_left(SPEEDS_DEG_S, angle_between_deg(previous, shot) / FOLLOW_S)
        if not (shot.follow and 1 / ZOOM_SHIFT < shot.zoom / self._zoom < ZOOM_SHIFT):
            self._zoom = shot.zoom
        tilt_range_deg = HANGING_TILT_RANGE_DEG if self._camera.upside_down else TILT_RANGE_DEG
        speeds = bytes([speed, min(speed, FASTEST_TILT) * self._model.has_tilt_speed])
        pan = self._steps(-shot.pan_deg, PAN_RANGE_DEG)  # VISCA's runs clockwise
        return [
            b"\x81\x01\x06\x02" + speeds + pan + self._steps(shot.tilt_deg, tilt_range_deg) + b"\xff",  # Absolute
            b"\x81\x01\x04\x47" + _nibbles(self._zoom_position()) + b"\xff",  # CAM_Zoom Direct
        ]

    def _steps(self, angle_deg: float, range_deg: tuple[int, int]) -> bytes:
        reached_deg = min(max(angle_deg, range_deg[0]), range_deg[1])
        if abs(reached_deg - angle_deg) > 2 and not self._warned:
            self._warned = True
            log.warning("The camera can't turn far enough for this shot. Check `at`, `facing_deg` and `upside_down`.")
        return _nibbles(round(reached_deg * self._camera.steps_per_deg))

    def _zoom_position(self) -> int:
        for (low, low_position), (high, high_position) in itertools.pairwise(self._model.zoom_positions.items()):
            if self._zoom <= high:
                return round(low_position + (high_position - low_position) * (self._zoom - low) / (high - low))
        return max(self._model.zoom_positions.values())


def _nibbles(number: int) -> bytes:
    """16 bits in two's complement, four to a byte."""
    return bytes(number >> shift & 0xF for shift in (12, 8, 4, 0))
