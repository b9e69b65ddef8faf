"""The example of a test for room software passes, on a sound server of its own."""

import subprocess
import sys
from pathlib import Path

from tools.rig.live import SoundServer

EXAMPLE = Path(__file__).parents[2] / "examples/test_room_software.py"


def test_the_example_plays_its_scene_through_loopback(tmp_path):
    call = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'example'}", EXAMPLE]
    with SoundServer() as server:
        done = subprocess.run(call, env=server.env, capture_output=True, text=True, timeout=600)
        assert not server.pactl("list", "short", "sinks")
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout
