"""A virtual input on PulseAudio or PipeWire, and a recording played into it."""

import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from srccount_rt._util.text import printable
from srccount_rt.capture import pulse
from srccount_rt.capture.recording import Recording
from srccount_rt.errors import InputError, SrccountError

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")  # it goes into the server's module arguments
BLOCK_FRAMES = 4096
LISTENER_WAIT_S = 8.0  # a waiting service looks for its device every second, and one that has just been started loads
LOOK_S = 0.2
TAIL_S = 1.0  # a listener fetches whole blocks, and loses what it hasn't fetched when the input goes


@contextmanager
def virtual_input(name: str, channels: int, rate_hz: int) -> Iterator[pulse.Source]:
    """Make a sink that plays to nowhere, and remove it afterwards. Yields its monitor, which is the input."""
    if not NAME.fullmatch(name):
        raise InputError(f'--name "{printable(name)}": use up to 64 letters, digits, - and _, with a letter first.')
    if channels > pulse.MOST_CHANNELS:
        raise InputError(f"a virtual input has at most {pulse.MOST_CHANNELS} channels, and the file has {channels}.")
    monitor = f"{name}.monitor"
    if taken := _source_named(monitor):
        raise SrccountError(
            f'the input "{monitor}" exists already. Choose another --name.\n'
            f"If nothing uses it, remove it: pactl unload-module {taken.module}"
        )
    is_pipewire = "PipeWire" in pulse.pactl("info")
    labels = ",".join(pulse.plain_labels(channels, is_pipewire))
    settings = [f"sink_name={name}", f"sink_properties=device.description={name}", "format=float32le"]
    settings += [f"rate={rate_hz}", f"channels={channels}", f"channel_map={labels}"]
    if not is_pipewire:
        settings.append("norewinds=1")  # or PulseAudio renders 2 s ahead, and its monitor hears what is then revised
    module = pulse.pactl("load-module", "module-null-sink", *settings).strip()
    try:
        if not (source := _source_named(monitor)):
            raise SrccountError(f'the sound server made no input "{monitor}". Choose another --name.')
        yield source
    finally:
        with suppress(SrccountError):  # a server that has gone took the sink with it
            pulse.pactl("unload-module", module)


def wait_for_listener(source: pulse.Source) -> None:
    """Until a stream has lasted from one look to the next. PortAudio opens brief ones as it scans and as it starts."""
    deadline_s, before = time.monotonic() + LISTENER_WAIT_S, set[str]()
    while not (now := pulse.listeners(source)) & before and time.monotonic() < deadline_s:
        before = now
        time.sleep(LOOK_S)


def play(recording: Recording, source: pulse.Source, reopen: Callable[[], Recording] | None) -> None:
    """Play an open recording into a virtual input: once, or for ever if it can be reopened."""
    call = ["pacat", "--raw", f"--device={source.node}", "--format=float32le", f"--rate={recording.rate_hz}"]
    call += [f"--channels={recording.channels}", f"--channel-map={','.join(source.channel_map)}"]
    call += ["--volume=65536", "--latency-msec=200"]  # full volume, whatever the server remembers
    player = subprocess.Popen(call, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert player.stdin
    try:
        player.stdin.writelines(map(_pcm, recording.blocks(BLOCK_FRAMES)))
        while reopen:
            with reopen() as again:
                player.stdin.writelines(map(_pcm, again.blocks(BLOCK_FRAMES)))
        player.communicate()
        if player.returncode:
            raise BrokenPipeError  # the end of the file was waiting in the pipe
        time.sleep(TAIL_S)
    except BrokenPipeError:
        raise SrccountError("the sound server stopped taking audio. Start it, and try again.") from None
    finally:
        player.kill()  # before the sink goes, or the server would move the sound to the loudspeakers
        player.wait()


def _source_named(name: str) -> pulse.Source | None:
    return next((source for source in pulse.sources().values() if source.name == name), None)


def _pcm(block: np.ndarray) -> bytes:
    return block.astype("<f4").tobytes()
