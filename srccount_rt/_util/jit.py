"""How every inner loop is compiled."""

import functools
import pickle
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite.binding import add_symbol
from numba.core import caching, codegen, compiler, event, registry, serialize, types
from numba.core.runtime._nrt_python import c_helpers

Function = TypeVar("Function", bound=Callable[..., Any])
# numba compiles a function again for each literal that it is passed, so constant arguments are given as np.int64.
Whole = int | np.int64

_OPTIONS: dict[str, Any] = {
    "nopython": True,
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


@functools.cache
def _link_runtime() -> None:
    """All that finished code needs. numba would load its whole compiler first, which takes 30 MB and 0.1 s."""
    for name, address in c_helpers.items():
        add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _Checksummed(caching.CompileResultCacheImpl):
    """Machine code with a hole in it would load, and then crash or miscount. zlib's format has a checksum."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(result)), 1)

    def rebuild(self, context: Any, stored: bytes) -> Any:
        result = super().rebuild(context, pickle.loads(zlib.decompress(stored)))
        result.library._shared_module = None  # LLVM's form of the code, kept only to be linked into other loops
        return result


class _Cache(caching.FunctionCache):
    """A cache whose failures, as after a power cut or on a full disk, cost only the time to compile."""

    _impl_class = _Checksummed

    def load_overload(self, arguments: tuple, context: Any) -> Any:
        _link_runtime()
        try:
            result = self._load_overload(arguments, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # A save that failed halfway leaves the index pointing at the code for other types.
        return result if result and result.signature.args == tuple(arguments) else None

    def has_code(self) -> bool:
        """For this processor. A folder that machines share may hold code for others."""
        target = registry.cpu_target.target_context.codegen().magic_tuple()
        with suppress(Exception):
            return any(key[1] == target for key in self._cache_file._load_index())
        return False

    def save_overload(self, arguments: tuple, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(arguments, result)


class _PartLibrary(codegen.JITCodeLibrary):
    """Code that is only linked into other code, which is then optimised and translated as a whole."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _PartCompiler(compiler.Compiler):
    def define_pipelines(self) -> list:
        context = self.state.targetctx = self.state.targetctx.subtarget()
        self.state.library = _PartLibrary(context.codegen(), "part")
        context.get_executable = lambda *_: object().__sizeof__  # never called: numba wants a unique builtin, as a key
        return super().define_pipelines()


class _Loop(registry.CPUDispatcher):
    @functools.cached_property
    def _numba_type_(self) -> types.Dispatcher:
        """What another loop calls: a copy that is linked into it, and so needs no machine code and no file."""
        options = _OPTIONS | {"no_cpython_wrapper": True}
        self._linked = registry.CPUDispatcher(self.py_func, targetoptions=options, pipeline_class=_PartCompiler)
        return types.Dispatcher(self._linked)  # which refers to it weakly


def compiled(function: Function) -> Function:
    """Compile with numba at the first call, and keep the result on disk where a folder is writable."""
    function.__qualname__ += f"_{edition(Path(function.__code__.co_filename)):08x}"
    loop: Any = _Loop(function, targetoptions=dict(_OPTIONS))
    with suppress(RuntimeError):  # no folder is writable
        loop._cache = _Cache(function)
    return cast(Function, loop)


def is_still_to_keep(loop: Any) -> bool:
    """Whether this loop has yet to be compiled, and has a folder to be kept in."""
    return not loop.overloads and isinstance(loop._cache, _Cache) and not loop._cache.has_code()


def announce_compiling(say: Callable[[str], object]) -> None:
    """From now on, call `say` with a line for the user if a loop is not on disk. It is called once at most."""
    notices = ["Compiling for this machine, which takes some seconds. The result is kept for next time."]

    class Announcer(event.Listener):
        def on_start(self, _: event.Event) -> None:
            if notices:
                say(notices.pop())

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())
