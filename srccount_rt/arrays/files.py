"""Array files and presets. See docs/arrays.md."""

import os
from dataclasses import fields, replace
from pathlib import Path

import msgspec

from srccount_rt._util.text import printable, suggestion
from srccount_rt._util.toml_file import read_toml
from srccount_rt.arrays import foreign, presets
from srccount_rt.arrays.geometry import Array
from srccount_rt.errors import InputError

# An array file has a key for each field, except that it gives `positions` as lists and takes its name from its path.
# Keys that it leaves out come from its `preset`, if it names one.
_ArrayFile = msgspec.defstruct(
    "_ArrayFile",
    [
        ("preset", str | None, None),
        ("positions", list[list[float]] | None, None),
        *((key.name, key.type, msgspec.UNSET) for key in fields(Array) if key.name not in ("name", "positions_m")),
    ],
)


def load_array(name_or_path: Array | str | Path | None = None) -> Array:
    """A preset by its name, an array file, or a layout for ODAS or acoular. None is the triangle."""
    if isinstance(name_or_path, Array):
        return name_or_path
    name = presets.DEFAULT_PRESET if name_or_path is None else name_or_path
    if isinstance(name, str) and name.lower() in presets.preset_names():
        return _preset(name)
    path = Path(name)
    if path.suffix.lower() not in (".toml", *foreign.READERS) and not os.path.lexists(path):
        hint = suggestion(path.name, presets.preset_names())
        raise InputError(f'the array "{printable(name)[:200]}" is neither a preset nor a file.\n{hint}')
    return _read_array(path)


def all_presets() -> list[Array]:
    return [load_array(name) for name in presets.preset_names()]


def _read_array(path: Path) -> Array:
    read_foreign = foreign.READERS.get(path.suffix.lower())
    read = {} if read_foreign else msgspec.structs.asdict(read_toml(path, _ArrayFile))
    try:
        read = read_foreign(path) if read_foreign else read
        keys = {key: value for key, value in read.items() if value not in (None, msgspec.UNSET)}
        if "positions" in keys:
            keys["positions_m"] = keys.pop("positions")
        if "preset" in keys:
            # A preset has no corrections, and its defaults would not fit another number of `positions`.
            keys = {"gains": (), "delays_us": ()} | keys
            return replace(_preset(keys.pop("preset")), name=str(path), **keys)
        if "positions_m" not in keys:
            raise InputError("add the missing key `positions`, or name a `preset`.")
        return Array(name=str(path), **keys)
    except InputError as error:
        raise InputError(f"{printable(path)}: {error}") from None


def _preset(name: str) -> Array:
    if name.lower() not in presets.preset_names():
        raise InputError(f'unknown `preset` "{printable(name)[:80]}". {suggestion(name, presets.preset_names())}')
    return replace(_read_array(presets.FOLDER / f"{name.lower()}.toml"), name=name.lower())
