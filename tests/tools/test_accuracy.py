"""A small run of tools/evaluate.py, which fails if accuracy drops. The limits lie a scene or two under the scores."""

from functools import cache

import numpy as np
import pytest

from tools.evaluate import BUNDLED, SUITES, errors_and_spreads_deg, pooled, score_scene

SCENES = 12
LEAST_RIGHT = dict.fromkeys(SUITES, 0.88) | {
    "triangle": 0.62,
    "crowd": 0.75,
    "any-array": 0.8,
    "wide-array": 0.8,
    "worn": 0.8,
}


@cache
def score(suite):
    return pooled(score_scene(suite, BUNDLED, "room", 1, index) for index in range(SCENES))


@pytest.mark.parametrize("suite", SUITES)
def test_accuracy_holds(suite):
    assert score(suite).right >= LEAST_RIGHT[suite]


def test_confidence_and_spread_can_be_believed():
    pairs = pooled(map(score, SUITES)).pairs
    confidences, real = np.array([(source.confidence, truth is not None) for truth, source in pairs if source]).T
    assert confidences.mean() == pytest.approx(real.mean(), abs=0.03)
    assert real[confidences > 0.99].mean() > 0.99
    assert confidences[real == 0].mean() < confidences[real == 1].mean() - 0.1
    errors_deg, spreads_deg = errors_and_spreads_deg(pairs)
    assert 0.6 < np.sqrt(np.mean((errors_deg / spreads_deg) ** 2)) < 1.4
