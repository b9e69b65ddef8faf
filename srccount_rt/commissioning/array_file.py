"""Writes an array as the TOML file that `load_array` reads."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import tomli_w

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
        draft.write_text(f"# {printable(comment)}\n{tomli_w.dumps(array_keys(array))}", encoding="utf-8")
        check_writable(path, overwrite)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def array_keys(array: Array) -> dict[str, Any]:
    """Those of its file."""
    keys = {field.name: getattr(array, field.name) for field in dataclasses.fields(array)}
    del keys["name"], keys["positions_m"]
    given = {key: value for key, value in keys.items() if value or value == 0}
    return given | {"positions": (array.positions_m.round(6) + 0.0).tolist()}
