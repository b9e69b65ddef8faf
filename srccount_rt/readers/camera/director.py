"""Chooses a camera's shots, as a director would."""

import logging
import math
from typing import Literal

import msgspec
from msgspec.structs import replace

from srccount_rt.arrays.angles import heading, turn_deg
from srccount_rt.camera_config import Camera
from srccount_rt.events import Room
from srccount_rt.messages import Point, Source

log = logging.getLogger(__name__)

CROSS_TALK_S = 2.5  # longer than people overlap when one takes over from another
FAR_END_S = 1.5
RETURN_S = 1.2  # of the main talker's speech, to end a wide shot: more than a cough
GRACE_S, GRACE_IN_TALK_S = 0.5, 3.0  # without a main talker, before the shot goes wide
SHIFT_DEG, SHIFT_M, SHIFT_S = 4.0, 0.15, 0.5  # less than any of these is someone shifting in their seat
FOLLOW_S, SETTLED_DEG, SETTLED_S = 0.3, 1.0, 1.0
FRAME_M = 2.0  # the picture's width at the talker
HEAD_M, USUAL_RANGE_M = 1.2, 3.0
BESIDE_M = 0.3  # a camera this near the array sees everyone where the array hears them


class Shot(msgspec.Struct, frozen=True, kw_only=True):
    """`pan_deg` is counter-clockwise from where the camera faces, and `tilt_deg` is upwards."""

    stream_time: float = 0.0
    shot: Literal["talker", "preset", "wide"]
    id: int | None = None
    pan_deg: float | None = None
    tilt_deg: float | None = None
    zoom: float | None = None  # 1 is zoomed out
    preset: int | None = None
    follow: bool = False  # a gentle move within a shot, not a cut


