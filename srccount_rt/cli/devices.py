"""srccount devices"""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from srccount_rt._util.text import printable
from srccount_rt.errors import InputError

if TYPE_CHECKING:
    from srccount_rt.capture.inputs import Input

HEADINGS = ("Index", "Name", "Channels", "Rates (Hz)", "Presets")


@click.command()
def command() -> None:
    """List the audio inputs, with their channels and rates and the presets that fit each.

    Give `run --device` a name, or any part of it that fits only one input. An index holds only until something is
    plugged in; a sound server's sources have none.
    """
    from srccount_rt.capture.inputs import list_inputs

    rows = [_row(found) for found in list_inputs()]
    if not rows:
        click.echo("No audio input was found. Plug the array in, or make one with `srccount loopback`.", err=True)
        return
    widths = [max(map(len, column)) for column in zip(HEADINGS, *rows, strict=True)]
    for row in (HEADINGS, *rows):
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _row(found: "Input") -> tuple[str, ...]:
    from srccount_rt.capture.stream import identify, offered_rates_hz

    with suppress(InputError):  # busy, so it is shown as PortAudio describes it
        found = identify(found)
    return (
        "" if found.index is None else str(found.index),
        printable(found.label),
        str(found.channels or "any"),
        ", ".join(map(str, offered_rates_hz(found))),
        _presets(found),
    )


def _presets(found: "Input") -> str:
    from srccount_rt.arrays.files import all_presets
    from srccount_rt.arrays.match_device import cure_for_too_few, presets_named

    named = presets_named(found.product)
    if fitting := [preset.name for preset in named if found.channels in (None, preset.channels_needed)]:
        return " or ".join(fitting)
    if named:
        cure = cure_for_too_few(found.channels or 0, named[0].channel_count_cure, found.profile_cure)
        return printable(f"{named[0].name} needs {named[0].channels_needed} channels. {cure}".replace("\n", "; "))
    by_count = [preset.name for preset in all_presets() if preset.channels_needed == found.channels]
    return f"by channels alone: {', '.join(by_count)}" if by_count else ""
