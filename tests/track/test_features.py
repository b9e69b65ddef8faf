"""The compiled inputs of the tracker's models are what their reference says."""

from dataclasses import replace

import numpy as np
import pytest

from srccount_rt.frontend.stft import Stft
from srccount_rt.localize.localizer import Localizer
from srccount_rt.localize.network import SPOKE
from srccount_rt.simulation.scene import Scene, Talker, render
from srccount_rt.track import features, peaks, tracks
from srccount_rt.track.classifier import track_weights
from srccount_rt.track.space import space_of
from srccount_rt.track.tracker import Tracker
from tests.faults import LINE, ring
from tests.helpers import RING, scaled
from tests.track import reference_features as reference

TALKERS = (Talker(60, ((0.2, 3), (6, 8))), Talker(85, ((2, 7),)), Talker(120, ((1, 8),), end_azimuth_deg=150))


def assert_alike(found, expected, table):
    for (name, scaling), value in zip(table.items(), found, strict=True):
        assert value == pytest.approx(scaled(expected.get(name, 0), scaling), abs=0.02), name


@pytest.mark.parametrize("array", [RING, LINE, replace(ring(6, 0.046), mount="ceiling")], ids=["ring", "line", "disc"])
def test_the_compiled_features_are_the_reference_ones(array):
    localizer, stft, history, checked = Localizer(array), Stft(range(array.microphones)), [], 0
    cells, space = localizer.cells, space_of(localizer.steering)
    tracker = Tracker(cells, space, track_weights().peaks)
    for step in render(Scene(8, TALKERS, rt60_s=0.3), array).reshape(-1, 1600, array.microphones):
        outputs, votes, _ = evidence = localizer.step(stft.step(step))[0]
        table, inputs = tracker.step(evidence)
        history.insert(0, votes)
        if len(history) % 13:
            continue
        found, peak_inputs = peaks.measure_peaks(cells, space, outputs, votes)
        for n, peak in enumerate(found):
            (logits,) = outputs[outputs[:, SPOKE] == peak[peaks.SPOKE_LOGIT]]
            expected = reference.peak_features(peak[:2], np.delete(found[:, :2], n, 0), logits, votes, space)
            assert_alike(peak_inputs[n], expected, peaks.TABLE)
        seats, directions = (
            table[:, tracks.SEAT].astype(int),
            table[:, [tracks.X, tracks.Y]].astype(np.float32, order="C"),
        )
        expected = reference.track_features(tracker.window, space, cells, outputs, history, seats, directions)
        for row, track in zip(inputs, expected, strict=True):
            assert_alike(row, track, features.TABLE)
            checked += "neighbour_at_once" in track
    assert checked > 5
