"""The paper's observations: a direction and a weight for each of the strongest bins of the last five seconds."""

from collections import deque
from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S, Array
from srccount_rt.frontend.frame_ring import FrameRing
from srccount_rt.frontend.grid import BIN_HZ, BINS, FRAME_SAMPLES, HOP_SAMPLES, WINDOW_STEPS
from srccount_rt.localize.steering import steering_for

TOTAL_WEIGHT = 1000.0  # c in (20)
STRONGEST_SHARE = 0.06

_THIN = 0.05  # pairs that reach this much less far along one axis than another tell nothing about it
_FLOOR_STEPS = 3  # the floor is the least mean power over so many steps; of steady noise, about half its mean
_OVER_TONES = 2.0  # times the floor: a steady tone stays below
_OVER_NOISE = 30.0  # times the floor: steady noise stays below
_PADDED_FRAMES = FRAME_SAMPLES // HOP_SAMPLES - 1


class Observations(NamedTuple):
    """Each field is (n,)."""

    places: np.ndarray  # flat indices into a FrameRing
    angles: np.ndarray  # (2), in radians
    weights: np.ndarray  # (20)
    powers: np.ndarray
    ages: np.ndarray  # in steps
    loud: np.ndarray  # bool: far above the noise floor


class BinDirections:
    """Equation 2. Each bin uses the pairs of microphones that are too close together to alias there."""

    def __init__(self, array: Array, usable: np.ndarray) -> None:
        steering = steering_for(array, usable)
        self.reference = int(steering.microphones[0])  # whose power weighs the bins
        self._first, self._second = steering.microphones[steering.pairs].T
        self._left = steering.blind_axis[:, None, None] if steering.is_line else None
        self._solve = _solvers(steering.baselines_m)
        self.usable_bins = self._solve.any(axis=(0, 1))

    def angles(self, spectra: np.ndarray) -> np.ndarray:
        """(frames, mics, BINS) -> radians, (frames, BINS)."""
        phases = np.angle(spectra[:, self._first] * spectra[:, self._second].conj())
        towards = np.einsum("dpf,tpf->dtf", self._solve, phases)  # (3, frames, BINS)
        if self._left is not None:
            # A line gives only the part along itself. Noise that overshoots 1 must not pile up at its ends.
            towards += self._left * np.sqrt(np.abs(1 - np.sum(towards**2, axis=0)))
        return np.arctan2(towards[1], towards[0])


def _solvers(baselines_m: np.ndarray) -> np.ndarray:
    """v D⁺ / 2πf, (3, pairs, BINS). Zero for bins where the pairs that don't alias can't tell a direction."""
    lengths_m = np.linalg.norm(baselines_m, axis=1)
    frequencies_hz = BIN_HZ * np.arange(1, BINS - 1)
    unaliased = 2 * frequencies_hz[:, None] * lengths_m < SPEED_OF_SOUND_M_S  # (bins, pairs)
    solvers = np.zeros((3, len(baselines_m), BINS), np.float32)
    for pairs in np.unique(unaliased, axis=0):
        inverse = np.linalg.pinv(baselines_m * pairs[:, None], rcond=_THIN / 2)
        # Whether these pairs resolve every horizontal direction that the whole array does.
        if np.allclose((baselines_m @ inverse @ baselines_m)[:, :2], baselines_m[:, :2], atol=_THIN * lengths_m.max()):
            bins = np.flatnonzero((unaliased == pairs).all(axis=1))
            solvers[:, :, bins + 1] = inverse[:, :, None] * SPEED_OF_SOUND_M_S / (2 * np.pi * frequencies_hz[bins])
    return solvers


class BinWindow:
    """The power and direction of every bin in the window."""

    def __init__(self) -> None:
        self._powers, self._angles = FrameRing(np.float32), FrameRing(np.float32)
        self._step_powers: deque[np.ndarray] = deque(maxlen=_FLOOR_STEPS)
        self._floors: deque[np.ndarray] = deque(maxlen=WINDOW_STEPS)
        self._bin_counts: deque[int] = deque(maxlen=WINDOW_STEPS)

    def append(self, spectra: np.ndarray, directions: BinDirections, audible: np.ndarray | None = None) -> None:
        """Add a step's (frames, mics, BINS)."""
        powers = np.abs(spectra[:, directions.reference]) ** 2 * directions.usable_bins
        padded = 0 if self._bin_counts else _PADDED_FRAMES  # where the audio starts, a tone is a click
        powers[:padded] = 0
        if powers.any():  # digital silence says nothing about the noise
            self._step_powers.append(powers[padded:].mean(axis=0))
            if len(self._step_powers) == _FLOOR_STEPS:
                self._floors.append(np.mean(self._step_powers, axis=0))
        self._powers.append(powers if audible is None else powers * audible)
        self._angles.append(directions.angles(spectra))
        self._bin_counts.append((len(spectra) - padded) * int(directions.usable_bins.sum()))

    def observations(self) -> Observations:
        """The strongest bins, leaving out those that hold a steady tone."""
        floor = np.min(self._floors, axis=0) if self._floors else np.full(BINS, np.inf, np.float32)
        places = np.flatnonzero(self._powers.values > _OVER_TONES * floor)
        powers = self._powers.values.ravel()[places].astype(np.float64)
        total = powers.sum()
        weaker = len(powers) - int(STRONGEST_SHARE * sum(self._bin_counts))
        if weaker > 0:
            strongest = powers > np.partition(powers, weaker - 1)[weaker - 1]
            places, powers = places[strongest], powers[strongest]
        return Observations(
            places=places,
            angles=self._angles.values.ravel()[places].astype(np.float64),
            weights=TOTAL_WEIGHT * powers / total,
            powers=powers,
            ages=self._powers.ages(places),
            loud=powers > _OVER_NOISE * floor[places % BINS],
        )

    def keep_shifts(self, observations: Observations) -> None:
        """Store the angles as the sampler has shifted them, for a warm start."""
        self._angles.values.ravel()[observations.places] = observations.angles
