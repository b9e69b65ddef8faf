"""Print what the command line, the Python API and the live service cost. See docs/performance.md.

python -m tools.benchmark [SECTION]... [--quick] [--mode paper] [--peer COMMAND]
"""

import os
import platform
import shlex
import tempfile
from pathlib import Path

import click

from srccount_rt.cli import THREAD_POOLS
from srccount_rt.config import MODES

SECTIONS = (
    *("first_start", "start", "analyze", "formats", "large", "rooms", "setting_up"),
    *("api", "stages", "live", "readers", "page", "peer"),
)


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--quick", is_flag=True, help="Small inputs and single runs: a check that it works, not a measurement.")
@click.option("--mode", type=click.Choice(MODES), default="room", show_default=True)
@click.option(
    "--peer", metavar="COMMAND", help="Another program that takes `analyze FILE --array FILE`, for the ratio."
)
def main(sections: tuple[str, ...], quick: bool, mode: str, peer: str | None) -> None:
    """Measure these sections, or all. ms/s is processor time for each second of audio. Use an idle machine."""
    if "peer" in sections and not peer:
        raise click.UsageError("the section `peer` needs --peer COMMAND.")
    os.environ.update(dict.fromkeys(THREAD_POOLS, "1"))  # as the command does, and before NumPy is loaded
    from tools.bench import api, commands, live, readers, rooms
    from tools.bench.bench import FULL, QUICK, Bench
    from tools.rig.live import SRCCOUNT

    measures = vars(api) | vars(commands) | vars(live) | vars(readers) | vars(rooms)
    click.echo(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, --mode {mode}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), QUICK if quick else FULL, mode, shlex.split(peer or ""))
        for each in MODES:  # so that no section pays for compiling
            bench.cost(*SRCCOUNT, "analyze", bench.file(4, 3, 48_000), "--mode", each, once=True)
        for section in sections or [name for name in SECTIONS if peer or name != "peer"]:
            click.secho(f"\n{section}", bold=True)
            for what, figure in measures[section](bench):
                click.echo(f"  {what:42} {figure}")


if __name__ == "__main__":
    main()