class _Lasting:
    """Becomes true when something has held for `seconds`, and false when it has been absent for as long.

    A short break takes back only its own length.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.set(False)

    def set(self, lasting: bool) -> None:
        self.lasting, self.sum_s = lasting, self._seconds * lasting

    def add(self, holds: bool, step_s: float) -> None:
        self.sum_s += step_s if holds else -step_s
        if not 0 < self.sum_s < self._seconds and step_s:
            self.set(self.sum_s > 0)


class Director:
    """Follows one room. The first shot is wide."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        if camera.wide_preset is None:
            drop_m = camera.at[2] - HEAD_M if camera.at else 0.0
            tilt_deg = round(math.degrees(math.atan2(-drop_m, USUAL_RANGE_M)), 1)
            self._wide = Shot(shot="wide", pan_deg=0.0, tilt_deg=tilt_deg, zoom=1.0)
        else:
            self._wide = Shot(shot="wide", preset=camera.wide_preset)
        self.shot = self._wide
        self._now = self._stream_time = self._last_pan_deg = 0.0
        self._cut_at = self._followed_at = -math.inf
        self._main: tuple[str, int] | None = None  # run and id
        self._main_at = -math.inf
        self._cross_talk, self._far_end = _Lasting(CROSS_TALK_S), _Lasting(FAR_END_S)
        self._talking, self._shifted = _Lasting(RETURN_S), _Lasting(SHIFT_S)
        self._warned = False

    def direct(self, room: Room, now: float) -> Shot | None:
        """The next shot, if it is time for one. Call it after each message, and when the room goes stale."""
        step_s, self._now = now - self._now, now
        if room.estimate:
            self._stream_time = room.estimate.stream_time
        wanted = self._wanted(room, step_s)
        if wanted is None or (wanted.shot == self.shot.shot != "talker" and wanted.preset == self.shot.preset):
            return None
        if (wanted.shot, wanted.id) == (self.shot.shot, self.shot.id) and wanted.shot == "talker":
            if not self._is_walking(wanted, step_s):
                return None
            wanted, self._followed_at = replace(wanted, follow=True), now
            self._last_pan_deg = _pan_between_deg(self.shot, wanted)
        elif now - self._cut_at >= self._camera.least_shot_s or room.stale:  # nothing will come to prompt it later
            self._cut_at, self._followed_at = now, -math.inf
        else:
            return None
        self._shifted.set(False)
        self.shot = replace(wanted, stream_time=self._stream_time)
        return self.shot

    def _wanted(self, room: Room, step_s: float) -> Shot | None:
        """None leaves the camera where it is."""
        sources = room.estimate.sources if room.estimate else ()
        main = next((source for source in sources if room.main and source.id == room.main.id), None)
        voices, far_end = sum(source.speaking for source in sources), bool(room.estimate and room.estimate.far_end)
        self._cross_talk.add(voices + far_end > 1, step_s)
        self._far_end.add(far_end and not voices, step_s)
        self._talking.add(bool(main and main.speaking and voices + far_end == 1), step_s)
        if room.main:
            self._main_at = self._now
        if main and (room.run_id, main.id) != self._main:  # they have just proved that they have the floor
            if voices + far_end < 2:
                self._cross_talk.set(False)
            self._far_end.set(False)
            self._talking.set(True)
        self._main = (room.run_id, room.main.id) if room.main else None
        if self._cross_talk.lasting or self._far_end.lasting or room.stale:
            return self._wide
        if not room.main:
            return self._wide if self._now - self._main_at >= (GRACE_IN_TALK_S if voices else GRACE_S) else None
        if not (main and main.speaking and (self._talking.lasting or self.shot.shot != "wide")):
            return None
        if voices > 1 and self._cross_talk.sum_s > RETURN_S and self.shot.id != main.id:
            return None  # two began together, and the wide shot may soon be due
        return self._frame(main, room)

    def _frame(self, talker: Source, room: Room) -> Shot | None:
        zone = room.main and room.main.zone  # which changes only once they have stayed in another
        if zone in self._camera.presets:
            return Shot(shot="preset", id=talker.id, preset=self._camera.presets[zone])
        if (offset_m := self._offset_m(talker, room)) is None:
            if not self._warned:
                self._warned = True
                log.warning(
                    "Talker %d has no position to aim at and no zone with a preset, so the shot is wide. "
                    "Give the array and the camera each an `at`, or add to `presets`.",
                    talker.id,
                )
            return self._wide
        x_m, y_m, z_m = offset_m
        frame_m = FRAME_M + 2 * (talker.position_spread_m or 0.0)
        widest_m = 2 * math.hypot(*offset_m) * math.tan(math.radians(self._camera.view_deg / 2))
        return Shot(
            shot="talker",
            id=talker.id,
            pan_deg=round(turn_deg(self._camera.facing_deg, math.degrees(math.atan2(y_m, x_m))), 1),
            tilt_deg=round(math.degrees(math.atan2(z_m, math.hypot(x_m, y_m))), 1),
            zoom=round(max(1.0, widest_m / frame_m), 2),
        )

    def _offset_m(self, talker: Source, room: Room) -> Point | None:
        """From the camera to the talker."""
        at, array_at = self._camera.at, room.status and room.status.array and room.status.array.at
        if at and talker.position_m:
            x_m, y_m, z_m = (to_m - from_m for to_m, from_m in zip(talker.position_m, at, strict=True))
        elif at and array_at and math.dist(at, array_at) <= BESIDE_M:
            x_m, y_m, _ = (USUAL_RANGE_M * part for part in heading(talker.azimuth_deg))
            z_m = HEAD_M - at[2]
        else:
            return None
        return x_m, y_m, z_m

    def _is_walking(self, wanted: Shot, step_s: float) -> bool:
        """Whether to move with the talker now. It takes a clear shift to begin or to turn back, and little to go on."""
        off_deg = angle_between_deg(self.shot, wanted)
        since_s = self._now - self._followed_at
        if since_s < SETTLED_S:
            turns_back = _pan_between_deg(self.shot, wanted) * self._last_pan_deg < 0
            return since_s >= FOLLOW_S - 1e-3 and off_deg > (SHIFT_DEG if turns_back else SETTLED_DEG)
        off_m = off_deg / (self._camera.view_deg / (wanted.zoom or 1.0)) * FRAME_M
        self._shifted.add(off_deg > SHIFT_DEG and off_m > SHIFT_M, step_s)
        return self._shifted.lasting


def _pan_between_deg(one: Shot, other: Shot) -> float:
    return turn_deg(one.pan_deg or 0.0, other.pan_deg or 0.0)


def angle_between_deg(one: Shot, other: Shot) -> float:
    """How far a camera turns from one aimed shot to another."""
    a, b = (heading(shot.pan_deg or 0.0, shot.tilt_deg or 0.0) for shot in (one, other))
    return math.degrees(2 * math.asin(min(1.0, math.dist(a, b) / 2)))
