"""Options that several commands share. Each is None when not given, so that it can override a config file:

config = load_config(config_path, array=array, mode=mode)
"""

import math
from pathlib import Path
from typing import Any

import click

from srccount_rt.arrays.presets import preset_names
from srccount_rt.capture.raw_format import parse_raw
from srccount_rt.config import MODES

array_option = click.option(
    "--array",
    metavar="PRESET|FILE",
    help="An array file (ours, ODAS's .cfg or acoular's .xml), or a preset: "
    f"{', '.join(preset_names())}. [default: the device's preset, or triangle]",
)
config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A TOML file of settings. Flags override it.",
)
mode_option = click.option(
    "--mode",
    type=click.Choice(MODES, case_sensitive=False),
    help="`room` is for real rooms; `paper` is the published method, for sound without echo. [default: room]",
)
raw_option = click.option(
    "--raw",
    metavar="RATE:CHANNELS:FORMAT",
    callback=lambda context, option, text: None if text is None else parse_raw(text) and text,
    help="The audio has no header, and is laid out like this: 16000:6:s16le, for example.",
)


class NumberRange(click.FloatRange):
    """A FloatRange that also refuses "nan", which passes every comparison that click makes."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number
