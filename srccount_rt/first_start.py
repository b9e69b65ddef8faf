"""The first start on a machine. numba compiles on one core, so a second process compiles the tracker meanwhile."""

import atexit
import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from srccount_rt import kernel
from srccount_rt._util.jit import is_still_to_keep
from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.frontend.chain import Frontend
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.frontend.intake import Intake
from srccount_rt.localize.cells import RING
from srccount_rt.localize.localizer import POWER, Evidence, Localizer
from srccount_rt.localize.network import OFFSET
from srccount_rt.track.room import RoomCounter

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # the compiler makes millions, and would spend a tenth of its time collecting


def bursts_for(array: Array, rate_hz: int = RATE_HZ) -> np.ndarray:
    """A second of noise that takes a pipeline through all its loops."""
    random = np.random.default_rng(0)
    bursts = random.normal(size=(rate_hz, 1)) * (np.arange(rate_hz) % (rate_hz // 2) > rate_hz // 3)[:, None]
    return (0.03 * bursts + 0.002 * random.normal(size=(rate_hz, array.channels_needed))).astype(np.float32)


def compile_side_by_side(mode: str, array: Array) -> None:
    """Does nothing once room mode has run here.

    The second process hands its work over through the cache. Whatever it fails to do is compiled at its first call.
    """
    is_embedded = not Path(sys.executable).name.lower().startswith("python")  # then that would start the host again
    if mode != "room" or os.cpu_count() == 1 or is_embedded or not is_still_to_keep(kernel.sweep):
        return
    nowhere, usual, channels = subprocess.DEVNULL, gc.get_threshold(), array.channels_needed
    try:
        helper = subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=nowhere, stdout=nowhere, stderr=nowhere)
    except OSError:
        return
    atexit.register(helper.kill)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        frontend, localizer = Frontend(array, channels, RATE_HZ), Localizer(array)
        for frames in map(frontend.step, Intake(RATE_HZ, channels).steps(bursts_for(array))):
            localizer.step(frames.spectra, frames.audible)
    finally:
        gc.set_threshold(*usual)
    helper.wait()


if __name__ == "__main__":
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    outputs, votes = np.zeros((len(RING.centres), OFFSET + 1), np.float32), np.zeros((0, POWER + 1), np.float32)
    RoomCounter(load_array()).follow(Evidence(outputs, votes, 0.0))
    os._exit(0)  # taking the compiler apart would take most of a second
