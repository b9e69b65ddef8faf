"""How a sound reaches each microphone in a box-shaped room: the image method of Allen and Berkley (1979)."""

import math
from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S, Array
from srccount_rt.messages import Point

LEAD_S = 0.005  # the direct sound reaches the array's centre this late, which leaves room for nearer microphones
SHORTEST_RESPONSE_S = 0.05
FINE_RATE_HZ = 384_000  # arrivals are placed on this grid, then filtered down
MOST_IMAGES = 2e6  # which bounds the time and memory of one response
HIGH_PASS_HZ = 50.0  # every image has the same sign, so together they pile up at 0 Hz


class Box(NamedTuple):
    """A room, with a corner at the origin, and where an array is in it."""

    size_m: Point
    centre_m: Point  # of the array
    rotation_deg: float = 0.0  # of the array against the walls


# Where each mount puts an array unless told: off every axis of symmetry.
USUAL_ROOM_M = (7.1, 5.9, 3.0)
USUAL_BOXES = {
    "table": Box(USUAL_ROOM_M, (3.3, 2.8, 0.9)),
    "ceiling": Box(USUAL_ROOM_M, (3.3, 2.8, 2.99)),
    "wall": Box(USUAL_ROOM_M, (3.3, 0.01, 1.3)),
}


def microphones_m(array: Array, rotation_deg: float) -> np.ndarray:
    """(mics, 3) from the array's centre, once it is mounted and turned."""
    cos, sin = math.cos(math.radians(rotation_deg)), math.sin(math.radians(rotation_deg))
    return array.mounted_m @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def response_frames(rt60_s: float, rate_hz: int) -> int:
    """Long enough for the echoes to fall by 45 dB."""
    return round((SHORTEST_RESPONSE_S + 0.75 * rt60_s) * rate_hz)


def longest_rt60_s(size_m: Point) -> float:
    """For a room of this size. There is an image for each room's volume within reach."""
    reach_m = (MOST_IMAGES * math.prod(size_m) / (4 / 3 * math.pi)) ** (1 / 3)
    return round((reach_m / SPEED_OF_SOUND_M_S - SHORTEST_RESPONSE_S) / 0.75, 1)


def impulse_response(
    source_m: np.ndarray, array: Array, rt60_s: float, rate_hz: int, box: Box | None = None
) -> np.ndarray:
    """(mics, frames) from a point, given relative to the array's centre, where the direct sound has a gain of 1.

    The microphones have the faults that the array's `gains` and `delays_us` correct.
    """
    box = box or USUAL_BOXES[array.mount or "table"]
    frames = response_frames(rt60_s, rate_hz)
    oversampling = -(-FINE_RATE_HZ // rate_hz)
    direct_m = float(np.linalg.norm(source_m))
    reach_m = direct_m + (frames / rate_hz - 2 * LEAD_S) * SPEED_OF_SOUND_M_S
    images_m, strengths = _images(source_m, box, rt60_s, reach_m)  # (images, 3), (images,)

    spectra = np.empty((array.microphones, frames // 2 + 1), dtype=complex)
    for microphone, position_m in enumerate(microphones_m(array, box.rotation_deg)):
        paths_m = np.maximum(np.linalg.norm(images_m - position_m, axis=1), 0.01)
        arrivals_s = LEAD_S + (paths_m - direct_m) / SPEED_OF_SOUND_M_S + array.delays_us[microphone] * 1e-6
        gains = strengths * direct_m / paths_m / array.gains[microphone]
        pulses = _pulse_train(arrivals_s * rate_hz * oversampling, gains, frames * oversampling)
        spectra[microphone] = np.fft.rfft(pulses)[: frames // 2 + 1]
    return np.fft.irfft(spectra * _band_pass(frames, rate_hz), frames).astype(np.float32)


def _images(source_m: np.ndarray, box: Box, rt60_s: float, reach_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The source and its mirror images within reach of the array, and the pressure that the walls leave to each."""
    if rt60_s == 0:
        return source_m[None], np.ones(1)
    coordinates_m, bounces = [], []
    for length_m, centre_m, offset_m in zip(box.size_m, box.centre_m, source_m, strict=True):
        most = int(reach_m / length_m) + 1
        cells = np.arange(-most, most + 1)
        within_cell_m = np.where(cells % 2, length_m - centre_m - offset_m, centre_m + offset_m)
        coordinates_m.append(cells * length_m + within_cell_m - centre_m)
        bounces.append(np.abs(cells))
    x, y, z = np.ix_(*coordinates_m)
    near = np.nonzero(x**2 + y**2 + z**2 < reach_m**2)
    images_m = np.stack([axis[index] for axis, index in zip(coordinates_m, near, strict=True)], axis=1)
    orders = np.sum([axis[index] for axis, index in zip(bounces, near, strict=True)], axis=0)
    return images_m, np.power(_reflection(np.array(box.size_m), rt60_s), orders)


def _reflection(size_m: np.ndarray, rt60_s: float) -> float:
    """The share of pressure that a wall returns, from Sabine's RT60 = 0.161 V / (S absorption)."""
    volume_m3, surface_m2 = size_m.prod(), 2 * size_m @ np.roll(size_m, 1)
    return float(np.sqrt(max(0.0, 1 - 0.161 * volume_m3 / (surface_m2 * rt60_s))))


def _pulse_train(places: np.ndarray, gains: np.ndarray, length: int) -> np.ndarray:
    """Each pulse is shared between the two samples around its fractional place."""
    before = places.astype(np.int64)
    late_gains = gains * (places - before)
    return np.bincount(before, gains - late_gains, length) + np.bincount(before + 1, late_gains, length)


def _band_pass(frames: int, rate_hz: int) -> np.ndarray:
    """A second-order Butterworth high-pass, and a soft edge at the top that keeps the pulses from ringing."""
    frequencies_hz = np.fft.rfftfreq(frames, 1 / rate_hz)
    s = 1j * frequencies_hz / HIGH_PASS_HZ
    edge = np.clip((0.5 - frequencies_hz / rate_hz) / 0.025, 0, 1)
    return s**2 / (s**2 + np.sqrt(2) * s + 1) * np.sin(np.pi / 2 * edge) ** 2
