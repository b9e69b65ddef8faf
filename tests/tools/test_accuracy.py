"""A small run of tools/evaluate.py, which fails if accuracy drops."""

from functools import cache

import numpy as np
import pytest

from srccount_rt.simulation.scoring import pooled
from tools.evaluate import score_suite
from tools.evaluation.cache import suite_clip
from tools.evaluation.sounds import Library

# How many of a suite's first clips are scored, the least share of right estimates, and the largest mean error in
# degrees. Each limit lies just beyond the score: raise it when the score rises.
LIMITS = {
    "no-echo": (7, 0.97, 0.8),
    "triangle": (16, 0.96, 1.6),
    "on-sale": (8, 0.97, 1.0),
    "crowd": (2, 0.95, 1.4),
    "any-array": (3, 0.97, 1.0),
    "wide-array": (3, 0.97, 1.2),
    "worn": (4, 0.97, 1.8),
    "hall": (2, 0.97, 1.2),
    "distracted": (6, 0.92, 1.0),
    "empty": (6, 0.98, 0),
    "walking": (2, 0.97, 2.5),
    "turns": (1, 0.98, 1.0),
    "call": (1, 0.98, 1.0),
    "table": (1, 0.98, 1.0),
    "bar": (1, 0.94, 1.5),
    "ceiling": (3, 0.97, 2.0),
    "classroom": (1, 0.97, 2.0),
}


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    folder, library = tmp_path_factory.mktemp("clips"), Library.of()

    @cache
    def of_suite(suite):
        return score_suite([suite_clip(folder, library, 0, suite, n) for n in range(LIMITS[suite][0])])

    return of_suite


@pytest.mark.parametrize("suite", LIMITS)
def test_accuracy_holds(score, suite):
    _, least_right, most_error_deg = LIMITS[suite]
    assert score(suite).right >= least_right
    assert (score(suite).error_deg or 0) <= most_error_deg


@pytest.mark.parametrize("suite", ["turns", "call", "table"])
def test_turns_are_told_apart_promptly(score, suite):
    assert score(suite).people == 1
    assert score(suite).diarisation_error < 0.06
    assert score(suite).onset_s < 0.2


@pytest.mark.parametrize("suite", ["ceiling", "classroom"])
def test_talkers_under_a_ceiling_are_placed_on_the_floor(score, suite):
    assert score(suite).error_m < 0.25


def test_confidence_and_spread_can_be_believed(score):
    total = pooled(map(score, LIMITS))
    confidences, real = np.array(total.confidences).T
    assert confidences.mean() == pytest.approx(real.mean(), abs=0.03)
    assert real[confidences > 0.99].mean() > 0.99
    spreads_deg, errors_deg = np.array(total.spreads_deg).T
    assert 0.35 < np.sqrt(np.mean((errors_deg / spreads_deg) ** 2)) < 1.4
