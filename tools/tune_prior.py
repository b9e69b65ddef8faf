"""Search for the sampler's prior, and for its rival's radius, on the scenes that tools.train left in its work folder.

python -m tools.tune_prior WORK [--space ring]

It prints what it finds, for MODELS in track/tracker.py and RADII in tools/evaluation/rival.py.
"""

from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from scipy.optimize import linear_sum_assignment

from srccount_rt import kernel, seat_model
from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import random_state
from srccount_rt.kernel import CAPACITY, Indices, Window
from srccount_rt.seat_model import Doubles, Model
from srccount_rt.track import peaks
from srccount_rt.track.classifier import track_weights
from srccount_rt.track.space import DISC, LINE, RING
from srccount_rt.track.tracker import MODELS
from tools.evaluation.rival import join_nearest
from tools.training.examples import Heard, read_shards
from tools.training.truth import SPEAKING_STEPS, owners_of, setting_of, truth_of

SPACES = {"ring": RING, "line": LINE, "disc": DISC}
# How far people may move their chairs is a promise to users, and not for simulated scenes to decide.
FIXED = ("dimensions", "volume", "carry_on", "shift", "sharpness")
MEETING_SHARDS, OTHER_SHARDS = 12, 3  # of each kind of scene; ids matter most in meetings
NAMING_MASS = 1.2  # without a classifier, a seat gets an id after so much clear speech
EXTRA_ID_COST = 4.0  # in peaks that went to the wrong id


class Peaks(NamedTuple):
    observations: Doubles
    counts: Indices  # (step,)
    owners: Indices  # (observation,): a talker, or -1


def peaks_of(scene: Heard) -> Peaks:
    cells, space = setting_of(scene)
    steps = [peaks.find_peaks(track_weights().peaks, cells, space, *evidence) for evidence in scene.steps()]
    observations, counts = np.concatenate(steps), np.array([len(found) for found in steps])
    talkers, ages = (part.repeat(counts, axis=0) for part in truth_of(scene, space))
    return Peaks(observations, counts, owners_of(observations[:, :2], talkers, ages, SPEAKING_STEPS, space))


@compiled
def _confusion(window: Window, model: Model, radius: float, scene: Peaks, state: np.ndarray) -> Doubles:
    """(talker, id): the weight of the peaks that went out under each id. A `radius` chooses the rival."""
    table, ids, first = np.zeros((16, 128)), 0, 0
    for count in scene.counts:
        kernel.advance(window, 1)
        added = kernel.observe(window, model, scene.observations[first : first + count])
        if radius:
            join_nearest(window, model, added, radius)
        else:
            kernel.sweep(window, model, added, state)
        for n in range(added):
            seat = window.seats[window.labels[(window.counters[kernel.END] - added + n) % CAPACITY]]
            if scene.owners[first + n] >= 0:
                if not seat[kernel.ID] and window.posteriors[seat[kernel.NEWEST], seat_model.CLEAR_MASS] > NAMING_MASS:
                    seat[kernel.ID] = ids = min(ids + 1, 127)
                table[scene.owners[first + n], seat[kernel.ID]] += scene.observations[first + n, seat_model.WEIGHT]
        first += count
    return table


def cost_of(scenes: list[Peaks], model: Model, radius: float = 0.0) -> float:
    """The share of the talkers' peaks that went out under another id than their own, with a fine for each extra id."""
    cost = total = 0.0
    for scene in scenes:
        table = _confusion(kernel.empty_window(peaks.COLUMNS), model, radius, scene, random_state(0))
        named = table[:, 1:][table[:, 1:].any(axis=1)][:, table[:, 1:].any(axis=0)]
        matched = named[linear_sum_assignment(-named)]
        cost += (
            named.sum()
            - matched.sum()
            + 0.5 * table[:, 0].sum()
            + EXTRA_ID_COST * (named.shape[1] - (matched > 0).sum())
        )
        total += table.sum()
    return cost / total


def tuned(scenes: list[Peaks], model: Model, factors: tuple[float, ...]) -> Model:
    """Coordinate descent. A change must gain more than the sampler's own noise."""
    least = cost_of(scenes, model)
    for factor in factors:
        for name in (name for name in model._fields if name not in FIXED):
            for change in (factor, 1 / factor):
                trial = model._replace(**{name: float(f"{getattr(model, name) * change:.2g}")})
                if (cost := cost_of(scenes, trial)) < 0.992 * least:
                    model, least = trial, cost
                    break
        click.echo(f"{least:.4f} {model}")
    return model


@click.command(help=__doc__)
@click.argument("work", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--space", type=click.Choice(list(SPACES)), default="ring", show_default=True)
def main(work: Path, space: str) -> None:
    scenes = [
        peaks_of(scene)
        for file in sorted((work / "tracker").glob("*.pickle"))
        if int(file.stem.split("-")[1])
        < (MEETING_SHARDS if file.stem.startswith(("meeting", "class")) else OTHER_SHARDS)
        for scene in read_shards([file])
        if setting_of(scene)[1].kind == SPACES[space]
    ]
    model = tuned(scenes, MODELS[SPACES[space]], (2.0, 1.5, 1.5))
    for radius in np.geomspace(0.08, 0.3, 9).round(3):
        click.echo(f"{cost_of(scenes, model, radius):.4f} the rival, with a radius of {radius}")


if __name__ == "__main__":
    main()
