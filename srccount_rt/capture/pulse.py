"""What a PulseAudio or PipeWire server knows, through `pactl`.

PortAudio sees such a server as one ALSA device that claims 32 channels, whatever lies behind it.
"""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread
from typing import NamedTuple

from srccount_rt.errors import SrccountError

PACTL_TIMEOUT_S = 3
MOST_CHANNELS = 32
TAG_PROPERTY = "srccount.stream"
SURROUND = ("front-left", "front-right", "rear-left", "rear-right", "front-center", "lfe", "side-left", "side-right")
SURROUND_COUNTS = (2, 4, 5, 6, 8)


class Source(NamedTuple):
    name: str
    description: str
    rate_hz: int
    channel_map: tuple[str, ...]
    is_monitor: bool
    is_pipewire: bool
    module: str  # the index of the module that made it

    @property
    def node(self) -> str:
        """To PipeWire itself, a monitor is part of its sink."""
        return self.name.removesuffix(".monitor") if self.is_monitor else self.name

    @property
    def profile_cure(self) -> str:
        """For a card whose profile hides channels, as `analog-surround-21` does all but three."""
        is_card = self.name.startswith("alsa_input.")
        card = shlex.quote(self.name.replace("alsa_input", "alsa_card", 1).rpartition(".")[0]) if is_card else "CARD"
        if self.is_pipewire:
            return f"PipeWire's profile may hide channels. Show all: pactl set-card-profile {card} pro-audio"
        return f"PulseAudio's profile may hide channels. Free the card, and use that: pactl set-card-profile {card} off"

    @property
    def keeps_order(self) -> bool:
        """Whether its channels reach ALSA as they are. A server mixes or reorders them by their labels."""
        channels = len(self.channel_map)
        is_surround = channels in SURROUND_COUNTS and self.channel_map == SURROUND[:channels]
        return channels == 1 or is_surround or self.channel_map == plain_labels(channels, self.is_pipewire)


class Route(NamedTuple):
    """Where one of our streams gets its audio."""

    source: Source
    channels: int  # of the stream
    is_stand_in: bool  # PipeWire gave its default, because the source that was asked for is absent


def plain_labels(channels: int, is_pipewire: bool = False) -> tuple[str, ...]:
    """Labels under which channels pass unchanged. On PulseAudio, those that ALSA's plugin asks for."""
    if channels == 1:
        return ("mono",)
    named = 0 if is_pipewire else max(count for count in SURROUND_COUNTS if count <= channels)
    return (*SURROUND[:named], *(f"aux{number}" for number in range(channels - named)))


def pactl(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["pactl", *arguments],
            env=_untranslated(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=PACTL_TIMEOUT_S,
            start_new_session=True,  # Ctrl-C is for us, and must not cut short a clean-up
        )
    except FileNotFoundError:
        raise SrccountError("`pactl` is missing. On Debian: sudo apt install pulseaudio-utils") from None
    except subprocess.TimeoutExpired:
        raise SrccountError("the sound server doesn't answer. Restart PulseAudio or PipeWire.") from None
    if done.returncode:
        cause = done.stderr.strip().partition("\n")[0]
        raise SrccountError(
            f"`pactl {arguments[0]}`: {cause}.\nIs PipeWire or PulseAudio (`pulseaudio --start`) running?"
        )
    return done.stdout


def sources() -> dict[str, Source]:
    """By the server's index. Empty without a server."""
    return {
        index: Source(
            name=fields["Name"],
            description=fields["Description"],
            rate_hz=int(fields["Sample Specification"].split()[-1].removesuffix("Hz")),
            channel_map=tuple(fields["Channel Map"].split(",")),
            is_monitor=fields["Monitor of Sink"] != "n/a",
            is_pipewire=fields["Driver"] == "PipeWire",
            module=fields["Owner Module"],
        )
        for index, fields in _listing("sources").items()
    }


def route_of(tag: str) -> Route | None:
    """Of the stream that was opened under this tag. None if it doesn't come from the server."""
    for fields in _listing("source-outputs").values():
        if fields.get(TAG_PROPERTY) == f'"{tag}"' and (source := sources().get(fields["Source"])):
            is_stand_in = fields.get("target.object") not in (None, f'"{source.node}"', f'"{source.name}"')
            return Route(source, len(fields["Channel Map"].split(",")), is_stand_in)
    return None


def listeners(source: Source) -> set[str]:
    """The indices of the streams that are recording from it, except for level meters and probes, which are mono."""
    indices = [index for index, other in sources().items() if other.name == source.name]
    return {
        index
        for index, fields in _listing("source-outputs").items()
        if fields["Source"] in indices
        and fields["Corked"] == "no"
        and ("," in fields["Channel Map"] or len(source.channel_map) == 1)
    }


@contextmanager
def connecting(tag: str, source: Source | None, fragment_s: float) -> Iterator[None]:
    """Tag a stream that connects meanwhile, and point it at a source. ALSA's plugins read both from variables."""
    properties = {
        TAG_PROPERTY: tag,
        "stream.dont-remix": True,
        "stream.capture.sink": bool(source and source.is_monitor),
    }
    settings = {"PULSE_PROP": f"{TAG_PROPERTY}={tag}", "PIPEWIRE_PROPS": json.dumps(properties)}
    if source:
        settings |= {"PULSE_SOURCE": source.name, "PIPEWIRE_NODE": source.node}
        settings["PULSE_LATENCY_MSEC"] = f"{1000 * fragment_s:.0f}"  # how much PulseAudio collects before it sends
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


class Changes:
    """Calls `tell` when a source or a stream may have changed, which is far cheaper than asking again and again."""

    def __init__(self, tell: Callable[[], None]) -> None:
        self._process = subprocess.Popen(
            # pactl ignores a closed pipe, so it would outlive us if we were killed. The shell sees its input end.
            ["sh", "-c", "pactl subscribe & read -r line; kill -KILL $!; wait"],
            env=_untranslated(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._reader = Thread(target=self._read, args=(tell,), name="pactl", daemon=True)
        self._reader.start()

    def close(self) -> None:
        assert self._process.stdin
        with self._process:
            self._process.stdin.close()
            self._reader.join()

    def _read(self, tell: Callable[[], None]) -> None:
        assert self._process.stdout
        while events := os.read(self._process.stdout.fileno(), 65536):
            if b"source" in events:
                tell()


def _listing(kind: str) -> dict[str, dict[str, str]]:
    """The fields and properties of each entry. Not as JSON, which pactl 16 can't write for names beyond ASCII."""
    try:
        parts = re.split(r"^\S.* #(\d+)$", pactl("list", kind), flags=re.MULTILINE)
    except SrccountError:
        return {}
    field = re.compile(r"^\t+([^:=\n]+?)(?::| =) (.*)$", re.MULTILINE)
    return {index: dict(reversed(field.findall(text))) for index, text in zip(parts[1::2], parts[2::2], strict=True)}


def _untranslated() -> dict[str, str]:
    return os.environ | {"LC_ALL": "C"}
