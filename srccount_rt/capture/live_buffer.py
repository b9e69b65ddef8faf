"""One unbroken run of live audio, from the thread that captures it to the thread that processes it."""

import math
import time
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np

from srccount_rt.arrays.geometry import Array
from srccount_rt.capture.clock import SampleClock
from srccount_rt.capture.ring import Ring
from srccount_rt.frontend.grid import STEP_S
from srccount_rt.messages import Problem

SHORT_BLOCK_S = 0.02  # divides a step
RING_S = 3.0
MOST_BACKLOG_S = 2.0  # older audio is dropped, so that delay can't build up
BACKLOG_KEPT_S = 0.2
REFERENCE_SLIP_S = 0.02  # two devices' clocks drift; the reference is realigned when it is out by this much
REFERENCE_WAIT_S = 0.1  # the microphones are held back by at most this much for the reference to arrive


class Chunk(NamedTuple):
    lost_frames: int  # before the samples
    samples: np.ndarray  # float32 (frames, channels)
    end_s: float  # monotonic time at which the last of them was captured


def step_block_frames(rate_hz: int) -> int:
    """Blocks that end just as steps do wake the fewest threads, and add no delay. Some rates have no such block."""
    return round((SHORT_BLOCK_S if rate_hz % round(1 / STEP_S) else STEP_S) * rate_hz)


def with_reference(array: Array, channels: int) -> Array:
    """The array, once an input of so many channels has gained one more for what the loudspeaker plays."""
    return replace(
        array,
        channels=array.microphone_channels(channels),
        playback_channels=(*array.playback_channels, channels),
        input_channels=channels + 1,
    )


class LiveBuffer:
    """A ring with its clock. The reader sleeps until as much audio as it asked for is there."""

    def __init__(self, array: Array, rate_hz: int, channels: int, device: str | None = None) -> None:
        self.array, self.rate_hz, self.channels, self.device = array, rate_hz, channels, device
        self.ring = Ring(round(RING_S * rate_hz), channels)
        self.clock = SampleClock(rate_hz)
        self.problems: tuple[Problem, ...] = ()
        self.closed = False
        self.written_at_s = -math.inf  # monotonic
        self._arrived = 0  # frames that both the ring and the clock know of
        self._taken = 0
        self._clock_lost_frames = 0
        self._wake_at: float = math.inf
        self._alarm: SimpleQueue[None] = SimpleQueue()  # its `put` never blocks

    def write(self, samples: np.ndarray, overflowed: bool = False) -> None:
        self.ring.write(samples)
        self.written_at_s = time.monotonic()
        self.clock.note(self.ring.written, self.written_at_s, overflowed)
        self._arrived = self.ring.written
        if self._arrived >= self._wake_at:
            self._wake_at = math.inf
            self._alarm.put(None)

    def close(self) -> None:
        self.closed = True
        self._alarm.put(None)

    def wait(self, frames: int, timeout_s: float) -> None:
        """Until so many frames are unread, or the buffer is closed."""
        self._wake_at = wake_at = self._taken + frames
        while self._arrived < wake_at and not self.closed:
            try:
                self._alarm.get(timeout=timeout_s)
            except Empty:
                return

    def read(self) -> Chunk | None:
        """All that has come since the last call, if anything has."""
        return self._read_until(self._arrived)

    def _read_until(self, stop: int) -> Chunk | None:
        start, now_s = self._taken, time.monotonic()
        if stop <= start:
            return None
        if self.clock.time_of(start) < now_s - MOST_BACKLOG_S:
            stale = self.clock.frame_at(now_s - BACKLOG_KEPT_S) - start
            start = min(stop, start + stale - stale % step_block_frames(self.rate_hz))  # steps still end with blocks
        samples = self.ring.read(start, stop)
        if samples is None:
            samples = np.empty((0, self.ring.channels), np.float32)
        clock_lost_frames = self.clock.lost_frames
        lost_frames = stop - self._taken - len(samples) + clock_lost_frames - self._clock_lost_frames
        self._taken, self._clock_lost_frames = stop, clock_lost_frames
        return Chunk(lost_frames, samples, self.clock.time_of(stop))


class ReferencedBuffer(LiveBuffer):
    """A buffer that gains a last channel: what the loudspeaker plays, from a second input at the same rate.

    `reference` may be set and cleared at any time. Without one, that channel is silent.
    """

    def __init__(self, array: Array, rate_hz: int, channels: int, device: str | None = None) -> None:
        super().__init__(with_reference(array, channels), rate_hz, channels, device)
        self.channels += 1  # of what is read
        self.reference: LiveBuffer | None = None
        self._shift = 0  # the reference's frame number, less ours, for the same moment
        self._held_back = 0

    def wait(self, frames: int, timeout_s: float) -> None:
        super().wait(max(frames, self._held_back + 1), timeout_s)

    def read(self) -> Chunk | None:
        stop, reference = self._arrived, self.reference
        if reference and not (stop and reference._arrived):
            reference = None
        self._held_back = self._align(reference, stop) if reference else 0
        stop -= self._held_back
        if not (chunk := self._read_until(stop)):
            return None
        frames = len(chunk.samples)
        played = reference.ring.read(stop + self._shift - frames, stop + self._shift) if reference else None
        mono = np.zeros(frames, np.float32) if played is None else played.mean(axis=1)
        return chunk._replace(samples=np.column_stack([chunk.samples, mono]))

    def _align(self, reference: LiveBuffer, stop: int) -> int:
        """Returns how many of our newest frames should wait for their reference."""
        shift = reference.clock.frame_at(self.clock.time_of(0))
        if abs(shift - self._shift) > REFERENCE_SLIP_S * self.rate_hz:
            self._shift = shift
        missing = stop + self._shift - reference._arrived
        return missing if 0 < missing <= REFERENCE_WAIT_S * self.rate_hz else 0
