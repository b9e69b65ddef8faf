"""`srccount calibrate`"""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from srccount_rt._util.text import printable
from srccount_rt.cli.options import NumberRange, array_option, config_option, raw_option
from srccount_rt.config import Config, load_config

if TYPE_CHECKING:
    from srccount_rt.arrays.geometry import Array
    from srccount_rt.commissioning.arrivals import Arrivals
    from srccount_rt.commissioning.calibrate import Calibration
    from srccount_rt.commissioning.survey import Survey

_DEGREES = NumberRange(-360, 360)
_WALK_S = 3  # time to take one's place, when there is no keyboard to wait for


@click.command("calibrate")
@click.option(
    "--at",
    "files",
    type=(_DEGREES, str),
    multiple=True,
    metavar="DEG FILE",
    help="A recording of someone talking at this azimuth. Give two or more, or none to listen live.",
)
@click.option("--device", metavar="NAME|INDEX", help="The input to listen to. [default: the system's]")
@click.option(
    "--direction",
    "directions_deg",
    type=_DEGREES,
    multiple=True,
    metavar="DEG",
    help="An azimuth to talk from, live. Give two or more. [default: as many as the array needs]",
)
@click.option("--seconds", type=NumberRange(2, 60), default=8.0, show_default=True, help="How long to listen to each.")
@raw_option
@array_option
@config_option
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="calibrated.toml",
    show_default=True,
    help="The array file to write.",
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
def command(
    files: tuple[tuple[float, str], ...],
    device: str | None,
    directions_deg: tuple[float, ...],
    seconds: float,
    raw: str | None,
    array: str | None,
    config_path: Path | None,
    out: Path,
    force: bool,
) -> None:
    """Learn an array's mount, rotation, mirroring, channel order and mismatch from someone talking.

    Azimuths are degrees counter-clockwise, seen from above, from the direction that you want to be 0.
    """
    from srccount_rt.arrays.files import load_array
    from srccount_rt.commissioning.array_file import check_writable, write_array
    from srccount_rt.commissioning.calibrate import calibrate, check_directions, usable_arrivals
    from srccount_rt.commissioning.survey import survey_file

    if files and (device is not None or directions_deg):
        raise click.UsageError("--at is for recordings; --device and --direction are for listening live.")
    if raw and not files:
        raise click.UsageError("--raw describes a file. Give one, or leave it out.")
    config = load_config(config_path, device=device, array=array)
    azimuths_deg = [azimuth_deg for azimuth_deg, _ in files] or list(directions_deg)
    if azimuths_deg:
        check_directions(azimuths_deg)
    check_writable(out, force)
    if files:
        described = load_array(config.array)
        takes = [usable_arrivals(survey_file(file, described, raw)) for _, file in files]
        calibration = calibrate(described, azimuths_deg, takes)
    else:
        described, calibration = _calibrate_live(config, azimuths_deg, seconds)
    places = ", ".join(f"{azimuth_deg:g}°" for azimuth_deg in azimuths_deg)
    write_array(out, calibration.array, f"{described.name}, calibrated with a talker at {places}", force)
    click.echo("\n".join(calibration.changes) or "The description was right: nothing had to change.")
    for doubt in calibration.doubts:
        click.echo(doubt, err=True)
    click.echo(f"Wrote {printable(out)}. Give it to --array, or to `array` in the config file.")


def _calibrate_live(config: Config, azimuths_deg: list[float], seconds: float) -> tuple["Array", "Calibration"]:
    """Adds to `azimuths_deg` each further direction that it has to ask for."""
    from srccount_rt.arrays.files import load_array
    from srccount_rt.commissioning.calibrate import MoreDirections, calibrate, default_directions, usable_arrivals
    from srccount_rt.commissioning.survey import survey_device

    array = load_array(config.array) if config.array else survey_device(config.device, None, 0.1).array
    azimuths_deg += [] if azimuths_deg else default_directions(array)
    takes: list[Arrivals] = []
    while True:
        for azimuth_deg in azimuths_deg[len(takes) :]:
            takes.append(usable_arrivals(_ask(config, array, azimuth_deg, seconds)))
        try:
            return array, calibrate(array, azimuths_deg, takes)
        except MoreDirections as more:
            azimuths_deg.append(more.azimuth_deg)


def _ask(config: Config, array: "Array", azimuth_deg: float, seconds: float) -> "Survey":
    from srccount_rt.commissioning.survey import survey_device

    click.echo(f"Go to {azimuth_deg:g}°, a metre or two from the array.", err=True)
    if sys.stdin.isatty():
        click.prompt("Press Enter when you are there", default="", show_default=False, prompt_suffix=". ", err=True)
    else:
        time.sleep(_WALK_S)
    click.echo(f"Talk for {seconds:g} s.", err=True)
    return survey_device(config.device, array, seconds)
