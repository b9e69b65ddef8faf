"""Writes an array as the TOML file that `geometry.load_array` reads."""

import dataclasses
import json
import os
from pathlib import Path

from srccount_rt._util.text import printable
from srccount_rt.arrays.geometry import Array
from srccount_rt.errors import InputError


def check_writable(path: Path, overwrite: bool) -> None:
    """So that nobody talks for nothing."""
    if path.suffix.lower() != ".toml":
        raise InputError(f"{printable(path)}: an array file is TOML. Give --out a name that ends in .toml.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{printable(path)} exists. Choose another --out, or add --force to replace it.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{printable(path)}: its folder is missing or not writable. Choose another --out.")


def write_array(path: Path, array: Array, comment: str, overwrite: bool) -> None:
    """An existing file is replaced only by a complete one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(f"# {printable(comment)}\n{_as_toml(array)}", encoding="utf-8")
        check_writable(path, overwrite)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _as_toml(array: Array) -> str:
    """JSON's numbers, strings and lists are also TOML's."""
    rows = "".join(f"    {json.dumps(position)},\n" for position in (array.positions_m.round(6) + 0.0).tolist())
    keys = {field.name: getattr(array, field.name) for field in dataclasses.fields(array)}
    del keys["name"], keys["positions_m"]
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items() if value or value == 0]
    return f"positions = [\n{rows}]\n{''.join(lines)}"
