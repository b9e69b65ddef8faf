"""Layouts that were written for other programs, as the keys of an array file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from srccount_rt._util.text import printable
from srccount_rt._util.toml_file import read_text
from srccount_rt.errors import InputError


def _odas(path: Path) -> dict[str, Any]:
    """`general.mics` has each microphone's place, and `mapping.map` its channel, counted from 1."""
    import libconf

    text = read_text(path)
    try:
        config = libconf.loads(text, includedir=str(path.parent))
    except (libconf.ConfigParseError, ValueError, RecursionError) as error:
        raise InputError(f"not a valid ODAS configuration: {printable(error)[:200]}") from None
    try:
        positions = msgspec.convert([mic["mu"] for mic in config["general"]["mics"]], list[list[float]])
        channels = msgspec.convert(config["mapping"]["map"], list[int])
        input_channels = msgspec.convert(config.get("raw", {}).get("nChannels"), int | None)
    except (LookupError, TypeError, AttributeError, msgspec.ValidationError):
        raise InputError(
            "an ODAS configuration needs `general.mics`, each with `mu = (x, y, z)`, and `mapping.map = (1, 2, ...)`."
        ) from None
    if len(channels) != len(positions):
        raise InputError(f"`map` lists {len(channels)} channels for {len(positions)} `mics`. Give one for each.")
    if len(set(channels)) < len(channels) or not all(1 <= n <= (input_channels or n) for n in channels):
        raise InputError("`map` must list each microphone's channel once, from 1 to `nChannels`.")
    return {"positions": positions, "channels": tuple(n - 1 for n in channels), "input_channels": input_channels}


def _acoular(path: Path) -> dict[str, Any]:
    """A `pos` element for each channel, in order."""
    from xml.etree import ElementTree

    text = read_text(path)
    try:
        points = list(ElementTree.fromstring(text.lstrip()).iter("pos"))
    except ElementTree.ParseError as error:
        raise InputError(f"not valid XML: {error}.") from None
    try:
        if points:
            return {"positions": [[float(point.attrib[axis]) for axis in "xyz"] for point in points]}
    except (KeyError, ValueError):
        pass
    raise InputError('acoular\'s layout needs a <pos x="0.032" y="0" z="0"/> for each microphone, in metres.')


READERS: dict[str, Callable[[Path], dict[str, Any]]] = {".cfg": _odas, ".xml": _acoular}
