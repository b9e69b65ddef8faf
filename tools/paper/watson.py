"""The paper's outlook: an infinite mixture of complex Watson distributions over normalised microphone vectors.

A component has the density exp(κ |wᴴy|²) / M(1, 3, κ) on unit vectors y of three microphones. It has no conjugate
prior, so this is a blocked sampler: it draws labels, mixture weights, and each w and κ in turn. The posterior of w
and κ is that of the Gaussian which a concentrated Watson distribution resembles.
"""

from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S
from srccount_rt.frontend.grid import BIN_HZ, BINS, MOST_STEP_FRAMES, WINDOW_STEPS
from srccount_rt.paper.counter import LOUD_BINS
from srccount_rt.paper.observations import Observations

_CANDIDATES = 4  # new components on offer in each sweep; they share the weight of the unborn


class Settings(NamedTuple):
    """In brackets, the range that was searched. All observations together weigh 1000."""

    gammas: tuple[float, ...] = (100.0,) * 25 + (1.0,) * 45  # [a tenth of these, these]
    first_kappa: float = 30.0  # [30, 100]: the prior's mean
    prior_weight: float = 30.0  # [1, 30]
    kappa_factor: float = 10.0  # [3, 50]: a talker's κ is at least the greatest over this
    least_distance: float = 0.16  # [0.04, 0.16]: 1 - |wᴴw'|² between talkers; about 36°
    least_weight: float = 40.0  # [0, 40]


BEST = Settings()


class Mixture(NamedTuple):
    weights: np.ndarray  # (components,)
    modes: np.ndarray  # (components, 3)
    kappas: np.ndarray  # (components,)


def unit_vectors(steps: list[np.ndarray], observations: Observations, positions_m: np.ndarray) -> np.ndarray:
    """(n, 3): phases relative to the first microphone, freed of frequency, on vectors of length 1."""
    step, frame, k = np.unravel_index(observations.places, (WINDOW_STEPS, MOST_STEP_FRAMES, BINS))
    first_frames = np.cumsum([0, *map(len, steps)])
    x = np.concatenate(steps)[first_frames[step] + frame, :, k]
    width_m = np.linalg.norm(positions_m[:, None] - positions_m, axis=2).max()
    # The longest possible delay becomes a quarter of a turn.
    phases = np.angle(x * x[:, :1].conj()) * SPEED_OF_SOUND_M_S / (4 * BIN_HZ * k[:, None] * width_m)
    return np.abs(x) * np.exp(1j * phases) / np.linalg.norm(x, axis=1, keepdims=True)


def count(
    vectors: np.ndarray, observations: Observations, random: np.random.Generator, settings: Settings = BEST
) -> int:
    if observations.loud.sum() < LOUD_BINS:
        return 0
    return talkers(*fit(vectors, observations, random, settings), settings)


def fit(
    vectors: np.ndarray, observations: Observations, random: np.random.Generator, settings: Settings
) -> tuple[Mixture, np.ndarray]:
    """The mixture after the last sweep, and how many loud bins each component has."""
    weights, outer = observations.weights, _outer(vectors)
    weighted = np.column_stack([weights, weights[:, None] * outer]).astype(np.float32)
    cumulative_weights = np.cumsum(weights) / weights.sum()
    mixture = Mixture(np.zeros(0), np.zeros((0, 3), complex), np.zeros(0))
    for gamma in settings.gammas:
        modes, kappas = _draw_shapes(mixture, settings, random)
        offered = Mixture(
            random.gamma(np.append(mixture.weights, np.full(_CANDIDATES, gamma / _CANDIDATES))) + 1e-30,  # (24)
            np.vstack([modes, vectors[np.searchsorted(cumulative_weights[:-1], random.random(_CANDIDATES))]]),
            np.append(kappas, np.full(_CANDIDATES, settings.first_kappa)),
        )
        members = _draw_labels(_log_odds(offered, outer), random)
        members = members[members.any(axis=1)]
        mixture = _best_fit(members @ weighted, settings)
    return mixture, members @ observations.loud


def talkers(mixture: Mixture, loud_bins: np.ndarray, settings: Settings) -> int:
    """Section 5 with 1 / κ for the variance, a least weight, and a fixed distance for what is close."""
    heard = (loud_bins >= LOUD_BINS) & (mixture.weights >= settings.least_weight)
    weights, modes, kappas = (field[heard] for field in mixture)
    narrow = kappas >= kappas.max(initial=0) / settings.kappa_factor
    weights, modes = weights[narrow], modes[narrow]
    near = 1 - np.abs(modes @ modes.conj().T) ** 2 < settings.least_distance
    return int(np.sum(~(near & (weights[:, None] < weights)).any(axis=1)))


def _outer(vectors: np.ndarray) -> np.ndarray:
    """y yᴴ as 18 real numbers, so that |wᴴy|² is a dot product."""
    return np.ascontiguousarray(vectors[:, :, None] * vectors[:, None].conj(), np.complex64).reshape(-1, 9).view("f4")


def _log_odds(mixture: Mixture, outer: np.ndarray) -> np.ndarray:
    """(components, n), up to a constant. M(1, 3, κ) = 2 (exp κ - 1 - κ) / κ²."""
    weights, modes, kappas = mixture
    log_heights = np.log(weights * kappas**2) - kappas - np.log1p(-(1 + kappas) * np.exp(-kappas))
    return (kappas[:, None] * _outer(modes)).astype("f4") @ outer.T + log_heights[:, None].astype("f4")


def _draw_shapes(mixture: Mixture, settings: Settings, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Modes and κ from around their best fit. The lighter a component, the farther they stray, and it soon dies."""
    shapes = 2 * (mixture.weights + settings.prior_weight)
    kappas = np.maximum(random.gamma(shapes, mixture.kappas / shapes), 1)
    noise = random.standard_normal((len(kappas), 6)).view(complex)
    modes = mixture.modes + noise / np.sqrt(2 * kappas * mixture.weights)[:, None]
    return modes / np.linalg.norm(modes, axis=1, keepdims=True), kappas


def _draw_labels(log_odds: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A label for each observation, as (components, n) of 0 and 1."""
    cumulative = np.exp(np.maximum(log_odds - log_odds.max(axis=0), -60))
    for row in range(1, len(cumulative)):  # much quicker than np.cumsum down the columns
        cumulative[row] += cumulative[row - 1]
    reached = cumulative >= random.random(cumulative.shape[1], np.float32) * cumulative[-1]
    reached[1:] &= ~reached[:-1]
    return reached.astype(np.float32)


def _best_fit(sums: np.ndarray, settings: Settings) -> Mixture:
    """From (components, 19) of weight and scatter. κ ≈ 2 / (1 - λ) is right to 4% from κ = 6 up."""
    weights = sums[:, 0].astype(float)
    values, axes = np.linalg.eigh(np.ascontiguousarray(sums[:, 1:]).view(np.complex64).reshape(-1, 3, 3))
    off_axis = np.maximum(weights - values[:, -1], 0) + settings.prior_weight * 2 / settings.first_kappa
    return Mixture(weights, axes[:, :, -1], 2 * (weights + settings.prior_weight) / off_axis)
