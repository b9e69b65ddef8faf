"""The audio inputs of this machine, and which of them a name means."""

import re
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from srccount_rt._util.text import printable
from srccount_rt.capture import portaudio, pulse
from srccount_rt.capture.portaudio import Unavailable
from srccount_rt.errors import InputError

PLUGIN_CHANNELS = 32  # ALSA's plugins claim at least this many, whatever lies behind them
CARD_NUMBER = re.compile(r" \(hw:\d+,")
MME_NAME_CHARACTERS = 31  # it cuts off the rest
# Windows lists a device under each of its host APIs. This one gives its true channels and rate, and shares it.
BEST_HOST = "Windows WASAPI"
LOOPBACK = "[Loopback]"  # ends the name of its monitors
# This one leaves a source's channels to be mixed by their labels, so sources are opened through ALSA instead.
UNUSED_HOST = "PulseAudio"


@dataclass(frozen=True)
class Input:
    """A PortAudio device, a sound server's source, or an ALSA alias for such a source."""

    name: str
    index: int | None  # PortAudio's, good until the next rescan; None for a sound server's source
    channels: int | None  # None where the claim of an ALSA plugin means nothing
    rate_hz: int
    host: str = ""  # PortAudio's host API
    is_default: bool = False
    source: pulse.Source | None = None

    def behind(self, source: pulse.Source) -> "Input":
        return replace(self, channels=len(source.channel_map), rate_hz=source.rate_hz, source=source)

    @property
    def label(self) -> str:
        """Every name that it goes by."""
        return f"{self.name} ({self.source.description})" if self.source else self.name

    @property
    def is_monitor(self) -> bool:
        return self.source.is_monitor if self.source else self.name.endswith(LOOPBACK)

    @property
    def is_card(self) -> bool:
        return bool(CARD_NUMBER.search(self.name))

    @property
    def product(self) -> str:
        """The name to recognise an array by. The monitor of an array's loudspeaker is not that array."""
        is_output = self.source.name.startswith("alsa_output.") if self.source else self.is_monitor
        return "" if is_output else self.label

    @property
    def profile_cure(self) -> str:
        return self.source.profile_cure if self.source else ""

    @property
    def lasting_name(self) -> str:
        """Without the number of its card, which may differ after replugging."""
        return CARD_NUMBER.sub(" (hw:", self.name)


def fingerprint() -> object:
    """It changes when a card or a source comes or goes, or a card is let go of. Only Linux tells; elsewhere, always."""
    if sys.platform == "linux":
        with suppress(OSError):  # a card has just gone
            cards = {file: file.read_bytes() for file in Path("/proc/asound").glob("card*/pcm*c/sub*/hw_params")}
            return cards, pulse.sources()
    return object()


def list_inputs() -> list[Input]:
    listed = [device for device in portaudio.devices() if device["max_input_channels"]]
    names = {device["name"] for device in listed if not device["name"].endswith(LOOPBACK)}
    devices = [_input_of(device, names) for device in listed if device["host"] != UNUSED_HOST]
    return devices + [Input(source.name, None, None, 0).behind(source) for source in pulse.sources().values()]


def find_input(wanted: str | int | None, inputs: list[Input]) -> Input:
    """By index, name or part of a name. None is the system's default."""
    if wanted is None:
        matches = [found for found in inputs if found.is_default]
    elif re.fullmatch("[0-9]{1,9}", str(wanted)):
        matches = [found for found in inputs if found.index == int(wanted)]
    else:
        matches = [found for found in inputs if found.name == wanted]
        matches = matches or [found for found in inputs if str(wanted).casefold() in found.label.casefold()]
    if not matches:
        what = "default input" if wanted is None else f'input "{printable(wanted)}"'
        raise Unavailable(f"there is no {what}. Plug it in, or choose one that `srccount devices` lists.")
    # One array may be listed as a card, as the server's source and as a monitor, in that order of preference.
    best = min(matches, key=lambda found: (found.is_monitor, found.host != BEST_HOST))
    rivals = [found for found in matches if (found.host, found.is_monitor) == (best.host, best.is_monitor)]
    if len(rivals) > 1:
        names = ", ".join(f'"{printable(found.name)}"' for found in rivals)
        raise InputError(f'"{printable(wanted)}" fits {len(rivals)} inputs: {names}.\nGive more of the name.')
    return best


class Tracker:
    """Finds an input, and from then on the same one again: never another that has taken its index or fits its name."""

    def __init__(self, wanted: str | int | None) -> None:
        self._wanted = wanted
        self._inputs: list[Input] = []
        self._kept: Input | None = None
        self._has_twin = False

    def find(self) -> Input:
        self._inputs = list_inputs()
        if not (kept := self._kept):
            return find_input(self._wanted, self._inputs)
        same = [found for found in self._namesakes(kept) if found.name == kept.name or not self._has_twin]
        same.sort(key=lambda found: found.name != kept.name)
        if same and not kept.source:
            return same[0]
        for found in self._inputs:
            if same and found.source and kept.source and found.source.name == kept.source.name:
                return same[0].behind(found.source)
        raise Unavailable(f'the input "{printable(kept.name)}" is gone. Plug it in again.')

    def keep(self, opened: Input) -> None:
        self._kept = opened
        self._has_twin |= len(self._namesakes(opened)) > 1

    def _namesakes(self, of: Input) -> list[Input]:
        return [found for found in self._inputs if (found.host, found.lasting_name) == (of.host, of.lasting_name)]


def _input_of(device: dict, all_names: set[str]) -> Input:
    name, channels, host = device["name"], device["max_input_channels"], device["host"]
    if host == "MME" and len(name) == MME_NAME_CHARACTERS:
        whole_names = [other for other in all_names if other.startswith(name) and other != name]
        name = whole_names[0] if len(whole_names) == 1 else name
    if host == "ALSA" and not CARD_NUMBER.search(name) and channels >= PLUGIN_CHANNELS:
        channels = None
    return Input(name, device["index"], channels, round(device["default_samplerate"]), host, device["is_default"])
