"""Run the paper's experiment with four methods, and draw its two figures. See docs/paper.md.

python tools/reproduce_paper.py --speech DIR --trials 30 --out DIR
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # so that `tools` is found when this runs as a file
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each core has a process of its own

import signal
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import click
from rich.console import Console
from rich.progress import track

from srccount_rt.errors import InputError
from tools.paper.mixtures import CELLS, speech_files
from tools.paper.report import summary, write_report
from tools.paper.trials import METHODS, Journal, run_trial


@click.command()
@click.option(
    "--speech",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of WAV, FLAC or Ogg files, with one voice in each.",
)
@click.option("--trials", default=30, show_default=True, type=click.IntRange(1, 10_000), help="For each cell.")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A run resumes here.")
@click.option("--redo", multiple=True, type=click.Choice(METHODS), help="Forget this method's earlier counts.")
@click.option("--jobs", type=click.IntRange(1, 1024), help="Processes.  [default: one for each core]")
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
def main(speech: Path, trials: int, out: Path, redo: tuple[str, ...], jobs: int | None, seed: int) -> None:
    """Reproduce section 6 of Walter, Drude and Haeb-Umbach (ICASSP 2015)."""
    try:
        files = speech_files(speech)
        journals = {method: Journal(out, method, files, seed) for method in METHODS}
        for method in redo:
            journals[method].clear()
        run_missing(journals, files, trials, jobs, seed)
        click.echo(summary(write_report(out, {method: journals[method].counts for method in METHODS}, trials)))
    except (InputError, OSError) as error:
        raise click.UsageError(str(error)) from None


def run_missing(journals: dict[str, Journal], files: list[Path], trials: int, jobs: int | None, seed: int) -> None:
    missing = {
        (cell, number): methods
        for number in range(trials)
        for cell in CELLS
        if (methods := [method for method in METHODS if (cell, number) not in journals[method].counts])
    }
    with ProcessPoolExecutor(jobs, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)) as pool:
        try:
            results = pool.map(partial(run_trial, files, seed), missing, missing.values())
            progress = track(results, "Mixtures", len(missing), console=Console(stderr=True))
            for counts, trial in zip(progress, missing, strict=True):
                for method, found in counts.items():
                    journals[method].add(trial, found)
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
