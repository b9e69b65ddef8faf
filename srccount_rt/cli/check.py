"""`srccount check`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from srccount_rt._util.text import printable
from srccount_rt.cli.options import NumberRange, array_option, config_option, raw_option
from srccount_rt.config import load_config

if TYPE_CHECKING:
    from srccount_rt.commissioning.check import Finding
    from srccount_rt.commissioning.survey import Survey

_COLOURS = {"ok": "green", "fault": "red", "unknown": "yellow"}


@click.command("check")
@click.option("--device", metavar="NAME|INDEX", help="The input to listen to. [default: the system's]")
@click.option("--file", metavar="FILE", help="A recording to check instead of a device.")
@click.option("--seconds", type=NumberRange(1, 120), default=10.0, show_default=True, help="How long to listen.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, to attach to a bug report.")
@raw_option
@array_option
@config_option
@click.pass_context
def command(
    ctx: click.Context,
    device: str | None,
    file: str | None,
    seconds: float,
    as_json: bool,
    raw: str | None,
    array: str | None,
    config_path: Path | None,
) -> None:
    """Test that an array is wired and described correctly, while someone talks near it.

    The exit status is 1 if there is a fault.
    """
    from srccount_rt.arrays.files import load_array
    from srccount_rt.commissioning.check import check
    from srccount_rt.commissioning.record import as_record
    from srccount_rt.commissioning.survey import survey_device, survey_file

    if device is not None and file is not None:
        raise click.UsageError("give --device or --file, not both.")
    if raw and file is None:
        raise click.UsageError("--raw describes a file. Give one, or leave it out.")
    config = load_config(config_path, device=device, array=array)
    if file is None:
        click.echo(f"Listening for {seconds:g} s. Talk from two sides of the array, a metre or two away.", err=True)
        survey = survey_device(config.device, load_array(config.array) if config.array else None, seconds)
    else:
        survey = survey_file(file, load_array(config.array), raw)
    findings = check(survey)
    faulty = any(finding.verdict == "fault" for finding in findings)
    if as_json:
        click.echo(json.dumps(as_record(survey, findings), indent=2, allow_nan=False))
    else:
        _show_levels(survey)
        _show_findings(findings)
        if faulty and survey.array.traps:
            click.echo("\nKnown traps of this array:")
            click.echo("\n".join(f"  - {printable(trap)}" for trap in survey.array.traps))
    ctx.exit(int(faulty))


def _show_levels(survey: "Survey") -> None:
    from srccount_rt.commissioning.record import channel_rows

    click.echo(f"{printable(survey.name)}: {survey.duration_s:.1f} s, as the array {printable(survey.array.name)}\n")
    click.echo("channel  carries     quietest   loudest      peak  (dB of full scale)")
    for channel, carries, *levels_db in channel_rows(survey):
        cells = ("silent" if level_db is None else level_db for level_db in levels_db)
        click.echo(f"{channel:7}  {carries:10}" + "".join(f"{cell:>10}" for cell in cells))
    click.echo()


def _show_findings(findings: list["Finding"]) -> None:
    for topic, verdict, detail, cure in findings:
        click.echo(click.style(f"{verdict:9}", fg=_COLOURS[verdict]) + f"{topic}: {detail or 'none'}")
        if cure:
            click.echo(click.wrap_text(f"Cure: {printable(cure)}", 110, " " * 9, " " * 9))
    verdicts = [finding.verdict for finding in findings]
    if faults := verdicts.count("fault"):
        click.echo(f"\n{faults} fault{'s' * (faults > 1)}.")
    elif "unknown" in verdicts:
        click.echo("\nNothing wrong was found, but the audio was not enough to judge everything.")
    else:
        click.echo("\nAll is well. Only `srccount calibrate` can tell whether the array is turned or mirrored.")
