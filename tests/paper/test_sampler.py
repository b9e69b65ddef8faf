"""The sampler, against a slow version that follows the paper's equations one by one."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srccount_rt._util import quickmath
from srccount_rt.paper import sampler
from srccount_rt.paper.sampler import ETA, MEAN, NEW, WEIGHT, Prior, R

TURN = 2 * math.pi
PAPER_PRIOR = Prior(xi=5e-3, eta=5e-3, mean=0.3, r=5e-3 * 2.0)
INFORMED_PRIOR = Prior(xi=1e-3, eta=20.0, mean=0.0, r=20 * 0.05**2)


def student_t(x, mean, xi, eta, r):
    """(11)."""
    scale = math.sqrt(xi / (2 * math.pi * r * (xi + 1))) * math.exp(math.lgamma(eta + 0.5) - math.lgamma(eta))
    return scale * (1 + xi * (x - mean) ** 2 / (2 * r * (xi + 1))) ** -(eta + 0.5)


def posterior(angles, weights, prior):
    """(13)-(16), with the weighted sums of (21)-(23)."""
    s0, s1, s2 = (float(np.sum(weights * angles**power)) for power in range(3))
    xi = prior.xi + s0
    mean = (prior.xi * prior.mean + s1) / xi
    return mean, xi, prior.eta + s0 / 2, prior.r + (s2 + prior.xi * prior.mean**2 - xi * mean**2) / 2


def literal_sweep(angles, weights, labels, order, prior, gamma, state):
    """Keeps no sums: every density is worked out from the members, in double precision."""
    for n in order:
        labels[n] = NEW
        choices = []
        for label in [NEW, *sorted(set(labels) - {NEW})]:
            own = (labels == label) & (label != NEW)
            shape = posterior(angles[own], weights[own], prior)
            shifted = max((angles[n] + TURN * k for k in range(-3, 4)), key=lambda x: -abs(x - shape[0]))  # (12)
            density = sum(student_t(shifted + TURN * k, *shape) for k in (-1, 0, 1))  # (10)
            choices.append((label, shifted, (weights[own].sum() or gamma) * density))  # (8), (24)
        odds = np.cumsum([choice[2] for choice in choices])
        label, angles[n], _ = choices[np.searchsorted(odds, quickmath.uniform(state) * odds[-1])]
        labels[n] = min(set(range(len(labels))) - set(labels)) if label == NEW else label
    labels[:] = np.unique(labels, return_inverse=True)[1]


def clusters(random, means, each, sigma=0.05):
    angles = np.repeat(means, each) + random.normal(0, sigma, each * len(means))
    return (angles + math.pi) % TURN - math.pi


def run(angles, weights, labels, prior, gamma, sweeps, seed=0):
    state, order = quickmath.random_state(seed), np.arange(len(labels))
    return [sampler.sweep(angles, weights, labels, order, prior, gamma, state) for _ in range(sweeps)][-1]


def heavy_means(components, least_weight=10):
    return sorted(components[components[:, WEIGHT] > least_weight, MEAN] % TURN)


@pytest.mark.parametrize(("prior", "gamma"), [(PAPER_PRIOR, 100.0), (PAPER_PRIOR, 1.0), (INFORMED_PRIOR, 0.3)])
@pytest.mark.parametrize("seed", range(3))
def test_makes_the_same_draws_as_the_literal_sampler(prior, gamma, seed):
    random = np.random.default_rng(seed)
    angles, weights = clusters(random, [0.5, 2.0, math.pi], 14), random.uniform(0.5, 2, 42)
    labels, state = np.full(42, NEW), quickmath.random_state(seed)
    slow_angles, slow_labels, slow_state = angles.copy(), labels.copy(), state.copy()
    for _ in range(4):
        order = random.permutation(42)
        components = sampler.sweep(angles, weights, labels, order, prior, gamma, state)
        literal_sweep(slow_angles, weights, slow_labels, order, prior, gamma, slow_state)
        assert labels.tolist() == slow_labels.tolist()
        assert angles == pytest.approx(slow_angles)
    for label, component in enumerate(components):
        own = labels == label
        assert component == pytest.approx([weights[own].sum(), *posterior(angles[own], weights[own], prior)])


def test_light_observations_are_drawn_almost_as_by_the_literal_sampler():
    """Here densities are refreshed lazily, so the two may part ways on a close call."""
    random = np.random.default_rng(0)
    angles, weights = clusters(random, [0.0, 0.8], 400, sigma=0.3), random.exponential(0.3, 800)
    labels, order = np.repeat([0, 1], 400), random.permutation(800)
    slow_angles, slow_labels = angles.copy(), labels.copy()
    sampler.sweep(angles, weights, labels, order, PAPER_PRIOR, 1e-3, quickmath.random_state(1))
    literal_sweep(slow_angles, weights, slow_labels, order, PAPER_PRIOR, 1e-3, quickmath.random_state(1))
    assert np.mean(labels == slow_labels) > 0.99
    assert np.mean(labels != np.repeat([0, 1], 400)) > 0.05


def test_a_cluster_across_the_seam_is_one_component():
    angles = clusters(np.random.default_rng(0), [math.pi], 100)
    components = run(angles, np.ones(100), np.full(100, NEW), INFORMED_PRIOR, 0.01, 30)
    heaviest = components[components[:, WEIGHT].argmax()]
    assert heaviest[WEIGHT] > 90
    assert heaviest[MEAN] % TURN == pytest.approx(math.pi, abs=0.02)
    assert math.sqrt(heaviest[R] / heaviest[ETA]) == pytest.approx(0.05, rel=0.2)


def test_the_number_of_components_has_no_cap():
    angles = np.linspace(-3, 3, 2000)
    assert len(run(angles, np.ones(2000), np.full(2000, NEW), INFORMED_PRIOR, 1e12, 1)) == 2000


def test_a_warm_start_gives_birth_and_lets_die():
    random = np.random.default_rng(0)
    angles, labels = clusters(random, [1.0], 60), np.full(60, NEW)
    assert heavy_means(run(angles, np.ones(60), labels, INFORMED_PRIOR, 0.01, 3)) == pytest.approx([1], abs=0.05)
    angles, labels = np.append(angles, clusters(random, [4.0], 60)), np.append(labels, np.full(60, NEW))
    assert heavy_means(run(angles, np.ones(120), labels, INFORMED_PRIOR, 0.01, 3)) == pytest.approx([1, 4], abs=0.05)
    components = run(angles[60:], np.ones(60), labels[60:], INFORMED_PRIOR, 0.01, 1)
    assert heavy_means(components, 0) == pytest.approx([4], abs=0.05)


@given(st.lists(st.tuples(st.floats(-10, 10), st.floats(1e-9, 1e3), st.integers(NEW, 40)), max_size=40), st.data())
def test_components_always_account_for_the_labels(rows, data):
    angles, weights, labels = np.reshape(rows, (-1, 3)).T.copy()
    labels, before = labels.astype(np.int64), angles.copy()
    order = np.array(data.draw(st.lists(st.integers(0, len(rows) - 1))) if rows else [], np.int64)
    prior = data.draw(st.sampled_from([PAPER_PRIOR, INFORMED_PRIOR]))
    components = sampler.sweep(angles, weights, labels, order, prior, 1.0, quickmath.random_state(0))
    assert np.isfinite(components).all()
    assert NEW not in labels[order]
    assert set(labels) - {NEW} == set(range(len(components)))
    assert components[:, WEIGHT] == pytest.approx(
        [weights[labels == c].sum() for c in range(len(components))], abs=1e-6
    )
    assert np.exp(1j * angles) == pytest.approx(np.exp(1j * before))


@given(st.floats(-60, 60, width=32))
def test_quick_power_and_logarithm_are_accurate(x):
    power = np.float32(2.0**x)
    assert quickmath.exp2(np.float32(x)) == pytest.approx(2.0**x, rel=1e-5, abs=0)
    assert quickmath.log2(power) == pytest.approx(math.log2(power), rel=2e-6)
