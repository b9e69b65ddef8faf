"""PortAudio, through sounddevice: loading it, and starting it again to see what has been plugged in.

On Windows, streams open only on the thread that started it.
"""

import atexit
import importlib.util
import sys
from typing import Any

from srccount_rt.errors import InputError, SrccountError


class Unavailable(InputError):
    """The input is absent or won't open now. It may later."""


def _import_sounddevice() -> Any:
    """Its last statement starts PortAudio. If that fails the module is whole all the same, but `import` drops it."""
    if module := sys.modules.get("sounddevice"):
        return module
    if not (spec := importlib.util.find_spec("sounddevice")) or not spec.loader:
        raise SrccountError("live audio needs sounddevice: pip install sounddevice")
    module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except OSError:
        raise SrccountError("live audio needs PortAudio. On Debian: sudo apt install libportaudio2") from None
    except getattr(module, "PortAudioError", ()):
        pass
    return sys.modules.setdefault("sounddevice", module)


sounddevice = _import_sounddevice()
atexit.unregister(sounddevice._exit_handler)  # it closes what is open, which hangs for good on a frozen device


def devices() -> list[dict]:
    """What PortAudio found when it started, which it does now if it hasn't."""
    try:
        if not sounddevice._initialized:
            sounddevice._initialize()
        return [_with_host(device) for device in sounddevice.query_devices()]
    except sounddevice.PortAudioError as error:
        sounddevice._initialized = 0  # a server's refusal is a positive code, which sounddevice takes for success
        raise Unavailable(
            f"PortAudio can't start: {error}.\nA PortAudio that was built with PulseAudio needs a sound server. "
            "Start one (`pulseaudio --start`), or install a PortAudio without it."
        ) from None


def forget_devices() -> None:
    """So that `devices` looks afresh. No stream may be open."""
    if sounddevice._initialized:
        sounddevice._terminate()


def _with_host(device: dict) -> dict:
    """Adds the name of its host API, and whether that takes it for the system's default input."""
    host = sounddevice.query_hostapis(device["hostapi"])
    return device | {"host": host["name"], "is_default": device["index"] == host["default_input_device"]}
