"""The features, the networks and the classifier give the values that they were trained to.

After a deliberate change, and the retraining that it needs, write golden.npz again: python -m tests.test_golden
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from srccount_rt.frontend.stft import Stft
from srccount_rt.localize.localizer import Localizer
from srccount_rt.localize.weights import perceptron
from srccount_rt.track.classifier import SHAPES, track_weights
from srccount_rt.track.space import space_of
from srccount_rt.track.tracker import Tracker
from tests.helpers import RING

GOLDEN = Path(__file__).with_name("golden.npz")  # `samples`: 1.5 s of two talkers in a room, on a ring that aliases


@cache
def stages():
    localizer, overhead = Localizer(RING), Localizer(replace(RING, mount="ceiling"))
    tracker = Tracker(localizer.cells, space_of(localizer.steering), track_weights().peaks)
    stft, features = Stft(range(4)), []
    for step in np.load(GOLDEN)["samples"].reshape(-1, 1600, 4) / np.float32(32768):
        evidence, patches, trust = localizer.step(spectra := stft.step(step))
        features.append(patches.features)
        _, track_features = tracker.step(evidence)
        disc_outputs = overhead.step(spectra)[0].outputs
    return {
        "features": np.concatenate(features[-4:]),
        "outputs": evidence.outputs,
        "trust": trust,
        "disc_outputs": disc_outputs,
        "track_features": track_features,
        "verdicts": perceptron(track_weights().classifier, 0, len(SHAPES), track_features),
    }


@pytest.mark.parametrize("stage", ["features", "outputs", "trust", "disc_outputs", "track_features", "verdicts"])
def test_each_stage_gives_its_golden_values(stage):
    values, golden = stages()[stage], np.load(GOLDEN)[stage]
    assert values.shape == golden.shape
    # Another processor rounds differently, which now and then tips one patch's choice of alias.
    assert np.isclose(values, golden, atol=0.03).mean(axis=0).min() > 0.97


if __name__ == "__main__":
    np.savez_compressed(GOLDEN, **stages(), samples=np.load(GOLDEN)["samples"])
