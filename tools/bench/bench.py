"""The inputs of the benchmark, and how a command's cost is taken."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from srccount_rt.arrays.files import load_array
from srccount_rt.arrays.geometry import Array
from srccount_rt.commissioning.array_file import write_array
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.simulation.meeting import meeting
from srccount_rt.simulation.scene import render

Lines = Iterator[tuple[str, str]]

RING_RADIUS_M = 0.045
# A direct child would inherit this process's peak memory, so a small one stands between.
GO_BETWEEN = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ,
    file_actions=[(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(bool(status))
"""


class Size(NamedTuple):
    runs: int  # the least cost of so many is taken
    usual_s: int
    long_s: int
    files: int
    live_s: int


FULL = Size(runs=3, usual_s=120, long_s=3600, files=1000, live_s=15)
QUICK = Size(runs=1, usual_s=10, long_s=100, files=20, live_s=2)


class Cost(NamedTuple):
    wall_s: float
    processor_s: float  # of every thread and child
    memory_mb: float

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s, {self.processor_s:.2f} s of processor, {self.memory_mb:.0f} MB"


def ring_of(microphones: int, radius_m: float = RING_RADIUS_M) -> Array:
    angles = np.linspace(0, 2 * np.pi, microphones, endpoint=False)
    return Array(positions_m=radius_m * np.column_stack([np.cos(angles), np.sin(angles)]))


@cache
def array_of(microphones: int) -> Array:
    return load_array() if microphones == 3 else ring_of(microphones)


@cache
def audio(microphones: int, rate_hz: int = RATE_HZ) -> np.ndarray:
    """The demo's meeting: 30 s of up to three talkers, a fan and echo."""
    return render(meeting(), array_of(microphones), rate_hz)


def per_second(processor_s: float, audio_s: float) -> str:
    return f"{1000 * processor_s / audio_s:.2f} ms/s"


@dataclass
class Bench:
    folder: Path
    size: Size
    mode: str
    peer: Sequence[str] = ()
    _costs: dict[tuple[str, ...], Cost] = field(default_factory=dict)

    def file(self, seconds: int, microphones: int = 3, rate_hz: int = RATE_HZ) -> Path:
        """The meeting, repeated to this length."""
        path = self.folder / f"{seconds}s-{microphones}-{rate_hz}.wav"
        if not path.exists():
            lap = audio(microphones, rate_hz)
            with soundfile.SoundFile(path, "w", rate_hz, microphones, "PCM_16") as sound:
                while missing := seconds * rate_hz - sound.frames:
                    sound.write(lap[:missing])
        return path

    def array_file(self, microphones: int) -> Path:
        path = self.folder / f"{microphones}.toml"
        write_array(path, array_of(microphones), "For the benchmark.", overwrite=True)
        return path

    def cost(self, *call: object, once: bool = False, env: dict[str, str] | None = None) -> Cost:
        """Sections share what they have both measured."""
        key = tuple(map(str, call))
        if env or key not in self._costs:
            runs = [_cost(key, env) for _ in range(1 if once else self.size.runs)]
            least = Cost(*map(min, zip(*runs, strict=True)))
            return least if env else self._costs.setdefault(key, least)
        return self._costs[key]


def _cost(call: Sequence[str], env: dict[str, str] | None) -> Cost:
    began_s = time.perf_counter()
    done = subprocess.run([sys.executable, "-IS", "-c", GO_BETWEEN, *call], env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(call[:8])} failed:\n{done.stderr}")
    return Cost(time.perf_counter() - began_s, *map(float, done.stdout.split()))
