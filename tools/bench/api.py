"""The Python API, and the cost of each stage. Both run in this process."""

import pkgutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np

from srccount_rt import Pipeline, Recording, count_cold
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.reports.formats import json_lines
from tools.bench.bench import Bench, Lines, array_of, audio, per_second

# None of these calls another.
STAGES = {
    "intake": ("spectra.intake:Intake.add", "spectra.intake:Intake.take"),
    "STFT": ("spectra.stft:Stft.step",),
    "channel health": ("evidence.health:HealthMonitor.step",),
    "patches and directions": ("evidence.patches:PatchExtractor.extract",),
    "network and sampler": ("talkers.room:Tracker.step",),
    "the paper's counter": ("talkers.paper:PaperCounter.step",),
}


def _least_s(bench: Bench, work: Callable[..., object], *arguments: object) -> float:
    """Processor time. The extra first run loads what is compiled."""
    times_s = []
    for _ in range(1 + bench.size.runs):
        began_s = time.process_time()
        work(*arguments)
        times_s.append(time.process_time() - began_s)
    return min(times_s)


def _push(samples: np.ndarray, block_frames: int, mode: str) -> list:
    pipeline = Pipeline(array_of(samples.shape[1]), mode=mode)
    blocks = (samples[start : start + block_frames] for start in range(0, len(samples), block_frames))
    return [message for block in blocks for message in pipeline.push(block)]


def _read(bench: Bench, seconds: int, microphones: int) -> None:
    with Recording(bench.file(seconds, microphones)) as recording:
        for _ in recording.blocks(RATE_HZ):
            pass


def cold_run_s(bench: Bench) -> float:
    return _least_s(bench, count_cold, audio(3)[18 * RATE_HZ : 23 * RATE_HZ])  # while all three talk


def api(bench: Bench) -> Lines:
    samples = audio(3)[: bench.size.usual_s * RATE_HZ]
    for block_frames in (64, 1600, 16_000):
        processor_s = _least_s(bench, _push, samples, block_frames, bench.mode)
        yield f"push, blocks of {block_frames}", per_second(processor_s, len(samples) / RATE_HZ)
    yield "count_cold, 300 sweeps on 5 s", f"{cold_run_s(bench):.2f} s"


def stages(bench: Bench) -> Lines:
    columns = [_stage_costs(bench, microphones) for microphones in (3, 8)]
    yield "ms/s, with microphones:", f"{3:5} {8:5}"
    for stage in columns[0]:
        yield stage, " ".join(f"{1000 * column[stage]:5.2f}" for column in columns)


def _stage_costs(bench: Bench, microphones: int) -> dict[str, float]:
    samples = audio(microphones)[: bench.size.usual_s * RATE_HZ]
    seconds, spent_ns = len(samples) // RATE_HZ, Counter[str]()

    def timed(stage: str, function: Callable) -> Callable:
        def wrapper(*arguments: object) -> Any:
            began_ns = time.thread_time_ns()
            result = function(*arguments)
            spent_ns[stage] += time.thread_time_ns() - began_ns
            return result

        return wrapper

    messages = _push(samples, RATE_HZ, bench.mode)
    with ExitStack() as stack:
        for stage, methods in STAGES.items():
            for method in methods:
                owner, _, name = method.rpartition(".")
                kind = pkgutil.resolve_name(f"srccount_rt.{owner}")
                stack.enter_context(patch.object(kind, name, timed(stage, getattr(kind, name))))
        timed("all", _push)(samples, RATE_HZ, bench.mode)
    spent_ns["seats, messages and the rest"] = spent_ns.pop("all") - spent_ns.total()
    costs_s = {"reading the file": _least_s(bench, _read, bench, seconds, microphones)}
    costs_s |= {stage: nanoseconds / 1e9 for stage, nanoseconds in spent_ns.items()}
    costs_s["JSON"] = _least_s(bench, json_lines, messages, "file.wav")
    return {stage: cost_s / seconds for stage, cost_s in costs_s.items()}
