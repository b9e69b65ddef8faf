"""A small run of tools/evaluate.py, which fails if accuracy drops."""

from functools import cache

import numpy as np
import pytest

from srccount_rt.simulation.scoring import pooled
from tools.evaluate import score_suite
from tools.evaluation.cache import suite_clip
from tools.evaluation.sounds import Library

# The first clips of each suite, and the least share that must be right: a clip or less under today's score.
FLOORS = {"triangle": (12, 0.85), "on-sale": (8, 0.85)}


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    folder, library = tmp_path_factory.mktemp("clips"), Library.of()
    return cache(lambda suite: score_suite([suite_clip(folder, library, 0, suite, n) for n in range(FLOORS[suite][0])]))


@pytest.mark.parametrize("suite", FLOORS)
def test_accuracy_holds(score, suite):
    assert score(suite).right >= FLOORS[suite][1]


def test_confidence_and_spread_can_be_believed(score):
    total = pooled(map(score, FLOORS))
    confidences, real = np.array(total.confidences).T
    assert confidences.mean() == pytest.approx(real.mean(), abs=0.03)
    assert real[confidences > 0.99].mean() > 0.99
    spreads_deg, errors_deg = np.array(total.spreads_deg).T
    assert 0.4 < np.sqrt(np.mean((errors_deg / spreads_deg) ** 2)) < 1.4
