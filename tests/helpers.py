"""What many test files need: the command, a few scenes, files and ports."""

import json
import socket
import subprocess
import sys
import time
from functools import cache

import numpy as np
import soundfile

from srccount_rt.arrays.angles import turn_deg
from srccount_rt.arrays.geometry import Array
from srccount_rt.simulation.scene import Scene, Talker, render

SRCCOUNT = [sys.executable, "-m", "srccount_rt"]
RING = Array(name="ring", positions_m=[[0.032, 0], [0, 0.032], [-0.032, 0], [0, -0.032]])


def srccount(*arguments, timeout=300, text=True, **options):
    """Run the command to its end. Whatever it is given, it must not print a traceback."""
    call = [*SRCCOUNT, *map(str, arguments)]
    done = subprocess.run(call, capture_output=True, text=text, timeout=timeout, **options)
    assert "Traceback" not in str(done.stderr), done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def one_talker(array=RING, azimuth_deg=60, rate_hz=16000, rt60_s=0.0):
    """2 s of room noise, then 8 s of one talker: float32 (frames, channels), the caller's own copy."""
    return _one_talker(array, azimuth_deg, rate_hz, rt60_s).copy()


@cache
def _one_talker(array, azimuth_deg, rate_hz, rt60_s):
    return render(Scene(10, (Talker(azimuth_deg, ((2, 10),)),), rt60_s=rt60_s), array, rate_hz)


def near(azimuth_deg, truth_deg, tolerance_deg=15):
    return abs(turn_deg(truth_deg, azimuth_deg)) <= tolerance_deg


def write_wav(path, samples, rate_hz=16000, subtype="PCM_16"):
    soundfile.write(path, samples, rate_hz, subtype=subtype)
    return path


def write_array(path, array=RING, **keys):
    """An array file with this array's positions, channels and rotation, and any further keys."""
    own = {key: getattr(array, key) for key in ("channels", "playback_channels", "rotation_deg") if getattr(array, key)}
    keys = {"positions": array.positions_m.tolist()} | own | keys
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=60):
    """The first true value that `condition()` gives."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s"
        time.sleep(0.05)
    return value


def scaled(measured, scaling):
    """A model's input, from what a reference measures."""
    value = np.log(np.abs(measured) + scaling.floor) if scaling.floor else np.asarray(measured, float)
    return np.clip(scaling.scale * value + scaling.offset, -5, 5)
