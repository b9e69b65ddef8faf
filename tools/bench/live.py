"""The service on a virtual device. The sound server's own work is not counted."""

import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
import psutil

from srccount_rt.frontend.grid import WINDOW_S
from tools.bench.bench import Bench, Lines
from tools.rig.live import Running, SoundServer, end

CAPTURE_ALONE = """
import threading
from srccount_rt.device import capture
capture("array", None, None, lambda _: print(flush=True), threading.Event())
"""


def _load(pid: int, meanwhile: Callable[[], object]) -> str:
    """Of all a process's threads and children."""
    process = psutil.Process(pid)

    def processor_s() -> float:
        return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True)))

    def wake_ups() -> int:
        return sum(psutil.Process(thread.id).num_ctx_switches().voluntary for thread in process.threads())

    began_s, used_s, woken = time.monotonic(), processor_s(), wake_ups()
    meanwhile()
    took_s = time.monotonic() - began_s
    share, rate_hz = (processor_s() - used_s) / took_s, (wake_ups() - woken) / took_s
    return f"{share:.1%} of one core, {rate_hz:.0f} wake-ups a second, {process.memory_info().rss / 2**20:.0f} MB"


def _service(bench: Bench, server: SoundServer, mode: str) -> Lines:
    delays_s: list[float] = []

    def listen() -> None:
        for _ in range(10 * bench.size.live_s):
            estimate = run.estimate()
            delays_s.append(time.time() - estimate.time)

    with Running("--device", "array", "--mode", mode, env=server.env) as run:
        run.estimate(lambda estimate: estimate.stream_time >= min(WINDOW_S, bench.size.live_s))
        yield f"run --mode {mode}", _load(run.process.pid, listen)
        median_ms, most_ms = 1000 * np.percentile(delays_s, [50, 99])
        yield "  from capture to a subscriber", f"median {median_ms:.0f} ms, 99th percentile {most_ms:.0f} ms"
        yield "  frames lost", str(run.status().dropped_frames)


def live(bench: Bench) -> Lines:
    with SoundServer() as server:
        server.plug("array")
        server.play("array", bench.file(300))
        yield from _service(bench, server, bench.mode)
        capturing = subprocess.Popen([sys.executable, "-c", CAPTURE_ALONE], env=server.env, stdout=subprocess.PIPE)
        server.callback(end, capturing)
        assert capturing.stdout
        capturing.stdout.readline()
        time.sleep(0.5)  # until it has checked its route
        yield "capture alone", _load(capturing.pid, lambda: time.sleep(bench.size.live_s))
