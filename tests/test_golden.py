"""The features, the network and the classifier give the values that the weights were trained on.

After a deliberate change, and the retraining that it needs, write golden.npz again: python -m tests.test_golden
"""

from pathlib import Path

import numpy as np
import pytest

from srccount_rt.frontend.stft import Stft
from srccount_rt.localize import network
from srccount_rt.localize.patches import PatchExtractor
from srccount_rt.track.room import Tracker, judge
from tests.helpers import RING

GOLDEN = Path(__file__).with_name("golden.npz")  # `samples`: 1.5 s of two talkers in a room, on a ring that aliases


def stages(samples):
    weights, stft = network.shipped_weights(), Stft(range(4))
    extractor, tracker = PatchExtractor(RING, np.ones(4, bool)), Tracker(weights["network"], 0)
    state, features = network.new_state(), []
    for step in samples.reshape(-1, 1600, 4) / np.float32(32768):
        patches = extractor.extract(stft.step(step))
        features.append(patches.features)
        outputs, trust = network.listen(weights["network"], patches, state)
        _, track_features, _ = tracker.step(patches)
    return {
        "features": np.concatenate(features[-4:]),
        "outputs": outputs,
        "trust": trust,
        "track_features": track_features,
        "verdicts": judge(weights["judge"], track_features),
    }


@pytest.mark.parametrize("stage", ["features", "outputs", "trust", "track_features", "verdicts"])
def test_each_stage_gives_its_golden_values(stage):
    golden = np.load(GOLDEN)
    values = stages(golden["samples"])[stage]
    assert values.shape == golden[stage].shape
    # Another processor rounds differently, which now and then tips one patch's choice of alias.
    assert np.isclose(values, golden[stage], atol=0.03).mean(axis=0).min() > 0.97


if __name__ == "__main__":
    samples = np.load(GOLDEN)["samples"]
    np.savez_compressed(GOLDEN, samples=samples, **stages(samples))
