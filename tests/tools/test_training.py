"""Training sees what the service sees. The tests of the PyTorch twin need the extra `train`."""

import json
from pathlib import Path

import numpy as np
import pytest

import srccount_rt
from srccount_rt.localize import network
from srccount_rt.localize.cells import DISC, RING
from srccount_rt.localize.weights import pack
from srccount_rt.simulation import voices
from tools.data.manifest import MANIFEST, differences
from tools.training import debian_sounds, plans
from tools.training.examples import example_of
from tools.training.scenes import Library, render
from tools.training.targets import batch_of

PLANS = [getattr(plans, name) for name in dir(plans) if name.endswith("_plan")]


def example(planner, seed):
    rng = np.random.default_rng(seed)
    plan = planner(rng)._replace(seconds=4, talkers=2, at_once=True)
    return example_of(render(rng, plan, Library([voices.FOLDER], [])))


@pytest.mark.parametrize("planner", PLANS)
def test_a_scene_repeats_for_its_seed_and_its_patches_point_at_its_talkers(planner):
    first, again = example(planner, 3), example(planner, 3)
    assert all(np.array_equal(*parts) for parts in zip(first, again, strict=True))
    cells, by_chance = (DISC, 0.02) if planner in (plans.ceiling_plan, plans.classroom_plan) else (RING, 0.05)
    batch = batch_of(np.random.default_rng(0), cells, [first, example(planner, 4)])
    assert batch.right_patches.mean() > by_chance
    assert batch.targets[..., network.SPEAKING].max() == 1


@pytest.mark.parametrize(
    ("cells", "planner"), [(RING, plans.tidy_plan), (DISC, plans.ceiling_plan)], ids=["ring", "disc"]
)
def test_the_service_computes_what_the_twin_was_trained_to(cells, planner):
    pytest.importorskip("torch")
    from tools.training.fit import new_network
    from tools.training.model import tensors_of

    twin, batch = new_network(cells, 0), batch_of(np.random.default_rng(0), cells, [example(planner, 3)])
    weights, memory = pack(tensors_of(twin.layers), network.shapes_for(cells)), network.new_memory(cells)
    for step, expected in enumerate(twin(batch)[0].detach().numpy()):
        now = batch.steps == step
        outputs, _ = network.forward(weights, cells, batch.features[now], batch.corners[now], batch.shares[now], memory)
        assert outputs == pytest.approx(expected, abs=2e-3)


def test_the_manifest_has_every_debian_package_and_notices_other_sounds():
    assert {package for package, _, _ in debian_sounds.SPEECH + debian_sounds.NOISE} == set(
        MANIFEST["debian"]["sounds"]
    )
    assert differences(voices.FOLDER, "speech") == "speech: 161 of the manifest's 161 files missing, and 6 others"


def test_every_shipped_model_says_how_it_was_made():
    made = [json.loads(str(np.load(file)["made"])) for file in Path(srccount_rt.__file__).parent.rglob("*.npz")]
    assert len(made) == 4 and all({"by", "sounds", "seed", "scenes", "updates"} <= set(each) for each in made)


def test_the_twins_own_gradients_give_the_slope_of_its_outputs():
    torch = pytest.importorskip("torch")
    from tools.training.fit import new_network

    twin, batch = new_network(RING, 0), batch_of(np.random.default_rng(0), RING, [example(plans.tidy_plan, 3)])
    twin(batch)[0].mean().backward()
    weight = twin.layers["votes"].weight
    nudge = 0.01 * weight.grad / weight.grad.norm()
    with torch.no_grad():
        weight += nudge
        above = twin(batch)[0].double().mean()
        weight -= 2 * nudge
        below = twin(batch)[0].double().mean()
    assert float(above - below) == pytest.approx(2 * float((nudge * weight.grad).sum()), rel=0.03)
