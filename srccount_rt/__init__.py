"""Count the people talking around a microphone array, and say where they are. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from srccount_rt.arrays.files import load_array as load_array
    from srccount_rt.arrays.geometry import Array as Array
    from srccount_rt.capture.recording import Recording as Recording
    from srccount_rt.client import subscribe as subscribe
    from srccount_rt.config import Zone as Zone
    from srccount_rt.errors import InputError as InputError
    from srccount_rt.errors import SrccountError as SrccountError
    from srccount_rt.messages import Estimate as Estimate
    from srccount_rt.messages import Source as Source
    from srccount_rt.messages import Status as Status
    from srccount_rt.paper.cold import count_cold as count_cold
    from srccount_rt.pipeline import Pipeline as Pipeline
    from srccount_rt.readers.voices import subscribe_voices as subscribe_voices
    from srccount_rt.separate.separator import Separator as Separator

# Each name is imported at its first use, so that a subscriber never loads NumPy or numba.
_MODULES = {
    "Array": "arrays.geometry",
    "Estimate": "messages",
    "InputError": "errors",
    "Pipeline": "pipeline",
    "Recording": "capture.recording",
    "Separator": "separate.separator",
    "Source": "messages",
    "SrccountError": "errors",
    "Status": "messages",
    "Zone": "config",
    "count_cold": "paper.cold",
    "load_array": "arrays.files",
    "subscribe": "client",
    "subscribe_voices": "readers.voices",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
