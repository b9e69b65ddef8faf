"""The paper's baseline: a finite wrapped Gaussian mixture with a sparse Dirichlet prior, fitted by EM.

After Araki, Nakatani, Sawada and Makino (ICASSP 2009). docs/paper.md says how the settings were chosen.
"""

from typing import NamedTuple

import numpy as np

from srccount_rt.paper.counter import LOUD_BINS
from srccount_rt.paper.observations import Observations

_CELLS = 360  # EM runs on a histogram, which is much quicker and no coarser than the directions are
_CENTRES_DEG = (np.arange(_CELLS) + 0.5) * 360 / _CELLS
_SHIFTS_DEG = np.array([-360, 0, 360])[:, None, None]
_LEAST_SIGMA_DEG = 1.0


class Settings(NamedTuple):
    """In brackets, the range that was searched."""

    components: int = 12  # [8, 24], evenly spaced at first
    sparsity: float = 0.04  # [0.0001, 0.06]: 1 - φ of the Dirichlet prior, as a share of all weight
    first_sigma_deg: float = 5.0  # [3, 25]
    iterations: int = 7  # [5, 100]: run to convergence, the components merge into a few wide ones
    least_weight: float = 0.1  # [0.02, 0.2]: a talker has at least this mixture weight
    most_sigma_deg: float = 30.0  # [8, no limit]: and is no wider than this


BEST = Settings()


def count(observations: Observations, settings: Settings = BEST) -> int:
    if observations.loud.sum() < LOUD_BINS:
        return 0
    weights, sigmas_deg = fit(observations, settings)
    return int(np.sum((weights >= settings.least_weight) & (sigmas_deg <= settings.most_sigma_deg)))


def fit(observations: Observations, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The mixture weight and standard deviation of each component that survives."""
    histogram = np.histogram(np.degrees(observations.angles) % 360, _CELLS, (0, 360), weights=observations.weights)[0]
    histogram /= histogram.sum()
    means = np.arange(settings.components) * 360 / settings.components
    sigmas = np.full(settings.components, settings.first_sigma_deg)
    weights = np.full(settings.components, 1 / settings.components)
    for _ in range(settings.iterations):
        apart = _CENTRES_DEG + _SHIFTS_DEG - means[:, None] % 360  # (shifts, components, cells)
        joint = (weights / sigmas)[:, None] * np.exp(-np.minimum(0.5 * (apart / sigmas[:, None]) ** 2, 200))
        shares = joint * (histogram / joint.sum(axis=(0, 1)))
        s0, s1, s2 = (moment.sum(axis=(0, 2)) for moment in (shares, shares * apart, shares * apart**2))
        alive = s0 > settings.sparsity
        s0, s1, s2 = s0[alive], s1[alive], s2[alive]
        means = means[alive] + s1 / s0
        sigmas = np.sqrt(np.maximum(s2 / s0 - (s1 / s0) ** 2, _LEAST_SIGMA_DEG**2))
        weights = (s0 - settings.sparsity) / (s0 - settings.sparsity).sum()  # the mode of the Dirichlet posterior
    return weights, sigmas
