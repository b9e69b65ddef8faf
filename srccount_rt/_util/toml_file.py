"""Read a TOML file into a typed struct, with errors that name the file, the key and the cure."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec

from srccount_rt._util.text import printable, suggestion
from srccount_rt.errors import InputError

MOST_CHARACTERS = 65_536

Settings = TypeVar("Settings", bound=msgspec.Struct)

_TOML_WORDS = {
    "`float`": "a number",
    "`int`": "a whole number",
    "`str`": "text in quotes",
    "`bool`": "true or false",
    "`array`": "a [list]",
    "`object`": "a table",
    "`int | str`": "a whole number or text in quotes",
}


def read_toml(path: Path, kind: type[Settings], tables: dict[str, type[msgspec.Struct]] | None = None) -> Settings:
    """`tables` gives the type of each list of tables in `kind`, so that their keys are checked as well."""
    try:
        table = _parse(path)
        _check_keys(table, kind, tables or {})
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{printable(path)}: {_in_toml_words(error)}") from None
    except InputError as error:
        raise InputError(f"{printable(path)}: {error}") from None


def read_text(path: Path) -> str:
    """The text of a settings file. The caller adds the path to an error."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MOST_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text. Save it with the encoding UTF-8.") from None
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"longer than the limit of {MOST_CHARACTERS:,} characters. Check that it is the right file.")
    return text


def _parse(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {printable(error)}.\n{_syntax_cure(text, str(error))}") from None


def _syntax_cure(text: str, error: str) -> str:
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1].strip(" \t") if number else ""
    if invisible := [letter for letter in line if not letter.isprintable() and letter != "\t"]:
        return f"The line holds the invisible character U+{ord(invisible[0]):04X}, as pasted text may. Type it again."
    cure = """Write key = "text", key = 0.5 or key = [1, 2], with plain quotes ('single' ones around a backslash)"""
    return f"{cure}, in: {printable(line[:80])}" if line else f"{cure}."


def _check_keys(table: dict[str, Any], kind: type[msgspec.Struct], tables: dict[str, type[msgspec.Struct]]) -> None:
    for key in sorted(table.keys() - kind.__struct_fields__):
        raise InputError(f"unknown key `{printable(key[:80])}`. {suggestion(key, kind.__struct_fields__)}")
    for name, inner_kind in tables.items():
        inner_tables = table.get(name, [])
        if not isinstance(inner_tables, list) or not all(isinstance(inner, dict) for inner in inner_tables):
            raise InputError(f"`{name}` is a list of tables. Start each with a line [[{name}]], in double brackets.")
        for inner in inner_tables:
            for key in sorted(inner.keys() & kind.__struct_fields__):
                raise InputError(f"`{key}` stands inside a [[{name}]] table. Move it above the first one.")
            _check_keys(inner, inner_kind, {})
    for field in msgspec.structs.fields(kind):  # a single table, such as [camera]
        for inner_kind in get_args(field.type):
            if isinstance(inner := table.get(field.name), dict) and hasattr(inner_kind, "__struct_fields__"):
                for key in sorted(inner.keys() & set(kind.__struct_fields__) - set(inner_kind.__struct_fields__)):
                    raise InputError(f"`{key}` stands inside the [{field.name}] table. Move it above that line.")
                _check_keys(inner, inner_kind, {})


def _in_toml_words(error: msgspec.ValidationError) -> str:
    """Turn "Expected `float`, got `str` - at `$.x`" into "`x`: expected a number, got text in quotes"."""
    fault, _, place = str(error).replace(" | null", "").rpartition(" - at `$.")
    fault, place = (fault, f"`{place}: ") if fault else (place, "")
    fault = fault.replace("Object missing required field", "add the missing key").replace("Expected", "expected")
    for name, words in _TOML_WORDS.items():
        fault = fault.replace(name, words)
    return f"{place}{printable(fault)}"
