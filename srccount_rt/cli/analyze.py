"""`srccount analyze`"""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from srccount_rt._util.text import printable
from srccount_rt.cli import print_error
from srccount_rt.cli.options import NumberRange, array_option, config_option, mode_option, raw_option
from srccount_rt.cli.progress import ProgressBar
from srccount_rt.cli.report import meeting_gap_option
from srccount_rt.config import load_config
from srccount_rt.errors import InputError, SrccountError

if TYPE_CHECKING:
    from srccount_rt.reports.job import Job, Outcome

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
MOST_PLOTTED_FILES = 16


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@array_option
@config_option
@mode_option
@raw_option
@click.option("--join", is_flag=True, help="The files are one recording, a microphone each, in the order given.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(("table", "jsonl", "events", "csv", "rttm"), case_sensitive=False),
    default="table",
    show_default=True,
    help="A summary to read, every message, the events, a row for each talker and estimate, or a line for each turn.",
)
@click.option("--by-zone", is_flag=True, help="In rttm, name the talkers by their zones.")
@click.option(
    "--step",
    "step_s",
    type=NumberRange(min=0.001),
    default=0.1,
    show_default=True,
    metavar="S",
    help="Seconds between the estimates of jsonl and csv.",
)
@meeting_gap_option
@click.option(
    "--plot",
    "plot_path",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also draw directions and count over time, as .png, .svg or .pdf.",
)
@click.option(
    "--split",
    "split_folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write each talker's voice, as DIR/<the file's stem>/talker<id>.wav.",
)
@click.option("--force", is_flag=True, help="Overwrite existing files.")
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Files at a time. [default: one for each core]")
def command(
    files: tuple[str, ...],
    array: str | None,
    config_path: Path | None,
    mode: str | None,
    raw: str | None,
    join: bool,
    output_format: str,
    by_zone: bool,
    step_s: float,
    gap_s: float | None,
    plot_path: Path | None,
    split_folder: Path | None,
    force: bool,
    jobs: int | None,
) -> None:
    """Count the talkers in recordings: WAV, RF64, FLAC or AIFF, or - for a WAV on standard input.

    A file that can't be used is reported and the rest are done; the exit status is then 2.
    """
    ends_on_signal = (join or len(files) == 1) and _is_pipe(files[0])
    with _failing_if_stopped(unless=ends_on_signal):
        from srccount_rt.arrays.files import load_array

        config = load_config(config_path, array=array, mode=mode)
        geometry = load_array(config.array)
        joined, files = (files, files[:1]) if join else ((), files)
        if plot_path:
            _check_plot(plot_path, len(files), force)
            from srccount_rt.reports.plot import plot
        if split_folder:
            from srccount_rt.reports.split import check_folders

            check_folders(split_folder, files, force)

        from srccount_rt.reports.formats import rttm_ids
        from srccount_rt.reports.job import Job

        ids = rttm_ids(files) if output_format == "rttm" else {}
        job = Job(
            config,
            geometry,
            output_format,
            step_s,
            bool(plot_path),
            ids,
            raw=raw,
            joined=joined,
            ends_on_signal=ends_on_signal,
            gap_s=gap_s,
            by_zone=by_zone,
            split_folder=split_folder,
        )
        outcomes = _analyze(job, files, jobs)
        if plot_path and (traces := [outcome.trace for outcome in outcomes if outcome.trace and outcome.trace.counts]):
            plot(traces, config.sectors, plot_path)
        if any(outcome.error for outcome in outcomes):
            click.get_current_context().exit(InputError.exit_status)


def _is_pipe(path: str) -> bool:
    try:
        return not stat.S_ISREG(os.stat(0 if path == "-" else path).st_mode)  # noqa: PTH116
    except OSError:  # reported in its turn
        return False


@contextmanager
def _failing_if_stopped(*, unless: bool) -> Iterator[None]:
    """A signal is how a piped recording ends. Of files, it leaves a part undone, which a script must not miss."""
    try:
        yield
    except KeyboardInterrupt:
        if not unless:
            raise SrccountError("stopped by a signal before the end, so the results are incomplete.") from None


def _check_plot(path: Path, files: int, force: bool) -> None:
    """Before the work, which may take minutes."""
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"--plot {printable(path)}: end the name in one of {', '.join(PLOT_SUFFIXES)}.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"--plot {printable(path)}: its folder is missing or read-only. Choose another.")
    if os.path.lexists(path) and not force:
        raise InputError(f"--plot {printable(path)} exists. Choose another name, or add --force to overwrite it.")
    if files > MOST_PLOTTED_FILES:
        raise InputError(f"--plot draws up to {MOST_PLOTTED_FILES} files, not {files}. Give fewer at a time.")


def _analyze(job: "Job", files: tuple[str, ...], jobs: int | None) -> list["Outcome"]:
    from srccount_rt._util.jit import announce_compiling
    from srccount_rt.reports.batch import analyze_files, usable_cores
    from srccount_rt.reports.formats import CSV_HEADER

    bar, shares_terminal = ProgressBar("Analysing"), sys.stdout.isatty()

    def write(text: bytes) -> None:
        if shares_terminal:
            bar.hide()
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()

    announce_compiling(partial(click.echo, err=True))
    if job.format == "csv":
        write(CSV_HEADER)
    outcomes = []
    with bar, closing(analyze_files(job, files, jobs or usable_cores(), write, bar.show)) as results:
        for outcome in results:
            outcomes.append(outcome)
            for warning in outcome.warnings:
                bar.hide()
                click.echo(f"Warning: {warning}", err=True)
            if outcome.error:
                bar.hide()
                print_error(outcome.error)
    return outcomes
