"""Fit the two small models of the tracker: the one that weighs peaks, and the classifier.

They learn from scenes that the network has not seen, so that they know how often it is really wrong.
"""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from srccount_rt import kernel, seat_model
from srccount_rt.frontend.grid import WINDOW_STEPS
from srccount_rt.localize.weights import Floats, Shapes, Weights
from srccount_rt.track import classifier, features, peaks, tracks
from srccount_rt.track.features import FEATURES
from srccount_rt.track.space import DISC
from srccount_rt.track.tracker import Sweep, Tracker

from .examples import Heard
from .fit import descend, optimisers_for
from .model import linear_layers, tensors_of
from .truth import SPEAKING_STEPS, owners_of, setting_of, truth_of

AT_LENGTH_STEPS = 8  # of sound in the window: with its pauses, about a second of speech
NEWBORN_STEPS = 4
CLOSE, CLOSE_REPEATS = 0.45, 4  # that nearness is 16°
BATCH_ROWS = 1024
# The steps of a scene are much alike, so without noise on their inputs the models would learn scenes by heart.
PEAK_NOISE, FEATURE_NOISE = 0.08, 0.16

entropy = nn.functional.binary_cross_entropy_with_logits


def peak_rows(scene: Heard) -> Floats:
    """A row for each peak: its inputs, its offset from its talker or NaN, and its dimensions."""
    cells, space = setting_of(scene)
    measured = [peaks.measure_peaks(cells, space, outputs, votes) for outputs, votes, _ in scene.steps()]
    steps = np.repeat(np.arange(len(measured)), [len(found) for found, _ in measured])
    found, inputs = (np.concatenate(parts) for parts in zip(*measured, strict=True))
    talkers, ages = (part[steps] for part in truth_of(scene, space))
    points = found[:, [seat_model.X, seat_model.Y]]
    owners = owners_of(points, talkers, ages, SPEAKING_STEPS, space)
    nobody = np.full((len(steps), 1, 2), np.nan)
    offsets = points - np.concatenate([talkers, nobody], axis=1)[np.arange(len(steps)), owners]
    for talker in range(ages.shape[1]):
        # A bias that all of a talker's peaks share doesn't hinder telling them from a neighbour's.
        if count := np.count_nonzero(own := owners == talker):
            offsets[own] -= np.median(offsets[own], axis=0) * count / (count + 4)
    dimensions = np.full(len(steps), 1 + (space.kind == DISC))
    return np.column_stack([inputs, offsets, dimensions]).astype(np.float32)


