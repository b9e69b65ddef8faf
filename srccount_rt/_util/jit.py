"""How every inner loop is compiled."""

import functools
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,  # or the capture callback would starve
    "error_model": "numpy",  # a check for division by zero would keep loops from being vectorised
    "no_cfunc_wrapper": True,  # unused, and slow to compile
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},  # everything but "no NaN or infinity"
}

_PACKAGES = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (srccount_rt[\w.]*) import ([\w ,]*)", re.MULTILINE)


@functools.cache
def _sources(file: Path) -> frozenset[Path]:
    """The file, and every module of the package that it imports, directly or not."""
    imported = [
        _PACKAGES.joinpath(*module.decode().split("."), *name.decode().split()[:1]).with_suffix(".py")
        for module, names in _IMPORT.findall(file.read_bytes())
        for name in (b"", *names.split(b","))
    ]
    return frozenset({file}.union(*(_sources(other) for other in imported if other.is_file())))


@functools.cache
def edition(file: Path) -> int:
    """A checksum of all the source that a function in this file can inline.

    numba notices only edits to a function's own file, not to the functions and constants that it takes from others.
    So each function is cached under a name that holds this.
    """
    return zlib.crc32(b"".join(source.read_bytes() for source in sorted(_sources(file))))


def compiled(function: Function) -> Function:
    """Compile with numba at the first call, and keep the result on disk where a folder is writable."""
    function.__qualname__ += f"_{edition(Path(function.__code__.co_filename)):08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))


def announce_compiling(say: Callable[[str], object]) -> None:
    """From now on, call `say` with a line for the user if a loop is not on disk. It is called once at most."""
    notices = ["Compiling for this machine, which takes up to half a minute. The result is kept for next time."]

    class Announcer(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if notices:
                say(notices.pop())

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())
