"""Rebuild the weights of room mode. It saves as it goes; run it again to resume. docs/model.md explains.

python -m tools.train --speech FOLDER --noise FOLDER --work FOLDER [ring] [disc] [tracker]
"""

import functools
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

import srccount_rt
from srccount_rt import kernel
from srccount_rt.cli import THREAD_POOLS
from srccount_rt.localize import features, network
from srccount_rt.localize.cells import DISC, RING, Cells
from srccount_rt.localize.weights import Weights, load_weights, pack, save_weights
from srccount_rt.track import features as track_features
from srccount_rt.track import peaks
from tools.data.manifest import differences
from tools.evaluation import rival
from tools.training import debian_sounds
from tools.training.examples import SHARD_SCENES, Heard, Planner, example_of, heard_of, read_shards, write_shard
from tools.training.plans import (
    ceiling_plan,
    classroom_plan,
    exchange_plan,
    hard_plan,
    meeting_plan,
    sudden_plan,
    tidy_plan,
    worn_plan,
)
from tools.training.scenes import Library, Take

# How many shards of each kind of scene each part learns from. No two parts share a scene.
SHARDS: dict[str, dict[Planner, int]] = {
    "ring": {tidy_plan: 90, worn_plan: 135, hard_plan: 110, exchange_plan: 65, sudden_plan: 20},
    "disc": {ceiling_plan: 84, classroom_plan: 6},
    "tracker": {
        tidy_plan: 18,
        worn_plan: 28,
        hard_plan: 26,
        meeting_plan: 24,
        ceiling_plan: 12,
        classroom_plan: 6,
        sudden_plan: 14,
    },
}
UPDATES = {"ring": 34_000, "disc": 14_000, "peaks": 3000, "classifier": 12_000}
LEARNING_RATE = 0.004

PACKAGE = Path(srccount_rt.__file__).parent
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def side_by_side(jobs: Iterable[Callable[[], None]]) -> None:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for future in [pool.submit(job) for job in jobs]:
            future.result()


def scenes_of(shards: list[Path]) -> Iterator[Heard]:
    return (scene for file in shards for scene in read_shards([file]))


@dataclass(frozen=True)
class Run:
    library: Library
    work: Path
    out: Path
    thin: int
    seed: int
    sounds: str

    def shards(self, part: str, digest: Callable[[Take], Any]) -> list[Path]:
        """Simulate a part's scenes on every core. The first shards are of every kind."""
        jobs = {
            self.work / part / f"{planner.__name__}-{shard}.pickle": (shard, planner, [list(SHARDS).index(part), kind])
            for kind, (planner, shards) in enumerate(SHARDS[part].items())
            for shard in range(0, shards, self.thin)
        }
        (self.work / part).mkdir(exist_ok=True)
        side_by_side(
            functools.partial(write_shard, file, planner, self.library, [self.seed, *place, shard], digest)
            for file, (shard, planner, place) in jobs.items()
        )
        return sorted(jobs, key=lambda file: jobs[file][0])

    def made(self, shards: list[Path], **more: object) -> dict[str, object]:
        return {
            "by": "tools/train.py",
            "sounds": self.sounds,
            "seed": self.seed,
            "scenes": len(shards) * SHARD_SCENES,
            **more,
        }

    def network_file(self, cells: Cells) -> Path:
        return self.out / "localize" / f"{network.name_of(cells)}.npz"

    def train_network(self, cells: Cells) -> None:
        from tools.training.fit import fit_network, new_network
        from tools.training.model import tensors_of

        name, model = network.name_of(cells), new_network(cells, self.seed)
        shards, updates = self.shards(name, example_of), UPDATES[name] // self.thin
        fit_network(model, read_shards(shards), updates, LEARNING_RATE, self.seed, self.work / f"{name}.pt")
        save_weights(
            self.network_file(cells), tensors_of(model.layers), features.TABLE, self.made(shards, updates=updates)
        )

    def train_tracker(self) -> None:
        from tools.training.tracking import fit_peaks, peak_rows

        networks = {
            network.name_of(cells): load_weights(self.network_file(cells), features.TABLE, network.shapes_for(cells))
            for cells in (RING, DISC)
        }
        shards = self.shards("tracker", functools.partial(heard_of, networks))
        few, updates = shards[: len(shards) // 2 + 1], UPDATES["peaks"] // self.thin
        tensors = fit_peaks(map(peak_rows, scenes_of(few)), updates, self.seed)
        save_weights(self.out / "track/peaks.npz", tensors, peaks.TABLE, self.made(few, updates=updates))
        rival_file = rival.WEIGHTS_FILE if self.out == PACKAGE else self.out / "rival.npz"
        side_by_side(
            functools.partial(self.train_classifier, shards, pack(tensors, peaks.SHAPES), file, is_rival)
            for file, is_rival in ((self.out / "track/classifier.npz", False), (rival_file, True))
        )

    def train_classifier(self, shards: list[Path], peak_weights: Weights, file: Path, is_rival: bool) -> None:
        from tools.training.tracking import fit_classifier, track_rows

        sweep, updates = rival.sweep if is_rival else kernel.sweep, UPDATES["classifier"] // self.thin
        rows = (track_rows(scene, peak_weights, sweep) for scene in scenes_of(shards))
        tensors = fit_classifier(rows, updates, self.seed)
        save_weights(file, tensors, track_features.TABLE, self.made(shards, updates=updates))


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(SHARDS)))
@click.option("--speech", type=FOLDER, required=True, help="Recordings of one voice each.")
@click.option("--noise", type=FOLDER, required=True, help="Recordings without speech.")
@click.option("--work", type=click.Path(file_okay=False, path_type=Path), required=True, help="Takes 15 GB.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default=PACKAGE, help="[the package]")
@click.option("--debian/--no-debian", default=True, help="Add sounds from Debian's packages.  [default: yes]")
@click.option("--thin", type=click.IntRange(1, 60), default=1, help="For a trial: use every n-th shard and update.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(
    parts: list[str], speech: Path, noise: Path, work: Path, out: Path, debian: bool, thin: int, seed: int
) -> None:
    os.environ.update(dict.fromkeys(THREAD_POOLS, "1"))  # for the workers: there is one for each core
    # glibc would hand each update's arrays back to the system, and pay for their pages again in the next.
    os.environ.update(dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(2**31 - 1)))
    recipe, record = f"{speech.resolve()} {noise.resolve()} {debian} {thin} {seed}", work / "recipe.txt"
    if record.exists() and record.read_text() != recipe:
        raise click.UsageError(f"{work} holds a run with other options. Repeat those, or give another --work.")
    for folder in (work, out / "localize", out / "track"):
        folder.mkdir(parents=True, exist_ok=True)
    record.write_text(recipe)
    library = Library([speech], [noise])
    if debian:
        debian_sounds.collect(sounds := work / "sounds")
        library = Library([speech, speech, sounds / "speech"], [noise, *sorted((sounds / "noise").iterdir())])
    notes = [differences(speech, "speech"), differences(noise, "noise"), "no Debian sounds" * (not debian)]
    run = Run(library, work, out, thin, seed, "; ".join(["tools/data/training_sounds.toml", *filter(None, notes)]))
    click.echo(f"Sounds: {run.sounds}")
    networks = [cells for cells in (RING, DISC) if network.name_of(cells) in (parts or SHARDS)]
    side_by_side(functools.partial(run.train_network, cells) for cells in networks)
    if "tracker" in (parts or SHARDS):
        run.train_tracker()


if __name__ == "__main__":
    main()
