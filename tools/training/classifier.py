"""Fit the judge, which gives each of the sampler's components its confidence and its spread.

It learns from scenes that the network has not seen, so that it knows how often the network is really wrong.
"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import nn

from srccount_rt.arrays.angles import turn_deg
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.localize.patches import FEATURE_STEP, MOST_PATCHES, Patches
from srccount_rt.localize.steering import Floats
from srccount_rt.simulation.truth import TOLERANCE_DEG
from srccount_rt.track.room import JUDGE_WIDTHS, Tracker
from srccount_rt.track.tracks import AZIMUTH_RAD, MASS

from .examples import Example
from .fit import descend, optimisers_for
from .model import flattened

AT_LENGTH_STEPS = 8  # of sound in the window: with its pauses, about a second of speech
SPEAKING_STEPS = 3
TRAIT_NOISE = 0.15  # the steps of a scene are much alike, so without noise the judge would learn scenes by heart
UPDATES, BATCH_ROWS = 2000, 1024


def _rows(example: Example, weights: Floats) -> Iterator[Floats]:
    """For each step, a row for each candidate: its traits, its error in degrees, whether it spoke at length and now.

    The error is NaN for a candidate that is nobody.
    """
    tracker, features = Tracker(weights, 0), example.features * np.float32(FEATURE_STEP)
    last_heard = np.full(example.voiced.shape[1], -2 * WINDOW_STEPS)
    powers = np.ones(MOST_PATCHES, np.float32)  # they only go into levels
    for step, (end, count) in enumerate(zip(np.cumsum(example.counts), example.counts.tolist(), strict=True)):
        patches = Patches(
            features[end - count : end],
            example.patch_azimuths_rad[end - count : end],
            features[:0],
            np.zeros((0, 2), np.int32),
            powers,
            powers,
        )
        candidates, traits, _ = tracker.step(patches)
        last_heard[example.voiced[step] > 0] = step
        rows = np.column_stack([traits, np.full((len(traits), 3), [np.nan, 0, 0], np.float32)])
        for talker in np.flatnonzero(step - last_heard < WINDOW_STEPS):
            truth_deg = example.azimuths_deg[last_heard[talker], talker]
            apart_deg = np.abs(turn_deg(truth_deg, np.degrees(candidates[:, AZIMUTH_RAD])))
            masses = candidates[:, MASS] * (apart_deg < TOLERANCE_DEG) * np.isnan(rows[:, -3])
            if masses.any():
                spoken_steps = example.voiced[max(step + 1 - WINDOW_STEPS, 0) : step + 1, talker].sum()
                best, speaking = masses.argmax(), step - last_heard[talker] < SPEAKING_STEPS
                rows[best, -3:] = apart_deg[best], spoken_steps >= AT_LENGTH_STEPS, speaking
        yield rows


def judged_rows(examples: Iterable[Example], network_weights: Floats) -> Floats:
    return np.concatenate([rows for example in examples for rows in _rows(example, network_weights)])


def fit_judge(rows: Floats, seed: int) -> Floats:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    layers = nn.ModuleList(nn.Linear(*shape) for shape in itertools.pairwise(JUDGE_WIDTHS))
    optimisers, entropy = optimisers_for(layers, 0.004), nn.functional.binary_cross_entropy_with_logits
    for update in range(UPDATES):
        batch = torch.from_numpy(rows)[torch.randint(len(rows), (BATCH_ROWS,))]
        x, errors_deg, if_real = batch[:, :-3], batch[:, -3], batch[:, -2:]
        x, real = x + TRAIT_NOISE * torch.randn(x.shape), errors_deg.isfinite().float()
        for layer in layers[:-1]:
            x = layer(x).relu()
        outputs = layers[-1](x)
        real_logits, if_real_logits, log_spreads = outputs[:, 0], outputs[:, 1:3], outputs[:, 3]
        # The likelihood of a normal error: its best spread is the root of the mean squared error.
        misfit = log_spreads + 0.5 * (errors_deg.nan_to_num() * torch.exp(-log_spreads)) ** 2
        loss = (
            entropy(real_logits, real)
            + 0.5 * entropy(if_real_logits, if_real, real[:, None])
            + 0.03 * (misfit * real).mean()
        )
        descend(optimisers, loss, update / UPDATES)
    return flattened(layers)
