"""A quick simulator of arrays and rooms, built for variety rather than for precision.

What matters is that real arrays and rooms lie within its range: cases that scatter, microphones that differ and
sit off their marks, tables, glass, furniture, talkers who face away.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np
import scipy.fft
import scipy.special
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from srccount_rt._util.jit import compiled
from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S
from srccount_rt.frontend.grid import RATE_HZ

from .sounds import Signal, amplitude, log_uniform, wiggle

Doubles = NDArray[np.float64]
RESPONSE_SAMPLES = 10240
LEAD_SAMPLES = 96  # room for filters that ring before their peak
FREQS_HZ = np.fft.rfftfreq(RESPONSE_SAMPLES, 1 / RATE_HZ).astype(np.float32)
_OFFSETS = np.arange(-15, 17) - np.arange(1024)[:, None] / 1024
FRACTIONAL_DELAYS = (np.sinc(_OFFSETS) * np.cos(np.pi * _OFFSETS / 33) ** 2).astype(np.float32)
IMAGES = np.array([n for n in itertools.product(range(-7, 8), repeat=3) if np.abs(n).sum() <= 7])


class Place(NamedTuple):
    """Where a source is, seen from the array, and how it radiates."""

    azimuth_deg: float
    distance_m: float
    elevation_deg: float
    facing_deg: float  # 0 is towards the array
    omnidirectional: float  # 1, down to 0.5 for a cardioid


def heading(azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0.0) -> Doubles:
    azimuth, elevation = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
    return np.stack([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)], -1)


def ring(count: int, radius_m: float, first_deg: float = 0.0) -> Doubles:
    return radius_m * heading(first_deg + 360 * np.arange(count) / count)


def random_line(rng: Generator) -> Doubles:
    count = rng.choice([2, 3, 4, 4, 4, 4, 6, 6])
    return np.outer(np.arange(count) - (count - 1) / 2, [log_uniform(rng, 0.025, 0.25 / count**0.8), 0, 0])


def random_array(rng: Generator, overhead: bool = False) -> Doubles:
    """Positions (microphone, 3). Lines run along +x. The paper's triangle is the hardest, so it comes most often.

    Arrays that are hung `overhead` are mostly larger.
    """
    odds = {
        "triangle": (0.31, 0.06),
        "ring": (0.17, 0.1),
        "puck": (0.2, 0.42),
        "large": (0.13, 0.24),
        "line": (0.1, 0),
        "wide": (0.035, 0.04),
        "scattered": (0.045, 0.04),
        "grid": (0.01, 0.1),
    }
    kind = rng.choice(list(odds), p=[both[overhead] for both in odds.values()])
    turn_deg = rng.uniform(0, 360)
    if kind == "triangle":
        return ring(3, 0.02 / np.sqrt(3), turn_deg)
    if kind == "ring":
        count = rng.choice([3, 3, 4, 4, 4, 5, 6])
        return ring(count, max(log_uniform(rng, 0.0045, 0.09), 0.00462 * (count == 3)), turn_deg)  # 8 mm or wider
    if kind == "puck":
        outer = ring(rng.choice([4, 4, 4, 4, 6, 6, 7]), rng.uniform(0.028, 0.052), turn_deg)
        return np.vstack([np.zeros(3), outer]) if len(outer) > 4 and rng.random() < 0.5 else outer
    if kind == "large":
        return ring(rng.choice([3, 3, 3, 4, 8, 8]), rng.uniform(0.08, 0.16), turn_deg)
    if kind == "line":
        return random_line(rng)
    if kind == "wide":
        return ring(rng.choice([3, 4, 4, 6, 8]), rng.uniform(0.17, 0.52), turn_deg)
    if kind == "grid":
        return np.array([[x, y, 0] for x in range(-3, 4, 2) for y in range(-3, 4, 2)]) * rng.uniform(0.012, 0.04)
    count = int(rng.integers(4, 8))
    shape = ring(count, 1, turn_deg) + rng.normal(0, [0.25, 0.25, rng.choice([0, 0.6])], (count, 3))
    return (shape - shape.mean(0)) * log_uniform(rng, 0.015, 0.2)


@compiled
def impulses(delays: Doubles, gains: Doubles) -> Signal:
    """Responses (microphone, sample) from the delays, in samples, and gains (arrival, microphone)."""
    out = np.zeros((delays.shape[1], RESPONSE_SAMPLES), np.float32)
    for arrival in range(len(delays)):
        for microphone in range(delays.shape[1]):
            whole = int(delays[arrival, microphone])
            if 0 <= whole < RESPONSE_SAMPLES - 200:
                taps = FRACTIONAL_DELAYS[int((delays[arrival, microphone] - whole) * 1024)]
                target, gain = out[microphone, whole:], np.float32(gains[arrival, microphone])
                for tap in range(32):
                    target[tap] += gain * taps[tap]
    return out


def play(signal: Signal, responses: Signal) -> Signal:
    """Convolve with each response (place, microphone, sample) in turn, fading from one to the next."""
    out = np.zeros((responses.shape[1], len(signal)), np.float32)
    reach = len(signal) / max(len(responses) - 1, 1)
    for index, response in enumerate(responses):
        start, end = max(int((index - 1) * reach), 0), min(int((index + 1) * reach), len(signal))
        piece = signal[start:end]
        if not piece.any():
            continue
        if len(responses) > 1:
            piece = piece * (1 - np.abs(np.arange(start, end, dtype=np.float32) / reach - index))
        size = scipy.fft.next_fast_len(len(piece) + RESPONSE_SAMPLES, real=True)
        wet = scipy.fft.irfft(scipy.fft.rfft(piece, size) * scipy.fft.rfft(response, size), size)
        out[:, start : start + size] += wet[:, : len(signal) - start]
    return out


@functools.cache
def _sphere() -> tuple[Doubles, NDArray[np.complex64]]:
    """ka, and the logarithm (degree, ka) of the pressure on a rigid sphere over that in the free field."""
    ka, order = np.linspace(0.01, 25, 400), np.arange(45)[:, None]
    cosines = np.cos(np.radians(np.arange(181)))
    with np.errstate(all="ignore"):
        slope = scipy.special.spherical_jn(order, ka, True) - 1j * scipy.special.spherical_yn(order, ka, True)
        modes = np.nan_to_num((2 * order + 1) * 1j ** (order - 1.0) / (ka**2 * slope))
    ratio = scipy.special.eval_legendre(order, cosines).T @ modes / np.exp(1j * np.outer(cosines, ka))
    return ka, (np.log(np.abs(ratio)) + 1j * np.unwrap(np.angle(ratio))).astype(np.complex64)


class Room:
    """A shoebox with an imperfect array in it. `flaws` runs from 0, an ideal array, to 1."""

    def __init__(self, rng: Generator, positions_m: Doubles, flaws: float, rt60_s: float, mount: str) -> None:
        self.rng, self.flaws, self.rt60_s = rng, flaws, rt60_s
        self.width_m = float(np.ptp(positions_m, axis=0).max())
        off_mark_m = rng.normal(0, 0.025 * flaws * min(self.width_m, 0.15) + 1e-4, positions_m.shape)
        # Microphones in a case a centimetre wide hear as if they were further apart.
        swell = rng.normal(1, 0.04 * flaws) + (self.width_m < 0.018) * flaws * rng.uniform(0, 0.5)
        self.microphones_m = positions_m * swell + off_mark_m
        self.case = flaws * rng.uniform(0.3, 1) * (rng.random() < 0.4) * (self.width_m < 0.22)
        self.size_m = rng.uniform([3.2, 3, 2.4], [10, 7.5, 3.6]) * (1.6 if rng.random() < 0.08 else 1)
        margin_m = np.minimum(rng.choice([0.4, 1.2, 1.2]) + self.width_m / 2, self.size_m[:2] / 2)
        self.centre_m = np.append(rng.uniform(margin_m, self.size_m[:2] - margin_m), rng.uniform(0.65, 1.25))
        absorption = 0.161 / (2 / self.size_m).sum() / max(rt60_s, 1e-3) * rng.uniform(0.5, 1.6, (2, 3))
        absorption[:, :2][rng.random((2, 2)) < 0.2] = 0.04  # glass
        self.reflection = np.sqrt(1 - absorption.clip(0.02, 0.95))
        self.table_m = log_uniform(rng, 0.005, 0.25) if rng.random() < 0.3 else None  # how far below the array
        self.desks = 0.0  # the share of the sound that desks at 0.75 m send up
        if mount == "wall":
            self.centre_m[1:], self.table_m = (log_uniform(rng, 0.02, 0.25), rng.uniform(0.8, 1.9)), None
        if mount == "ceiling":
            self.size_m += [1.5, 1.5, 0.2]
            self.centre_m[:2] = self.size_m[:2] * rng.uniform(0.3, 0.7, 2)
            drop_m = log_uniform(rng, 0.005, 0.06) if rng.random() < 0.8 else rng.uniform(0.1, 0.6)
            self.centre_m[2], self.table_m = np.clip(self.size_m[2] - drop_m, 2.3, 4), None
            self.desks = rng.uniform(0.3, 0.9) * (rng.random() < 0.3)
        self.diffuse_height = 1.0 if mount == "ceiling" else 0.4  # the least that diffuse sound spreads upwards

    def diffuse(self, arrivals: int, start_s: float, end_s: float, decay_s: float) -> Signal:
        """A response (microphone, sample) of unit energy, from all sides but not evenly."""
        rng = self.rng
        when_s, azimuths_deg = rng.uniform(start_s, end_s, arrivals), rng.uniform(0, 360, arrivals)
        towards = heading(
            azimuths_deg, np.degrees(np.arcsin(rng.uniform(-1, 1, arrivals))) * rng.uniform(self.diffuse_height, 1)
        )
        gains = rng.standard_normal(arrivals) * amplitude(-60 * when_s / decay_s) * np.minimum(when_s / 0.05, 1)
        for lobes in (1, 2):
            gains *= 1 + rng.uniform(0, 0.35) * np.cos(np.radians(lobes * azimuths_deg) + rng.uniform(0, 7))
        return self.plane_waves(when_s, towards, gains / np.linalg.norm(gains))

    def responses(self, places: list[Place]) -> Signal:
        """Responses (place, microphone, sample) of one source that is at each place in turn. The direct gain is 1."""
        rng = self.rng
        shading = self.flaws * np.minimum(FREQS_HZ * max(self.width_m, 0.02) / SPEED_OF_SOUND_M_S, 1)
        knots = int(rng.integers(8, 30))
        ripple = np.array(
            [wiggle(rng, FREQS_HZ, 0.22, knots) + 1j * wiggle(rng, FREQS_HZ, 0.26, knots) for _ in self.microphones_m]
        )
        case = np.exp(shading * ripple + self._scattering(places[len(places) // 2]))
        early = self.early(places) * case
        if self.rt60_s:
            count = rng.integers(0, 8)  # furniture, screens and people
            near = heading(rng.uniform(0, 360, count), rng.uniform(-40, 25, count))
            clutter = self.plane_waves(rng.exponential(0.005, count), near, rng.normal(0, rng.uniform(0, 0.25), count))
            critical_m = 0.057 * np.sqrt(self.size_m.prod() / self.rt60_s)
            strength = rng.uniform(0.3, 0.85) * self.distance_m(places[0]) / critical_m
            tilt = amplitude(rng.uniform(-8, 1) * np.log2(np.maximum(FREQS_HZ, 500) / 500) / 4)
            early += scipy.fft.rfft(clutter + np.float32(strength) * self.diffuse(2500, 0.01, 0.6, self.rt60_s)) * tilt
        return scipy.fft.irfft(early * self._colour())

    def distance_m(self, place: Place) -> float:
        """As far as `place` asks, or as the walls allow."""
        step = heading(place.azimuth_deg, place.elevation_deg)
        room_m = (np.where(step > 0, self.size_m - self.centre_m, self.centre_m) - 0.15) / (np.abs(step) + 1e-9)
        return max(min(place.distance_m, room_m.min()), 0.25, 1.2 * self.width_m)

    def floor_reach_m(self, azimuth_deg: float, most_m: float) -> float:
        """How far from the array someone can be along the floor."""
        return min(most_m, self.distance_m(Place(azimuth_deg, np.inf, 0, 0, 1)) - 0.2)

    def plane_waves(self, when_s: Doubles, towards: Doubles, gains: Doubles) -> Signal:
        delays_s = when_s[:, None] - towards @ self.microphones_m.T / SPEED_OF_SOUND_M_S
        return impulses(delays_s * RATE_HZ + LEAD_SAMPLES, np.repeat(gains[:, None], len(self.microphones_m), 1))

    def early(self, places: list[Place]) -> NDArray[np.complex64]:
        """The spectra (place, microphone, frequency) of the direct sound with the walls' first reflections."""
        return scipy.fft.rfft(np.stack([self.image_sources(place, bool(self.rt60_s)) for place in places]))

    def image_sources(self, place: Place, reflections: bool) -> Signal:
        direct_m = self.distance_m(place)
        source_m = self.centre_m + direct_m * heading(place.azimuth_deg, place.elevation_deg)
        images = IMAGES if reflections else np.zeros((1, 3), int)
        odd = images % 2 == 1
        paths_m = np.where(odd, (images + 1) * self.size_m - source_m, images * self.size_m + source_m) - self.centre_m
        gains = (self.reflection[0] ** np.abs(images // 2) * self.reflection[1] ** np.abs((images + 1) // 2)).prod(1)
        leaving = np.where(odd, paths_m, -paths_m) / np.linalg.norm(paths_m, axis=1, keepdims=True)
        mouth = heading(place.azimuth_deg + 180 + place.facing_deg)
        gains *= place.omnidirectional + (1 - place.omnidirectional) * (leaving @ mouth)
        if self.table_m and reflections:  # it mirrors what comes from above, and hides most of what comes from below
            above = paths_m[:, 2] > 0
            mirrored_m = paths_m[above] * [1, 1, -1] - [0, 0, 2 * self.table_m]
            paths_m, gains = (
                np.vstack([paths_m, mirrored_m]),
                np.append(gains * np.where(above, 0.8, 0.6), 0.5 * gains[above]),
            )
        if self.desks and reflections and place.azimuth_deg % 30 < 20:  # not everyone has one in the way
            by_desk_m = source_m * [1, 1, -1] + [0, 0, 1.5] - self.centre_m
            paths_m, gains = np.vstack([paths_m, by_desk_m]), np.append(gains, self.desks * place.omnidirectional)
        metres = np.linalg.norm(paths_m[:, None] - self.microphones_m, axis=2)
        return impulses(
            (metres - direct_m) / SPEED_OF_SOUND_M_S * RATE_HZ + LEAD_SAMPLES, gains[:, None] * direct_m / metres
        )

    def _scattering(self, place: Place) -> NDArray[np.complex64]:
        """The logarithm of what a rigid case does to the sound from `place`: a share of what a sphere would."""
        out = np.zeros((len(self.microphones_m), len(FREQS_HZ)), np.complex64)
        ka, table = _sphere()
        for row, microphone_m in zip(out, self.microphones_m, strict=True):
            radius_m = np.linalg.norm(microphone_m)
            if self.case and radius_m > 0.2 * self.width_m:
                cosine = microphone_m @ heading(place.azimuth_deg, place.elevation_deg) / radius_m
                curve = table[round(np.degrees(np.arccos(np.clip(cosine, -1, 1))))]
                row += self.case * np.interp(2 * np.pi * FREQS_HZ * radius_m / SPEED_OF_SOUND_M_S, ka, curve)
        return out

    def _colour(self) -> Signal:
        rng = self.rng
        colour = amplitude(wiggle(rng, FREQS_HZ, rng.uniform(0, 5), int(rng.integers(6, 25))))
        if rng.random() < 0.25:  # a small loudspeaker
            colour /= (1 + (rng.uniform(100, 450) / (FREQS_HZ + 1)) ** 2) * (
                1 + (FREQS_HZ / rng.uniform(3400, 9000)) ** 8
            )
        return colour
