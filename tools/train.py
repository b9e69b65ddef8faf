"""Rebuild the weights of room mode. It saves as it goes; run it again to resume. docs/model.md explains.

python -m tools.train --speech FOLDER --noise FOLDER --work FOLDER
"""

import functools
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
from rich.console import Console
from rich.progress import track

from srccount_rt.localize.network import WEIGHTS_FILE
from tools.training import debian_sounds
from tools.training.examples import read_shards, write_shard
from tools.training.scenes import Library, hard_plan, table_plan, tidy_plan, worn_plan

# Shards of a hundred scenes, and what is in them. The judge's are kept from the network.
SHARDS = [tidy_plan] * 80 + [worn_plan] * 130 + [tidy_plan] * 15 + [hard_plan] * 110 + [table_plan] * 28
JUDGE_SHARDS = [*range(190, 225), *range(315, 335), *range(355, 363)]
STAGES = [  # shards, updates, learning rate
    ([*range(190)], 24_000, 0.004),
    ([*range(190), *range(225, 315)], 24_000, 0.002),
    ([*range(0, 190, 2), *range(225, 275), *range(335, 355)], 4000, 0.0006),
]

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.option("--speech", type=FOLDER, required=True, help="Recordings of one voice each.")
@click.option("--noise", type=FOLDER, required=True, help="Recordings without speech.")
@click.option("--work", type=click.Path(file_okay=False, path_type=Path), required=True, help="Takes 17 GB.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=WEIGHTS_FILE, help="[the package's]")
@click.option("--debian/--no-debian", default=True, help="Add sounds from Debian's packages.  [default: yes]")
@click.option("--thin", type=click.IntRange(1, 60), default=1, help="For a trial: use every n-th shard and update.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(speech: Path, noise: Path, work: Path, out: Path, debian: bool, thin: int, seed: int) -> None:
    recipe, record = f"{speech.resolve()} {noise.resolve()} {debian} {thin} {seed}", work / "recipe.txt"
    if record.exists() and record.read_text() != recipe:
        raise click.UsageError(f"{work} holds a run with other options. Repeat those, or give another --work.")
    scenes = work / "scenes"
    scenes.mkdir(parents=True, exist_ok=True)
    record.write_text(recipe)

    library = Library([speech], [noise])
    if debian:
        debian_sounds.collect(sounds := work / "sounds")
        library = Library([speech, speech, sounds / "speech"], [noise, *sorted((sounds / "noise").iterdir())])
    shards = sorted({*JUDGE_SHARDS[::thin], *(shard for chosen, _, _ in STAGES for shard in chosen[::thin])})
    with ProcessPoolExecutor() as pool:
        written = pool.map(functools.partial(write_shard, scenes, library, seed), shards, [SHARDS[n] for n in shards])
        list(track(written, "Simulating", len(shards), console=Console(stderr=True)))

    # PyTorch starts threads, so it is loaded only when the forking is done.
    from tools.training.classifier import fit_judge, judged_rows
    from tools.training.fit import fit_network, new_network
    from tools.training.model import flattened

    model = new_network(seed)
    for stage, (chosen, updates, rate) in enumerate(STAGES):
        fit_network(
            model,
            list(read_shards(scenes, chosen[::thin])),
            updates // thin,
            rate,
            seed + stage,
            work / f"stage-{stage}.pt",
        )
    network = flattened(model.layers)
    judge = fit_judge(judged_rows(read_shards(scenes, JUDGE_SHARDS[::thin]), network), seed)
    np.savez(out, network=network, judge=judge)
    click.echo(f"Wrote {out}")


if __name__ == "__main__":
    main()
