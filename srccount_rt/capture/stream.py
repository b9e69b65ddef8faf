"""An open input: PortAudio's callback fills a buffer."""

import os
import shlex
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import Event
from typing import Any, NamedTuple, Self

import numpy as np

from srccount_rt._util.text import printable
from srccount_rt.arrays.geometry import Array
from srccount_rt.arrays.match_device import array_for_device
from srccount_rt.capture import portaudio, pulse
from srccount_rt.capture.inputs import Input
from srccount_rt.capture.live_buffer import SHORT_BLOCK_S, LiveBuffer, step_block_frames
from srccount_rt.capture.portaudio import Unavailable, sounddevice
from srccount_rt.errors import InputError
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.messages import Problem

USUAL_RATES_HZ = (RATE_HZ, 32_000, 44_100, 48_000)
SLACK_S = 0.3  # how late a long block may be fetched. With more, PortAudio would ask ALSA for still longer periods
FRAGMENT_S = 0.05  # PulseAudio's fragments don't end with our blocks, so the last of a block waits up to this long
PIPEWIRE_LINK_S = 0.3  # it links a stream to its source a little after opening it
SUBSCRIBING_S = 0.1  # for `pactl subscribe` to start
CHECK_S = 0.5
FALTERING_S = 0.15
FROZEN_S = 1.5


class Stream:
    """Opens an input at the first of these rates that it takes. Closing may hang while its driver does.

    The callback runs once a step where the driver is known to deliver just then. Elsewhere, or with `short_blocks`, it
    runs five times as often.
    """

    def __init__(self, found: Input, channels: int, rates_hz: Sequence[int], *, short_blocks: bool = False) -> None:
        self.input, self.channels = found, channels
        self._name = f'the input "{printable(found.name)}"'
        self._tag = uuid.uuid4().hex
        is_punctual = not found.source.is_pipewire if found.source else found.is_card
        self._is_short = short_blocks or not is_punctual
        self._idle_s = self._checked_at_s = 0.0
        self._has_ended = self._may_have_moved = False
        self._alarm = Event()
        self._buffer: LiveBuffer | None = None
        self._changes: pulse.Changes | None = None
        with self._connecting(), _without_chatter():
            self._stream = self._open(rates_hz)
        self.rate_hz = round(self._stream.samplerate)  # ALSA may have given the nearest rate instead

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_flowing(self) -> bool:
        return self._idle_s < FALTERING_S

    @property
    def next_check_s(self) -> float:
        """How soon `fault` should be asked again, unless the alarm rings first."""
        return min(SUBSCRIBING_S if self._may_have_moved else CHECK_S, FROZEN_S - self._idle_s + 0.01)

    def route(self) -> pulse.Route | None:
        return pulse.route_of(self._tag)

    def start(self, buffer: LiveBuffer, alarm: Event) -> None:
        """`alarm` is set whenever there may be a `fault`, other than silence."""
        self._buffer, self._alarm = buffer, alarm
        try:
            with self._connecting():  # ALSA's plugin connects anew
                self._stream.start()
        except sounddevice.PortAudioError as error:
            raise self._refusal(error) from None
        self._checked_at_s = time.monotonic()
        if self.input.source:
            self._changes = pulse.Changes(self._on_change)
            self._may_have_moved = True  # before the subscription began

    def fault(self) -> Problem | None:
        """What has put an end to the audio, if anything has."""
        assert self._buffer
        now_s = time.monotonic()
        # A suspension of this process counts as one check's wait, or the device would seem frozen afterwards.
        waited_s, self._checked_at_s = min(now_s - self._checked_at_s, CHECK_S), now_s
        self._idle_s = min(self._idle_s + waited_s, now_s - self._buffer.written_at_s)
        if self._has_ended:
            return Problem("device_missing", f"{self._name} has gone. Plug it in again.")
        if self._idle_s >= FROZEN_S:
            return Problem("device_frozen", f"{self._name} gives no audio. Replug it, or restart the sound server.")
        if self._may_have_moved:
            self._may_have_moved = False
            if other := self._moved_to():
                return Problem("device_moved", f'the sound server replaced {self._name} with "{printable(other)}".')
        return None

    def _moved_to(self) -> str | None:
        """A sound server gives a stream another source, without a word, when its own is absent."""
        wanted, route = self.input.source, self.route()
        return route.source.name if route and wanted and route.source.name != wanted.name else None

    def close(self) -> None:
        if self._changes:
            self._changes.close()
        self._stream.close()
        self._buffer = None  # sounddevice holds its callback in a cycle, which would keep the ring for a long time

    def _connecting(self) -> AbstractContextManager[None]:
        return pulse.connecting(self._tag, self.input.source, SHORT_BLOCK_S if self._is_short else FRAGMENT_S)

    def _open(self, rates_hz: Sequence[int]) -> Any:
        for rate_hz in dict.fromkeys(rates_hz):
            short_frames = round(SHORT_BLOCK_S * rate_hz)
            frames = short_frames if self._is_short else step_block_frames(rate_hz)
            try:
                return sounddevice.InputStream(
                    device=_index_of(self.input),
                    channels=self.channels,
                    samplerate=rate_hz,
                    blocksize=frames,
                    latency=None if frames == short_frames else SLACK_S,
                    dtype="float32",
                    callback=self._on_audio,
                    finished_callback=self._on_end,
                )
            except sounddevice.PortAudioError as error:
                refusal = self._refusal(error)
        raise refusal

    def _on_audio(self, samples: np.ndarray, frames: int, times: object, flags: Any) -> None:
        if self._buffer:
            self._buffer.write(samples, flags.input_overflow)

    def _on_end(self) -> None:
        self._has_ended = True
        self._alarm.set()

    def _on_change(self) -> None:
        self._may_have_moved = True
        self._alarm.set()

    def _refusal(self, error: Exception) -> Unavailable:
        return Unavailable(f"{self._name} won't open: {error.args[0]}. Is it plugged in, and not in use?")


