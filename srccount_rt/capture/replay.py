"""A recording, supplied at real speed as if it were a device."""

import time
from collections.abc import Callable
from threading import Event

from srccount_rt.arrays.geometry import Array
from srccount_rt.capture.live_buffer import LiveBuffer, step_block_frames
from srccount_rt.capture.recording import Recording


def replay(recording: Recording, array: Array, deliver: Callable[[LiveBuffer], None], stopping: Event) -> None:
    """Deliver one buffer, and fill it until the recording ends."""
    buffer = LiveBuffer(array, recording.rate_hz, recording.channels)
    deliver(buffer)
    due_s = time.monotonic()
    for block in recording.blocks(step_block_frames(recording.rate_hz)):
        due_s += len(block) / recording.rate_hz
        if stopping.wait(due_s - time.monotonic()):
            break
        buffer.write(block)
    buffer.close()