def _peak_loss(model: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    inputs, offsets, dimensions = rows.split([len(peaks.TABLE), 2, 1], 1)
    outputs, real = model(inputs + PEAK_NOISE * torch.randn(inputs.shape)), offsets[:, 0].isfinite().float()
    log_spread, dimensions = outputs[:, peaks.LOG_SPREAD], dimensions[:, 0]
    squares = (offsets.nan_to_num() ** 2).sum(1) / peaks.TYPICAL_SPREAD**2 * torch.exp(-2 * log_spread)
    misfit = dimensions * log_spread + (6 + dimensions) / 2 * torch.log1p(squares / 6)  # Student's t
    return entropy(outputs[:, peaks.CHANCE_LOGIT], real) + 0.5 * (misfit * real).mean()


def track_rows(scene: Heard, peak_weights: Weights, sweep: Sweep = kernel.sweep) -> np.ndarray:
    """A row for each track and step: its inputs, its error or NaN if it is nobody, whether it spoke at length and now.

    Of the tracks near a talker, the heaviest is theirs.
    """
    cells, space = setting_of(scene)
    tracker = Tracker(cells, space, peak_weights, sweep=sweep)
    measured = [tracker.step(evidence) for evidence in scene.steps()]
    steps = np.repeat(np.arange(len(measured)), [len(table) for table, _ in measured])
    table, inputs = (np.concatenate(parts) for parts in zip(*measured, strict=True))
    talkers, ages = (part[steps] for part in truth_of(scene, space))
    points = table[:, [tracks.POINT_X, tracks.POINT_Y]]
    owners = owners_of(points, talkers, ages, WINDOW_STEPS, space)
    real = _first_of_each(np.argsort(-inputs[:, features.FEATURE.mass], kind="stable"), steps, owners)
    real = _without_pretenders(real, steps, owners, table[:, tracks.SEAT], inputs[:, features.FEATURE.oldest_age])
    spoken = np.cumsum(scene.voiced, axis=0)
    spoken[WINDOW_STEPS:] -= spoken[:-WINDOW_STEPS].copy()
    labels = np.full((len(steps), 3), [np.nan, 0, 0])
    labels[real, 0] = np.linalg.norm(talkers[real, owners[real]] - points[real], axis=1)
    labels[real, 1] = spoken[steps[real], owners[real]] >= AT_LENGTH_STEPS
    # Where a talker has two tracks, the speech is the newer one's.
    newest = _first_of_each(np.argsort(inputs[:, features.FEATURE.newest_age], kind="stable"), steps, owners)
    labels[real, 2] = (ages[real, owners[real]] < SPEAKING_STEPS) & np.isin(real, newest)
    # Long scenes repeat themselves, and would crowd out the short, hard ones. Close neighbours who both talk are rare.
    repeats = 1 * (steps % (1 + len(measured) // 200) == 0)
    is_close = inputs[:, features.FEATURE.neighbour_nearness] > CLOSE * features.TABLE["neighbour_nearness"].scale
    repeats[is_close & (inputs[:, features.FEATURE.clear_mass] > 0)] = CLOSE_REPEATS
    return np.column_stack([inputs, labels]).astype(np.float16).repeat(repeats, axis=0)


def _first_of_each(rows: np.ndarray, steps: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Of these rows, the first for each talker in each step, in order of step."""
    rows = rows[owners[rows] >= 0]
    return rows[np.unique(steps[rows] * 100 + owners[rows], return_index=True)[1]]


def _without_pretenders(
    real: np.ndarray, steps: np.ndarray, owners: np.ndarray, seats: np.ndarray, scaled_ages: np.ndarray
) -> np.ndarray:
    """Leave out the rows in which a talker has just leapt to a newborn track: the sampler may yet mend that."""
    scale, offset, floor = features.TABLE["oldest_age"]
    is_newborn = scaled_ages < scale * math.log(NEWBORN_STEPS + floor) + offset - 1e-3
    kept, held = [], dict[int, tuple[float, int]]()  # each talker's last grown seat, and its step
    for row in real.tolist():  # in order of step
        seat, step = held.get(owners[row], (seats[row], 0))
        if not is_newborn[row]:
            held[owners[row]] = seats[row], steps[row]
        if not is_newborn[row] or seat == seats[row] or steps[row] - step > 2 * NEWBORN_STEPS:
            kept.append(row)
    return np.array(kept, int)


def _track_loss(model: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    inputs, errors, if_real = rows.split([FEATURES, 1, 2], 1)
    outputs, real = model(inputs + FEATURE_NOISE * torch.randn(inputs.shape)), errors.isfinite().float()
    log_spreads = outputs[:, classifier.LOG_SPREAD, None] + math.log(peaks.TYPICAL_SPREAD)
    # The likelihood of a normal error: its best spread is the root of the mean squared error.
    misfit = log_spreads + 0.5 * (errors.nan_to_num() * torch.exp(-log_spreads)) ** 2
    return (
        entropy(outputs[:, classifier.REAL, None], real)
        + entropy(outputs[:, [classifier.AT_LENGTH, classifier.SPEAKING]], if_real, real * torch.tensor([0.4, 1.2]))
        + 0.03 * (misfit * real).mean()
    )


def _fit(
    shapes: Shapes, loss: Callable[..., Tensor], rows: Iterable[Floats], updates: int, seed: int
) -> dict[str, Floats]:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    layers, table = linear_layers(shapes), torch.from_numpy(np.concatenate(list(rows)))
    *hidden, last = layers.values()
    model = nn.Sequential(*(part for layer in hidden for part in (layer, nn.ReLU())), last)
    optimisers = optimisers_for(layers, 0.004)
    for update in range(updates):
        descend(optimisers, loss(model, table[torch.randint(len(table), (BATCH_ROWS,))].float()), update / updates)
    return tensors_of(layers)


def fit_peaks(rows: Iterator[Floats], updates: int, seed: int) -> dict[str, Floats]:
    return _fit(peaks.SHAPES, _peak_loss, rows, updates, seed)


def fit_classifier(rows: Iterator[Floats], updates: int, seed: int) -> dict[str, Floats]:
    return _fit(classifier.SHAPES, _track_loss, rows, updates, seed)
