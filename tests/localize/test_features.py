"""The compiled features are what their reference says, and a weights file fits them or is refused."""

import numpy as np
import pytest

from srccount_rt import SrccountError
from srccount_rt.frontend.stft import Stft
from srccount_rt.localize import features, network
from srccount_rt.localize.cells import DISC, RING, share_out
from srccount_rt.localize.patches import PatchExtractor
from srccount_rt.localize.weights import load_weights, save_weights
from srccount_rt.simulation.scene import Scene, Talker, render
from tests.faults import LINE, TRIANGLE, ring
from tests.helpers import scaled
from tests.localize.reference_features import patch_features


@pytest.mark.parametrize("array", [TRIANGLE, ring(6, 0.046), LINE], ids=lambda array: array.name)
def test_the_compiled_features_are_the_reference_ones(array):
    samples = render(Scene(1.5, (Talker(60, ((0.2, 2),)), Talker(130, ((0.5, 2),))), rt60_s=0.3), array)
    stft, extractor = Stft(range(array.microphones)), PatchExtractor(array, np.ones(array.microphones, bool))
    spectra, found, places = [], [], []
    for step in samples.reshape(-1, 1600, array.microphones):
        patches = extractor.extract(frames := stft.step(step))
        found.append(patches.features)
        places.append(patches.frame_band + np.array([len(spectra), 0]))
        spectra.extend(frames)
    frames, bands = np.concatenate(places).T
    reference = patch_features(np.array(spectra), extractor.steering)
    assert list(reference) == list(features.TABLE) and len(frames) > 1000
    for (name, scaling), values in zip(features.TABLE.items(), np.concatenate(found).T, strict=True):
        # Rounding now and then tips a choice between two aliases.
        assert np.isclose(values, scaled(reference[name][frames, bands], scaling), atol=0.03).mean() > 0.99, name


@pytest.mark.parametrize("cells", [RING, DISC], ids=network.name_of)
def test_a_vote_is_shared_among_the_cells_around_its_direction(cells):
    points = np.random.default_rng(0).uniform(-0.55, 0.55, (500, 2)).astype(np.float32)
    corners, shares = share_out(cells, points)
    expected = points / np.linalg.norm(points, axis=1, keepdims=True) if cells.is_ring else points
    assert np.einsum("nc,ncd->nd", shares, cells.centres[corners]) == pytest.approx(expected, abs=0.003)
    assert share_out(cells, 1e6 * points)[1].sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_weights_for_other_features_or_layers_are_refused(tmp_path):
    file, shapes = tmp_path / "model.npz", {"only": (2, 3)}
    save_weights(file, {"only.weight": np.ones((2, 3)), "only.bias": np.zeros(3)}, ["rise", "reach"], {"seed": 0})
    assert load_weights(file, ["rise", "reach"], shapes).values.tolist() == [1] * 6 + [0] * 3
    for names, layers in ((["reach", "rise"], shapes), (["rise", "reach"], {"only": (2, 4)})):
        with pytest.raises(SrccountError, match="trained for other features"):
            load_weights(file, names, layers)
