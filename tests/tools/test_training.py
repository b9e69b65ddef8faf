"""Training sees what the service sees. The tests of the PyTorch twin need the extra `train`."""

import numpy as np
import pytest

from srccount_rt.localize import network
from srccount_rt.localize.patches import FEATURE_STEP, Patches
from tools.evaluate import BUNDLED
from tools.training.examples import example_of
from tools.training.scenes import hard_plan, render, table_plan, tidy_plan, worn_plan
from tools.training.targets import batch_of


def example(plan, seed):
    rng = np.random.default_rng(seed)
    return example_of(render(rng, plan(rng)._replace(seconds=4, talkers=2, at_once=True, distractions=0), BUNDLED))


@pytest.mark.parametrize("plan", [tidy_plan, worn_plan, hard_plan, table_plan])
def test_a_scene_repeats_for_its_seed_and_its_patches_point_at_its_talkers(plan):
    first, again = example(plan, 3), example(plan, 3)
    assert all(np.array_equal(*parts) for parts in zip(first, again, strict=True))
    batch = batch_of(np.random.default_rng(0), [first, example(plan, 4)])
    by_chance = 2 * 14 / 360
    assert batch.right_patches.mean() > by_chance
    assert batch.targets[..., network.SPEAKING].max() == 1


def test_the_service_computes_what_the_twin_was_trained_to():
    torch = pytest.importorskip("torch")
    from tools.training.fit import new_network
    from tools.training.model import flattened

    twin, scene = new_network(0), example(tidy_plan, 3)
    features, steps = scene.features * np.float32(FEATURE_STEP), np.repeat(np.arange(40), scene.counts)
    expected, _ = twin(torch.from_numpy(features), scene.patch_azimuths_rad, steps, np.ones(40, np.float32))
    weights, state, unused = flattened(twin.layers), network.new_state(), np.zeros(1, np.float32)
    for step in range(40):
        patches = Patches(
            features[steps == step], scene.patch_azimuths_rad[steps == step], unused, unused, unused, unused
        )
        outputs, _ = network.listen(weights, patches, state)
        assert outputs == pytest.approx(expected[step].detach().numpy(), abs=2e-3)
