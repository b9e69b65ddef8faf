"""The Python API, and the cost of each stage. Both run in this process."""

import time
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from srccount_rt import Pipeline, Recording, count_cold
from srccount_rt.frontend.chain import Frontend
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.frontend.intake import Intake, Step
from srccount_rt.localize.localizer import Localizer
from srccount_rt.localize.patches import PatchExtractor
from srccount_rt.reports.formats import json_lines
from srccount_rt.track.room import RoomCounter
from tools.bench.bench import Bench, Lines, array_of, audio, per_second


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
    """Each stage runs alone, on what the one before it gave."""
    array, samples = array_of(microphones), audio(microphones)[: bench.size.usual_s * RATE_HZ]
    seconds = len(samples) // RATE_HZ
    spectra: list[np.ndarray] = []
    pipeline = Pipeline(array, mode=bench.mode)
    pipeline.attach(lambda result: spectra.append(result.frames.spectra.copy()))
    messages, localizer = pipeline.push(samples), Localizer(array)
    evidence = [localizer.step(frames)[0] for frames in spectra]

    def cost_s(new_step: Callable[[], Callable], inputs: Callable[[], Iterable]) -> float:
        return _least_s(bench, lambda: deque(map(new_step(), inputs()), maxlen=0))

    def steps() -> Iterable[Step]:
        return Intake(RATE_HZ, microphones).steps(samples)

    patches_s = cost_s(lambda: PatchExtractor(array, np.ones(microphones, bool)).extract, spectra.__iter__)
    costs_s = {
        "reading the file": _least_s(bench, _read, bench, seconds, microphones),
        "intake, STFT and health": cost_s(lambda: Frontend(array, microphones, RATE_HZ).step, steps),
        "patches and directions": patches_s,
        "network": cost_s(lambda: Localizer(array).step, spectra.__iter__) - patches_s,
        "sampler and classifier": cost_s(lambda: RoomCounter(array).follow, evidence.__iter__),
        "JSON": _least_s(bench, json_lines, messages, "file.wav"),
    }
    return {stage: cost_s / seconds for stage, cost_s in costs_s.items()}