def identify(found: Input) -> Input:
    """Look behind an ALSA alias, such as `default`, for the sound server's source that it leads to."""
    if found.channels is not None:
        return found
    # A second try gives PipeWire time, and raises if the reason for no answer is that the server has just gone.
    route = _probe(found, 0) or _probe(found, PIPEWIRE_LINK_S * any(s.is_pipewire for s in pulse.sources().values()))
    if route and route.is_stand_in:
        raise Unavailable(f'the source of the input "{printable(found.name)}" is absent. Plug it in.')
    # An alias that asks for other channels than we did routes them in a way of its own.
    return found.behind(route.source) if route and route.channels == 1 else found


def _probe(found: Input, wait_s: float) -> pulse.Route | None:
    with Stream(found, 1, [found.rate_hz]) as probe:
        time.sleep(wait_s)
        return probe.route()


class Plan(NamedTuple):
    """How to open an input as an array."""

    input: Input
    array: Array
    channels: int
    rates_hz: list[int]


def plan_for(found: Input, chosen: Array | None) -> Plan:
    """Take an input for the chosen array, or for the one that it is recognised to be, if it can be that array."""
    found = identify(found)
    array = array_for_device(
        found.product, found.channels, chosen, is_default=found.is_default, profile_cure=found.profile_cure
    )
    if found.source and not found.source.keeps_order:
        raise _scrambled(found.source)
    # All its channels, since some devices open no other way. A plugin would fill surplus ones with copies.
    return Plan(found, array, found.channels or array.channels_needed, _rates_hz(found, array))


def offered_rates_hz(found: Input) -> list[int]:
    """Its own rate, and those of the usual ones that it accepts."""
    rates_hz = {found.rate_hz}
    for rate_hz in () if found.source else USUAL_RATES_HZ:
        with suppress(sounddevice.PortAudioError), _without_chatter():
            sounddevice.check_input_settings(found.index, found.channels or 1, samplerate=rate_hz)
            rates_hz.add(rate_hz)
    return sorted(rates_hz)


def _rates_hz(found: Input, array: Array) -> list[int]:
    """In order of preference. A server or a plugin would accept any rate, and resample less well than we do."""
    if found.source:
        return [found.rate_hz]
    if array.rates_hz and RATE_HZ not in array.rates_hz:
        return [*array.rates_hz, found.rate_hz]
    return [RATE_HZ, found.rate_hz, *array.rates_hz]


def _scrambled(source: pulse.Source) -> InputError:
    channels = len(source.channel_map)
    theirs, ours = ",".join(source.channel_map), ",".join(pulse.plain_labels(channels, source.is_pipewire))
    return InputError(
        f'the sound server would mix up the channels of "{printable(source.name)}". Use the card, or relabel them:\n'
        f"pactl load-module module-remap-source source_name=array master={shlex.quote(source.name)} remix=no "
        f"channels={channels} master_channel_map={theirs} channel_map={ours}"
    )


def _index_of(found: Input) -> int:
    """A source is opened through ALSA's plugin. That for PulseAudio reaches PipeWire too, but loses channels there."""
    is_pipewire = found.source and found.source.is_pipewire
    if found.index is not None and not is_pipewire:
        return found.index
    plugin, package = ("pipewire", "pipewire-alsa") if is_pipewire else ("pulse", "libasound2-plugins")
    for device in portaudio.devices():
        if device["name"] == plugin:
            return device["index"]
    raise Unavailable(f"ALSA can't reach the sound server. On Debian: sudo apt install {package}")


@contextmanager
def _without_chatter() -> Iterator[None]:
    """ALSA and PortAudio print several lines of their own about each format that they are refused."""
    standard_error, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
        os.close(nowhere)
