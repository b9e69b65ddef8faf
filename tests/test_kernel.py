"""Room mode's sampler, on observations that are drawn here."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srccount_rt import kernel, seat_model
from srccount_rt._util.quickmath import random_state
from srccount_rt.arrays.angles import turn_deg
from srccount_rt.track.space import DISC, RING
from srccount_rt.track.tracker import MODELS

COLUMNS = seat_model.NEW_ODDS + 1


def observations(azimuths_deg, spread_deg=1.0, weight=0.97):
    rows = [
        [math.cos(at), math.sin(at), math.radians(spread_deg) ** 2, weight, 0, 0, 0, 0]
        for at in np.radians(azimuths_deg)
    ]
    return np.reshape(rows, (-1, COLUMNS))


def run(steps_deg, spread_deg=1.0, seed=0):
    """The window after a step with peaks around each list of azimuths, and the seats of each step's peaks."""
    window, state, random, seats = kernel.empty_window(COLUMNS), random_state(seed), np.random.default_rng(seed), []
    for azimuths_deg in steps_deg:
        kernel.advance(window, 1)
        added = kernel.observe(window, MODELS[RING], observations(random.normal(azimuths_deg, spread_deg), spread_deg))
        kernel.sweep(window, MODELS[RING], added, state)
        seats.append(window.labels[(window.counters[kernel.END] - added + np.arange(added)) % kernel.CAPACITY].tolist())
    return window, seats


def azimuths_of(window, least_members=5):
    rows = window.seats[window.seats[:, kernel.MEMBERS] >= least_members, kernel.NEWEST]
    return sorted(math.degrees(math.atan2(*seat_model.point_of(window.posteriors, row)[::-1])) % 360 for row in rows)


def log_evidence(window, model, labels):
    """Of a labelling of a young window, worked out afresh, one seat at a time."""
    total = 0.0
    for seat in set(labels):
        posterior = np.zeros((1, seat_model.LOG_EVIDENCE + 1))
        for row in np.flatnonzero(np.array(labels) == seat):
            seat_model.update(posterior, 0, 0, window.observations, row, model)
        total += posterior[0, seat_model.LOG_EVIDENCE]
    return total


def partition(labels):
    return tuple(list(labels).index(label) for label in labels)


def test_its_draws_follow_the_posterior_over_all_partitions():
    model, window = MODELS[RING]._replace(sharpness=1.0, concentration=0.1), kernel.empty_window(COLUMNS)
    for azimuth_deg in (0, 3, 12, 15):
        kernel.advance(window, 2)
        kernel.observe(window, model, observations([azimuth_deg], 2, 0.6))
    partitions = sorted({partition(labels) for labels in itertools.product(range(4), repeat=4)})
    odds = np.exp([log_evidence(window, model, labels) for labels in partitions])
    random, visits = np.random.default_rng(0), dict.fromkeys(partitions, 0)
    for anchor, (before, after) in zip(
        random.integers(4, size=20_000), random.integers(6, size=(20_000, 2)), strict=True
    ):
        kernel.resample(window, model, anchor, 2 * anchor + 2 - before, 2 * anchor + 2 + after, random.random())
        visits[partition(window.labels[:4])] += 1 / 20_000
    assert max(visits.values()) < 0.8
    assert list(visits.values()) == pytest.approx(odds / odds.sum(), abs=0.02)


