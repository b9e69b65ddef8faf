"""The benchmark and the soak, at their smallest."""

import re
import subprocess
import sys
from pathlib import Path


def tool(*arguments):
    call = [sys.executable, "-m", *arguments]
    done = subprocess.run(call, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_benchmark_finds_every_stage_and_measures_the_service():
    printed = tool("tools.benchmark", "--quick", "stages", "live")
    for line in ("STFT and health", "patches and directions", "sampler and classifier", "JSON", "capture alone"):
        assert re.search(rf"{line} +\d", printed), printed


def test_the_soaks_find_nothing_in_a_short_run():
    assert "0 counts during an outage" in tool("tools.soak", "live", "--minutes", "0", "--unplug-every", "0")
    assert "within 0.000 ms" in tool("tools.soak", "fast", "--hours", "0")
