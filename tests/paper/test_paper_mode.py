"""The paper's method, warm and cold."""

import numpy as np
import pytest

from srccount_rt import Array, InputError, Pipeline, count_cold, load_array
from srccount_rt.simulation.scene import Noise, Scene, Talker, render
from tests.helpers import RING, near, one_talker

TRIANGLE = load_array("triangle")
LINE = Array(positions_m=[[x, 0] for x in (-0.075, -0.025, 0.025, 0.075)])


def estimates(samples, array=TRIANGLE):
    return [message for message in Pipeline(array, mode="paper").push(samples) if message.type == "estimate"]


def talking(azimuths_deg, array=TRIANGLE):
    return render(Scene(5, tuple(Talker(deg, height_m=0) for deg in azimuths_deg), floor_db=-50), array)


def azimuths(sources):
    return sorted(source.azimuth_deg for source in sources)


@pytest.mark.parametrize("truth_deg", [[], [180], [30, 120], [20, 140, 260]])
def test_warm_and_cold_runs_agree_with_each_other_and_the_truth(truth_deg):
    samples = talking(truth_deg)
    warm, cold = azimuths(estimates(samples)[-1].sources), azimuths(count_cold(samples))
    assert cold == pytest.approx(truth_deg, abs=3)
    assert warm == pytest.approx(cold, abs=1.5)


def test_a_new_talker_is_born_and_an_old_one_dies():
    scene = Scene(15, (Talker(40, ((0, 7),)), Talker(200, ((6, 15),))), floor_db=-55)
    at = {round(estimate.stream_time, 1): estimate.sources for estimate in estimates(render(scene, TRIANGLE))}
    assert azimuths(at[5.9]) == pytest.approx([40], abs=3)
    assert azimuths(at[8.0]) == pytest.approx([40, 200], abs=3)
    assert azimuths(at[12.5]) == pytest.approx([200], abs=3)
    assert [source.id for source in at[8.0]] == [at[5.9][0].id, at[15.0][0].id]
    assert not at[8.0][0].speaking
    assert np.mean([at[step / 10][-1].speaking for step in range(80, 150)]) > 0.7


def test_steady_noise_is_nobody():
    assert {estimate.count for estimate in estimates(render(Scene(8, noises=(Noise(150),)), TRIANGLE))} == {0}


def test_a_steady_tone_changes_nothing():
    samples = talking([60])
    hum = 0.05 * np.sin(2 * np.pi * 1000 * np.arange(len(samples))[:, None] / 16000 + [0, 0.2, 0.3])
    (plain,), (hummed,) = estimates(samples)[-1].sources, estimates(samples + hum)[-1].sources
    assert hummed.azimuth_deg == pytest.approx(plain.azimuth_deg, abs=1)
    assert hummed.level_db == pytest.approx(plain.level_db, abs=1)
    assert plain.level_db == pytest.approx(-30, abs=3)


@pytest.mark.parametrize(
    ("array", "spoken_deg", "reported_deg"),
    [
        (RING, [60], [60]),
        (RING, [60, 200], [60, 200]),
        (
            Array(positions_m=[[0.1 * np.cos(a), 0.1 * np.sin(a)] for a in np.arange(8) * np.pi / 4]),
            [60, 200],
            [60, 200],
        ),
        (Array(positions_m=[[0.03, 0, 0], [-0.02, 0.03, 0], [-0.02, -0.03, 0], [0, 0.01, 0.04]]), [300], [300]),
        (LINE, [50, 120], [50, 120]),
        (LINE, [300], [60]),
        (Array(positions_m=[[0, 0.02], [0, -0.02]]), [150], [30]),
    ],
)
def test_other_arrays(array, spoken_deg, reported_deg):
    found_deg = azimuths(estimates(talking(spoken_deg, array), array)[-1].sources)
    assert len(found_deg) == len(reported_deg)
    assert all(near(*pair, 4) for pair in zip(found_deg, reported_deg, strict=True))


def test_a_cold_run_repeats_and_takes_any_length():
    samples = talking([100])[:24000]
    assert count_cold(samples, seed=3) == count_cold(samples, seed=3) != ()
    assert count_cold(samples[:10]) == ()


def test_the_cold_run_refuses_floats_on_the_scale_of_integers():
    with pytest.raises(InputError, match="from -1 to 1"):
        count_cold(32768 * one_talker(), RING)