def test_a_seat_that_never_moves_has_the_evidence_and_the_mean_of_a_gaussian():
    still = dict.fromkeys(
        ("outlier", "sway", "lean", "shift", "start", "dash", "jump", "restart", "jitter", "new_seat_cost"), 0.0
    )
    model, window = (
        MODELS[DISC]._replace(**still, elbow_room=1e-9, correlation=1.0, carry_on=1.0),
        kernel.empty_window(COLUMNS),
    )
    random = np.random.default_rng(0)
    variances = random.uniform(0.01, 0.04, 8) ** 2
    points = 0.3 + np.sqrt(variances)[:, None] * random.normal(size=(8, 2))
    for point, variance in zip(points, variances, strict=True):
        kernel.advance(window, 1)
        kernel.observe(window, model, np.array([[*point, variance, 1, 0, 0, 0, 0]]))
    mean = points.T @ (1 / variances) / (1 / variances).sum()
    # The mean is integrated out against a flat prior, in each of two dimensions.
    expected = -np.log(2 * np.pi * variances).sum() + np.log(2 * np.pi / (1 / variances).sum())
    expected -= (((points - mean) ** 2).sum(1) / variances).sum() / 2
    expected += math.log(window.observations[0, seat_model.NEW_ODDS] / model.volume)
    assert log_evidence(window, model, [0] * 8) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("spread_deg", "talkers"), [(0.7, 2), (7, 1)])
def test_precision_decides_whether_neighbours_are_told_apart(spread_deg, talkers, seed):
    window, _ = run(([[355]] * 12 + [[]] * 2 + [[5]] * 12 + [[]] * 2) * 2, spread_deg, seed)
    assert len(azimuths_of(window)) == talkers


@pytest.mark.parametrize("steps_as_one", [1, 3, 8])
def test_neighbours_who_first_showed_as_one_come_apart(steps_as_one):
    window, _ = run([[100]] * steps_as_one + [[87.5, 112.5]] * 30)
    assert azimuths_of(window, 12) == pytest.approx([87.5, 112.5], abs=2)


@pytest.mark.parametrize("speed_deg_s", [-25, 5, 15, 45])
def test_a_walker_leaves_no_trail(speed_deg_s):
    path_deg = 340 + speed_deg_s * np.arange(-10, 60).clip(0) / 10
    (azimuth_deg,) = azimuths_of(run(path_deg[:, None])[0], 2)
    assert abs(turn_deg(azimuth_deg, path_deg[-1])) < 3


def test_a_seat_outlives_minutes_of_silence_and_a_walker_who_passes_it():
    _, seats = run([[0]] * 40 + [[]] * 3000 + [[at] for at in np.arange(-60, 60, 1.5)] + [[]] * 60 + [[1]] * 5)
    assert seats[-1] == seats[39] and seats[39] not in seats[40:-5]


def test_a_known_seat_outlasts_any_number_of_faint_ones():
    window, seats = run([[10]] * 20)
    for step in range(200):
        kernel.advance(window, 1)
        kernel.observe(window, MODELS[RING], observations(np.linspace(90, 270, 2) + step, weight=0.2))
    assert azimuths_of(window, 0) and window.posteriors[seats[-1][0], seat_model.CLEAR_MASS] > 10


PEAKS = st.tuples(st.floats(-1, 1), st.floats(-1, 1), st.floats(1e-6, 0.1), st.floats(0.01, 1))


@given(st.lists(st.tuples(st.sampled_from([1, 1, 1, 7, 60, 10**7]), st.lists(PEAKS, max_size=10)), max_size=60))
def test_the_seats_always_account_for_the_window(steps):
    window, state = kernel.empty_window(COLUMNS), random_state(0)
    for gap, peaks in steps:
        kernel.advance(window, gap)
        new = np.reshape([(*peak, 0, 0, 0, 0) for peak in peaks], (-1, COLUMNS)).astype(float)
        kernel.sweep(window, MODELS[DISC], kernel.observe(window, MODELS[DISC], new), state)
    rows = np.arange(*window.counters[[kernel.FIRST, kernel.END]]) % kernel.CAPACITY
    labels = window.labels[rows]
    assert np.isfinite(window.posteriors).all()
    assert window.seats[:, kernel.MEMBERS].tolist() == np.bincount(labels, minlength=kernel.MOST_SEATS).tolist()
    assert len(set(zip(labels, window.observations[rows, seat_model.STEP], strict=True))) == len(
        rows
    )  # none is in two places
    assert all(window.seats[seat, kernel.NEWEST] == kernel.MOST_SEATS + rows[labels == seat][-1] for seat in labels)
