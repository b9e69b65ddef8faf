"""Live input: capture for as long as the device lasts, say why it stopped, and find it again."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from threading import Event
from typing import NamedTuple

import numpy as np

from srccount_rt._util.text import printable
from srccount_rt.arrays.geometry import Array
from srccount_rt.capture.inputs import Input, Tracker, find_input, fingerprint, list_inputs
from srccount_rt.capture.live_buffer import LiveBuffer, ReferencedBuffer, with_reference
from srccount_rt.capture.portaudio import Unavailable, forget_devices
from srccount_rt.capture.stream import Stream, identify, plan_for
from srccount_rt.errors import InputError, SrccountError
from srccount_rt.messages import Problem

FETCH_S = 0.1
RETRY_S = 1.0
RETRIES_UNTIL_SLOWER = 20
MOST_RETRIES_SKIPPED = 60
REFERENCE_RETRY_S = 3.0

logger = logging.getLogger(__name__)


class Take(NamedTuple):
    """A recording from a device."""

    name: str
    array: Array
    rate_hz: int
    samples: np.ndarray  # float32 (frames, input channels)


def record(device: str | int | None, array: Array | None, seconds: float) -> Take:
    """Record every channel of an input. Without an array, it is taken for the one that it is recognised to be."""
    found, array, channels, rates_hz = plan_for(find_input(device, list_inputs()), array)
    stream = Stream(found, channels, rates_hz)
    frames, blocks = round(seconds * stream.rate_hz), list[np.ndarray]()
    buffer = LiveBuffer(array, stream.rate_hz, stream.channels)
    with ExitStack() as closer:
        closer.enter_context(stream)
        stream.start(buffer, Event())
        while sum(map(len, blocks)) < frames:
            time.sleep(FETCH_S)
            if fault := stream.fault():
                closer.pop_all()  # closing a frozen stream would hang
                raise SrccountError(fault.detail)
            if chunk := buffer.read():
                blocks.append(chunk.samples)
    return Take(stream.input.name, array, stream.rate_hz, np.concatenate(blocks)[:frames])


def capture(
    device: str | int | None,
    playback_device: str | int | None,
    chosen: Array | None,
    deliver: Callable[[LiveBuffer | Problem], None],
    stopping: Event,
    prepare: Callable[[Array, int], None] = lambda array, rate_hz: None,
) -> None:
    """Deliver a buffer each time that the device opens, and a problem for as long as it doesn't.

    Any call into PortAudio can hang, so this needs a thread that nobody waits for. A device that can't be the array
    raises InputError at first; once it has worked, that is only one more reason to wait. `prepare` is told the
    array and the rate before any audio is opened, and may take its time.
    """
    tracker, reference = Tracker(device), None if playback_device is None else _Reference(playback_device)
    has_worked, rescans = False, _Rescans(stopping)
    while not stopping.is_set():
        try:
            found, array, channels, rates_hz = plan_for(tracker.find(), chosen)
            for rate_hz in rates_hz:  # a higher rate runs the same loops, and may be one that we refuse
                prepare(with_reference(array, channels) if reference else array, min(rate_hz, 48_000))
            # Two inputs' blocks end at different times, and each would wait for the other's.
            with Stream(found, channels, rates_hz, short_blocks=bool(reference)) as stream:
                tracker.keep(stream.input)
                has_worked, rescans = True, _Rescans(stopping)
                _follow(stream, array, reference, deliver, stopping)
        except Unavailable as error:
            deliver(_problem("device_missing", error))
        except InputError as error:
            if not has_worked:
                raise
            deliver(_problem("wrong_device", error))
        finally:
            if reference:
                reference.close()
        rescans.wait()


class _Rescans:
    """A scan takes PortAudio 80 ms and leaks 13 kB, so scans grow rarer for as long as the system shows no change."""

    def __init__(self, stopping: Event) -> None:
        self._stopping = stopping
        self._seen: object = None
        self._unchanged = 0  # retries

    def wait(self) -> None:
        """Until the next scan is due, and make it happen."""
        for _ in range(1 + min(self._unchanged // RETRIES_UNTIL_SLOWER, MOST_RETRIES_SKIPPED)):
            if self._stopping.wait(RETRY_S):
                return
            before, self._seen = self._seen, fingerprint()
            self._unchanged = self._unchanged + 1 if self._seen == before else 0
            if not self._unchanged:
                break
        forget_devices()


def _follow(
    stream: Stream,
    array: Array,
    reference: "_Reference | None",
    deliver: Callable[[LiveBuffer | Problem], None],
    stopping: Event,
) -> None:
    kind, alarm = ReferencedBuffer if reference else LiveBuffer, Event()
    buffer = kind(array, stream.rate_hz, stream.channels, printable(stream.input.label))

    def tend_reference() -> None:
        if reference and isinstance(buffer, ReferencedBuffer):
            reference.tend(buffer, stream.input, alarm)

    tend_reference()  # first, or the loudspeaker's opening words would be counted
    stream.start(buffer, alarm)
    name = printable(stream.input.name)
    logger.info(
        'Listening to "%s" as %s: %d channels at %d Hz', name, printable(array.name), stream.channels, buffer.rate_hz
    )
    deliver(buffer)
    with closing(buffer):
        while not stopping.is_set():
            alarm.wait(stream.next_check_s)
            alarm.clear()
            if fault := stream.fault():
                deliver(fault)
                return
            # Not while the microphones falter: if the server has frozen, this would hang before that was reported.
            if stream.is_flowing:
                tend_reference()


class _Reference:
    """The second input, with what the loudspeaker plays. Counting goes on without it."""

    def __init__(self, device: str | int) -> None:
        self._tracker = Tracker(device)
        self._stream: Stream | None = None
        self._retry_at_s = 0.0

    def tend(self, buffer: ReferencedBuffer, microphones: Input, alarm: Event) -> None:
        """Keep the buffer supplied with a reference, or with the reason why it has none."""
        try:
            if not self._stream and time.monotonic() >= self._retry_at_s:
                buffer.reference, buffer.problems = self._open(buffer, microphones, alarm), ()
            elif self._stream and (fault := self._stream.fault()):
                raise Unavailable(fault.detail)
        except InputError as error:
            buffer.reference, buffer.problems = None, (_problem("no_playback_reference", error),)
            self.close()
            self._retry_at_s = time.monotonic() + REFERENCE_RETRY_S

    def close(self) -> None:
        self._retry_at_s = 0.0
        if self._stream:
            self._stream.close()
            self._stream = None

    def _open(self, buffer: LiveBuffer, microphones: Input, alarm: Event) -> LiveBuffer:
        found = identify(self._tracker.find())
        if (found.source or found).name == (microphones.source or microphones).name:  # it would mask every talker
            raise InputError("`playback_device` is the array itself. Name the monitor of the output instead.")
        self._stream = Stream(found, min(2, found.channels or 2), [buffer.rate_hz], short_blocks=True)
        reference = LiveBuffer(buffer.array, buffer.rate_hz, self._stream.channels)
        self._stream.start(reference, alarm)
        self._tracker.keep(found)
        return reference


def _problem(code: str, error: Exception) -> Problem:
    return Problem(code, str(error).replace("\n", " "))
