"""The command line: its start, its cost for each second of audio, large inputs, and a peer beside it."""

import os
import subprocess
import time
from collections.abc import Sequence

from srccount_rt.frontend.grid import RATE_HZ
from tools.bench.api import cold_run_s
from tools.bench.bench import Bench, Cost, Lines, per_second
from tools.rig.live import SRCCOUNT, Running

PAPER_S = 30  # the paper's method is slow enough to measure on less audio


def _analyze(bench: Bench, seconds: int, *options: object, once: bool = False) -> Cost:
    return bench.cost(*SRCCOUNT, "analyze", bench.file(seconds), "--mode", bench.mode, *options, once=once)


def _further_cost(
    bench: Bench, program: Sequence[str], mode: str, microphones: int, rate_hz: int, seconds: int
) -> float:
    """Processor seconds for each further second of audio: a long file less a short one, which leaves out the start."""
    options = ("--array", bench.array_file(microphones), "--mode", mode, "--format", "jsonl")
    short, long = (
        bench.cost(*program, "analyze", bench.file(length_s, microphones, rate_hz), *options, once=length_s > 60)
        for length_s in (5, 5 + seconds)
    )
    return (long.processor_s - short.processor_s) / seconds


def _our_cost(bench: Bench, microphones: int, rate_hz: int = RATE_HZ) -> float:
    seconds = PAPER_S if bench.mode == "paper" else 4 * bench.size.usual_s
    return _further_cost(bench, SRCCOUNT, bench.mode, microphones, rate_hz, seconds)


def first_start(bench: Bench) -> Lines:
    nothing_compiled = os.environ | {"NUMBA_CACHE_DIR": str(bench.folder / "cache")}
    began_s = time.perf_counter()
    with Running("--file", bench.file(30), "--mode", bench.mode, env=nothing_compiled) as run:
        run.estimate()
        yield "run, compiling, until its first estimate", f"{time.perf_counter() - began_s:.1f} s"


def start(bench: Bench) -> Lines:
    yield "--help", str(bench.cost(*SRCCOUNT, "--help"))
    yield "analyze, a 1 s file", str(_analyze(bench, 1))
    began_s = time.perf_counter()
    with Running("--file", bench.file(30), "--mode", bench.mode) as run:
        run.estimate()
        yield "run, until its first estimate", f"{time.perf_counter() - began_s:.2f} s"
        waits_s = [_first_line_s([*SRCCOUNT, "watch", "--json", run.endpoint]) for _ in range(bench.size.runs)]
    yield "watch --json, until its first line", f"{min(waits_s):.2f} s"


def _first_line_s(call: list[str]) -> float:
    began_s = time.perf_counter()
    with subprocess.Popen(call, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        process.kill()
        return time.perf_counter() - began_s


def analyze(bench: Bench) -> Lines:
    costs = {}
    for microphones in (3, 4, 8, 16):
        costs[microphones] = _our_cost(bench, microphones)
        yield f"{microphones} microphones", per_second(costs[microphones], 1)
    yield "16 microphones against 4", f"{costs[16] / costs[4]:.2f} times"
    faster = _our_cost(bench, 4, 48_000)
    yield "4 microphones at 48 kHz", f"{per_second(faster, 1)}, {faster / costs[4]:.2f} times 16 kHz"
    paper = _further_cost(bench, SRCCOUNT, "paper", 3, RATE_HZ, PAPER_S)
    yield "3 microphones, --mode paper", per_second(paper, 1)


def formats(bench: Bench) -> Lines:
    seconds = bench.size.usual_s
    for name in ("table", "jsonl", "csv", "rttm"):
        yield f"{seconds} s as {name}", str(_analyze(bench, seconds, "--format", name, once=True))
    yield f"{seconds} s with --plot", str(_analyze(bench, seconds, "--plot", bench.folder / "plot.png", once=True))
    split = ("--split", bench.folder / "voices")
    yield f"{seconds} s with --split", str(_analyze(bench, seconds, *split, once=True))
    scene = bench.folder / "scene.wav"
    yield f"simulate {seconds} s", str(bench.cost(*SRCCOUNT, "simulate", scene, "--duration", seconds, once=True))


def large(bench: Bench) -> Lines:
    size = bench.size
    for seconds in (size.long_s // 10, size.long_s):
        yield f"a file of {seconds} s", str(_analyze(bench, seconds, "--format", "jsonl", once=True))
    clips = [bench.folder / f"clip{number}.wav" for number in range(size.files)]
    for clip in clips:
        clip.hardlink_to(bench.file(3))
    cost = bench.cost(*SRCCOUNT, "analyze", *clips, "--mode", bench.mode, "--format", "jsonl", once=True)
    yield f"{size.files} files of 3 s", f"{cost}, {cost.processor_s / cost.wall_s:.1f} cores"


def peer(bench: Bench) -> Lines:
    """The paper's method is compared on its own array alone, and its cold run too."""
    for microphones in (3,) if bench.mode == "paper" else (3, 4, 8):
        seconds = PAPER_S if bench.mode == "paper" else bench.size.usual_s
        theirs = _further_cost(bench, bench.peer, bench.mode, microphones, RATE_HZ, seconds)
        ours = _our_cost(bench, microphones)
        yield (
            f"{microphones} microphones",
            f"{per_second(ours, 1)} against {per_second(theirs, 1)}: {ours / theirs:.2f}",
        )
    if bench.mode == "paper":
        yield "a cold run against 5 s of the peer's", f"{cold_run_s(bench) / (5 * theirs):.3f}"
