"""Installations that the usual figures leave out, and the commands that set one up."""

import time
from dataclasses import replace

import numpy as np
import tomli_w

from srccount_rt.arrays.geometry import Array
from srccount_rt.commissioning.array_file import write_array
from srccount_rt.frontend.grid import RATE_HZ
from tools.bench.bench import Bench, Lines, per_second, ring_of
from tools.rig.live import SRCCOUNT

LAP_S = 28
CENTRE_M = (4.5, 3.5)


def _scene(array: Array, seats: int, far_end: bool) -> dict:
    """People around the array speak for 2 s each, and so does the loudspeaker."""
    angles = np.linspace(0, 2 * np.pi, seats + far_end, endpoint=False) + 0.2
    people = [
        {
            "at": (CENTRE_M + 1.8 * np.array([np.cos(angle), np.sin(angle)])).tolist(),
            "spans": [[start_s, start_s + 2] for start_s in range(2 * turn, LAP_S, 2 * len(angles))],
        }
        for turn, angle in enumerate(angles)
    ]
    height_m = 2.95 if array.mount == "ceiling" else 0.75
    scene = {"size_m": [9, 7, 3], "arrays": [{"array": "array.toml", "at": [*CENTRE_M, height_m]}]}
    return scene | {"duration_s": LAP_S, "people": people[:seats]} | ({"far_end": people[-1]} if far_end else {})


def _cost(bench: Bench, array: Array, rate_hz: int = RATE_HZ, seats: int = 4, far_end: bool = False) -> str:
    """Of `analyze` for each further second: several laps of the scene less one."""
    folder = bench.folder / str(time.monotonic_ns())
    folder.mkdir()
    write_array(folder / "array.toml", array, "For the benchmark.", overwrite=True)
    (folder / "scene.toml").write_text(tomli_w.dumps(_scene(array, seats, far_end)), encoding="utf-8")
    clip, laps = folder / "clip.wav", 2 + bench.size.usual_s // LAP_S
    bench.cost(*SRCCOUNT, "simulate", clip, "--scene", folder / "scene.toml", "--rate", rate_hz, once=True)
    options = ("--array", folder / "clip.array.toml", "--mode", bench.mode, "--format", "jsonl", "--jobs", 1)
    short, long = (bench.cost(*SRCCOUNT, "analyze", *[clip] * count, *options) for count in (1, laps))
    return f"{per_second(long.processor_s - short.processor_s, LAP_S * (laps - 1))}, {long.memory_mb:.0f} MB"


def rooms(bench: Bench) -> Lines:
    yield "4 microphones, 4 seats", _cost(bench, ring_of(4))
    yield "  with 14 seats", _cost(bench, ring_of(4), seats=14)
    yield "  with a playback reference", _cost(bench, ring_of(4), far_end=True)
    yield "8 microphones under a ceiling", _cost(bench, replace(ring_of(8, 0.1), mount="ceiling"))
    yield "16 microphones at 48 kHz", _cost(bench, ring_of(16, 0.1), 48_000)
    yield "8 microphones, 30 cm across", _cost(bench, ring_of(8, 0.15))
    yield "8 microphones, 1 m across", _cost(bench, ring_of(8, 0.5))
    yield "  at 96 kHz", _cost(bench, ring_of(8, 0.5), 96_000)


def setting_up(bench: Bench) -> Lines:
    for microphones, rate_hz in ((4, RATE_HZ), (16, 48_000)):
        array, takes = ("--array", bench.array_file(microphones)), []
        for azimuth_deg in (45, 165, 285):
            take = bench.folder / f"take-{microphones}-{azimuth_deg}.wav"
            bench.cost(*SRCCOUNT, "simulate", take, "--talker", azimuth_deg, "--rate", rate_hz, *array, once=True)
            takes += ["--at", azimuth_deg, take]
        label, out = (
            f"{microphones} microphones, {rate_hz // 1000} kHz",
            ("--out", bench.folder / "out.toml", "--force"),
        )
        yield f"check, 10 s, {label}", str(bench.cost(*SRCCOUNT, "check", "--file", take, *array))
        yield f"calibrate, 30 s, {label}", str(bench.cost(*SRCCOUNT, "calibrate", *takes, *array, *out))
