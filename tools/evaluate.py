"""Score the product on suites of simulated rooms, or on folders of labelled clips. See docs/accuracy.md.

python -m tools.evaluate [--odas PATH] [--speech FOLDER] [--noise FOLDER] [--scenes N] [SUITE|FOLDER...]
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

import click

from srccount_rt.config import MODES
from srccount_rt.errors import SrccountError
from srccount_rt.pipeline import Pipeline
from srccount_rt.simulation.clips import Clip, load_clips
from srccount_rt.simulation.scoring import Score, pooled
from tools.evaluation import odas, product, tables
from tools.evaluation.cache import folder_for, suite_clip
from tools.evaluation.sounds import Library
from tools.evaluation.suites import SUITES

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def score_suite(
    clips: Sequence[Clip], make: product.MakePipeline = Pipeline, each: Callable[..., Iterable] = map
) -> Score:
    """`make(array, rate_hz=..., channels=...)` gives the pipeline for each clip."""
    return pooled(each(partial(product.score_clip, make=make), clips))


def _check_names(ctx: click.Context, param: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if name not in SUITES and not Path(name).is_dir():
            raise click.BadParameter(f"{name!r} is neither a folder nor one of {', '.join(SUITES)}.")
    return names or tuple(SUITES)


@click.command(help=__doc__, epilog=f"Suites: {', '.join(SUITES)}.", context_settings={"show_default": True})
@click.argument("names", nargs=-1, metavar="[SUITE|FOLDER]...", callback=_check_names)
@click.option("--speech", type=FOLDER, multiple=True, help="Voices, a file each. Without it, the six bundled ones.")
@click.option("--noise", type=FOLDER, multiple=True, help="Sounds that are not speech, besides synthesised ones.")
@click.option("--scenes", type=click.IntRange(1), help="Clips for each suite. [default: 4 to 60, by their cost]")
@click.option("--mode", type=click.Choice(MODES), default="room")
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option(
    "--odas",
    "program",
    type=click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True, path_type=Path),
    help="Your odaslive, to be scored on the same clips.",
)
@click.option("--ablation", is_flag=True, help="Also score the pipeline with plain clustering in place of its sampler.")
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), default="build/clips", help="For the clips.")
@click.option("--jobs", type=click.IntRange(1), help="Processes. [default: one for each core]")
def main(
    names: tuple[str, ...],
    speech: list[Path],
    noise: list[Path],
    scenes: int | None,
    mode: str,
    seed: int,
    program: Path | None,
    ablation: bool,
    cache: Path,
    jobs: int | None,
) -> None:
    library = Library.of(speech, noise)
    folder = folder_for(cache, library, seed)
    if SUITES.keys() & names:
        click.echo(f"The suites' clips are in {folder}", err=True)
    rivals = {"Without the sampler": import_module("tools.evaluation.rival").pipeline} if ablation else {}
    scores, details = [], []
    click.echo(tables.head("Suite", "Holds", "Clips", "Right", *["ODAS"] * bool(program), *rivals))
    with ProcessPoolExecutor(jobs) as pool:
        for name in names:
            if suite := SUITES.get(name):
                clips = list(pool.map(partial(suite_clip, folder, library, seed, name), range(scenes or suite.clips)))
            else:
                clips = load_clips(Path(name))
            scores.append(own := score_suite(clips, partial(Pipeline, mode=mode), pool.map))
            details.append(tables.row(f"`{name}`", *tables.details(own)))
            others = [score_suite(clips, make, pool.map) for make in rivals.values()]
            if program:
                best, setting = odas.score_suite(clips, program, pool.map)
                others.insert(0, best)
                click.echo(f"ODAS on {name}: {setting}: {', '.join(tables.details(best))}", err=True)
            rights = (tables.percent(each.right) for each in (own, *others))
            click.echo(tables.row(f"`{name}`", suite.holds if suite else "", len(clips), *rights))
    click.echo("\n".join(["", tables.head("Suite", *tables.DETAILS), *details, *tables.calibration(pooled(scores))]))


if __name__ == "__main__":
    try:
        main()
    except SrccountError as error:
        click.echo(error, err=True)
        sys.exit(error.exit_status)
