"""ODAS (Grondin et al., github.com/introlab/odas) on the same clips, through the user's own `odaslive`.

ODAS needs tuning, and gives tracks but no count. So that neither is held against it, it is tuned afresh for each
suite, on that suite's own clips and truth.
"""

import json
import math
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import libconf
import numpy as np
import soxr

from srccount_rt.arrays.angles import turn_deg, wrap_deg
from srccount_rt.arrays.geometry import SPEED_OF_SOUND_M_S, THIN, Array
from srccount_rt.capture.recording import Recording
from srccount_rt.errors import SrccountError
from srccount_rt.frontend.grid import RATE_HZ, STEP_S, WINDOW_S, WINDOW_STEPS
from srccount_rt.messages import Estimate, Source
from srccount_rt.simulation.clips import Clip
from srccount_rt.simulation.scoring import Score, pooled, score

HOP = 128
HOP_S = HOP / RATE_HZ
SMALL_M = 0.04  # across a smaller array sound takes under two samples, so ODAS must interpolate more finely
HANGOVER_STEPS = 3  # a track that was active in one of the last of these is speaking
RECENT_HOPS = 60  # a track's direction is its mean over this many active hops
THRESHOLDS = (0.25, 0.3, 0.4, 0.5)  # the power of an active source; ODAS's own files have 0.3 and 0.4
LEAST_ACTIVE_S = (0.05, 0.15, 0.4)
TUNING_SHARE = 0.25  # of the clips are run at every threshold


class Setting(NamedTuple):
    threshold: float
    least_active_s: float  # of the window, for a talker to be counted


class _Talker(NamedTuple):
    source: Source
    active_s: float


def score_suite(clips: Sequence[Clip], program: Path, each: Callable[..., Iterable] = map) -> tuple[Score, Setting]:
    """With the threshold that does best on the first of the clips, and the counting rule that does best on all."""

    def run(some: Sequence[Clip], threshold: float) -> list[list[Score]]:
        return list(each(partial(score_clip, program=program, threshold=threshold), some))

    def best(scores: list[list[Score]]) -> tuple[Score, float]:
        rules = zip(map(pooled, zip(*scores, strict=True)), LEAST_ACTIVE_S, strict=True)
        return max(rules, key=lambda rule: rule[0].right or 0)

    tuning = math.ceil(TUNING_SHARE * len(clips))
    trials = {threshold: run(clips[:tuning], threshold) for threshold in THRESHOLDS}
    threshold = max(trials, key=lambda threshold: best(trials[threshold])[0].right or 0)
    result, least_active_s = best(trials[threshold] + run(clips[tuning:], threshold))
    return result, Setting(threshold, least_active_s)


def score_clip(clip: Clip, program: Path, threshold: float) -> list[Score]:
    """A score for each of LEAST_ACTIVE_S."""
    with Recording(clip.audio) as recording:
        channels = list(clip.array.microphone_channels(recording.channels))
        audio = np.concatenate([block[:, channels] for block in recording.blocks(RATE_HZ)]) * clip.array.gains
    audio = soxr.resample(audio, recording.rate_hz, RATE_HZ)
    hops = _run(program, audio, _configuration(clip, threshold))
    steps = list(enumerate(find_talkers(clip, hops, len(audio) // round(RATE_HZ * STEP_S)), 1))
    return [
        score(clip.truth, [_estimate(*step, least_active_s) for step in steps], overhead=clip.overhead)
        for least_active_s in LEAST_ACTIVE_S
    ]


def find_talkers(clip: Clip, hops: np.ndarray, steps: int) -> list[list[_Talker]]:
    """At each step, the tracks that were active in the window. `hops` has a row (time, id, x, y, z) for each activity.

    Tracks within a third more than the tolerance are one talker. A track that comes back where one was before gets
    its id. Since ODAS takes no playback reference, tracks at the loudspeaker are dropped, as an installer would.
    """
    tolerance_deg, far_end = clip.truth.tolerance_deg, clip.truth.far_end
    near = math.cos(math.radians(4 / 3 * tolerance_deg))
    seats: list[np.ndarray] = []
    seat_of: dict[int, int] = {}
    ends = np.searchsorted(hops[:, 0], STEP_S * np.arange(steps + 1), "right")
    result = []
    for step in range(1, steps + 1):
        window = hops[ends[max(0, step - WINDOW_STEPS)] : ends[step]]
        tracks = sorted((window[window[:, 1] == number] for number in np.unique(window[:, 1])), key=len, reverse=True)
        groups: list[tuple[np.ndarray, list[np.ndarray]]] = []
        for track in tracks:
            direction = _direction(clip, track[-RECENT_HOPS:, 2:].mean(axis=0))
            twin = next((members for other, members in groups if other @ direction > near), None)
            if twin is None:
                groups.append((direction, [track]))
            else:
                twin.append(track)
        talkers = []
        for direction, members in groups:
            azimuth_deg = wrap_deg(math.degrees(math.atan2(direction[1], direction[0])) + clip.array.rotation_deg)
            if (
                far_end
                and far_end.azimuth_deg is not None
                and abs(turn_deg(far_end.azimuth_deg, azimuth_deg)) < tolerance_deg
            ):
                continue
            if (number := int(members[0][0, 1])) not in seat_of:
                seat_of[number] = next((n for n, seat in enumerate(seats) if seat @ direction > near), len(seats))
                seats[seat_of[number] : seat_of[number] + 1] = [direction]
            source = Source(
                id=seat_of[number],
                azimuth_deg=azimuth_deg,
                elevation_deg=math.degrees(math.asin(direction[2])),
                speaking=max(track[-1, 0] for track in members) > (step - HANGOVER_STEPS) * STEP_S,
                spread_deg=0,
                confidence=1,
                level_db=0,
            )
            talkers.append(_Talker(source, sum(map(len, members)) * HOP_S))
        result.append(talkers)
    return result


def _direction(clip: Clip, mean: np.ndarray) -> np.ndarray:
    """A unit vector. It is level unless the array is overhead, since only the azimuth is judged then."""
    if clip.overhead:
        mean = np.array([mean[0], mean[1], -abs(mean[2])])
    elif (axis := _line_axis(clip.array)) is not None:  # a line knows only the angle to its axis
        cosine = mean @ axis / (np.linalg.norm(mean) or 1)
        mean = cosine * axis + math.sqrt(max(0, 1 - cosine**2)) * np.array([-axis[1], axis[0], 0])
    else:
        mean = mean * [1, 1, 0]
    return mean / (np.linalg.norm(mean) or 1)


def _line_axis(array: Array) -> np.ndarray | None:
    _, extents_m, axes = np.linalg.svd(array.mounted_m * [1, 1, 0], full_matrices=False)
    return None if extents_m[1] > THIN * extents_m[0] else axes[0] * (np.sign(axes[0, 0]) or np.sign(axes[0, 1]))


def _estimate(step: int, talkers: list[_Talker], least_active_s: float) -> Estimate:
    sources = tuple(talker.source for talker in talkers if talker.active_s >= least_active_s)
    time_s = round(step * STEP_S, 3)
    return Estimate(
        room="odas",
        run_id="",
        seq=step,
        time=0,
        stream_time=time_s,
        window_s=WINDOW_S,
        count=len(sources),
        sources=sources,
    )


def _run(program: Path, audio: np.ndarray, configuration: dict[str, Any]) -> np.ndarray:
    with tempfile.TemporaryDirectory(prefix="srccount-odas-") as name:
        folder = Path(name)
        (audio * (2**30 / (np.abs(audio).max() or 1))).astype("<i4").tofile(folder / "audio.raw")
        (folder / "odas.cfg").write_text(libconf.dumps(configuration))
        done = subprocess.run([program, "-s", "-c", "odas.cfg"], cwd=folder, capture_output=True, text=True)
        if done.returncode or not (folder / "tracks.json").exists():
            said = (done.stdout + done.stderr).strip()[-300:]
            raise SrccountError(f"{program} gave no tracks (exit status {done.returncode}). Is it odaslive?\n{said}")
        text = (folder / "tracks.json").read_text()
    hops = json.loads("[" + text.replace("}\n{", "},{").replace("-nan", "0").replace("nan", "0") + "]")
    active = [
        (hop["timeStamp"], track) for hop in hops for track in hop["src"] if track["id"] and track["activity"] > 0.5
    ]
    return np.reshape([(hop * HOP_S, *(track[key] for key in ("id", "x", "y", "z"))) for hop, track in active], (-1, 5))


def _configuration(clip: Clip, threshold: float) -> dict[str, Any]:
    """The values that ODAS gives for USB arrays, with this array's geometry, and files in place of devices."""
    array = clip.array
    front = {"direction": tuple(array.facing.tolist()), "angle": (80.0, 100.0)}
    microphones = tuple(
        {"mu": tuple(place), "sigma2": (0.0,) * 9} | front for place in array.mounted_m.round(4).tolist()
    )
    nowhere = {"format": "undefined", "interface": {"type": "blackhole"}}
    pcm = {"fS": RATE_HZ, "hopSize": HOP, "nBits": 32}
    return {
        "version": "2.1",
        "raw": pcm | {"nChannels": array.microphones, "interface": {"type": "file", "path": "audio.raw"}},
        "mapping": {"map": tuple(range(1, array.microphones + 1))},
        "general": {
            "epsilon": 1e-20,
            "size": {"hopSize": HOP, "frameSize": 2 * HOP},
            "samplerate": {"mu": RATE_HZ, "sigma2": 0.01},
            "speedofsound": {"mu": SPEED_OF_SOUND_M_S, "sigma2": 25.0},
            "mics": microphones,
            "spatialfilters": (front,),
            "nThetas": 181,
            "gainMin": 0.25,
        },
        "sne": {"b": 3, "alphaS": 0.1, "L": 150, "delta": 3.0, "alphaD": 0.1},
        "ssl": {
            "nPots": 4,
            "nMatches": 10,
            "probMin": 0.5,
            "nRefinedLevels": 1,
            "interpRate": 16 if np.ptp(array.positions_m, axis=0).max() < SMALL_M else 4,
            "scans": ({"level": 2, "delta": -1}, {"level": 4, "delta": -1}),
            "potential": nowhere,
        },
        "sst": _tracker(threshold, tracks=4 if len(clip.truth.talkers) <= 4 else 6),
        # These two stages don't run, but their keys must be there.
        "sss": _values("gain_sep gain_pf")
        | {"mode_sep": "dds", "mode_pf": "ss", "dds": {}, "dmvdr": {}, "dgss": _values("mu lambda")}
        | {
            "ms": _values(
                "alphaPmin eta alphaZ thetaWin alphaWin maxAbsenceProb Gmin", "winSizeLocal winSizeGlobal winSizeFrame"
            )
        }
        | {
            "ss": _values("Gmin Gmid Gslope"),
            "separated": pcm | nowhere,
            "postfiltered": pcm | nowhere | {"gain": 1.0},
        },
        "classify": _values("alpha gamma phiMin r0", "winSize tauMin deltaTauMax")
        | {"frameSize": 1024, "tauMax": 200, "category": nowhere},
    }


def _tracker(threshold: float, tracks: int) -> dict[str, Any]:
    return {
        "mode": "kalman",
        "add": "dynamic",
        "active": ({"weight": 1.0, "mu": threshold, "sigma2": 0.0025},),
        "inactive": ({"weight": 1.0, "mu": round(threshold - 0.15, 3), "sigma2": 0.0025},),
        "sigmaR2_prob": 0.0025,
        "sigmaR2_active": 0.0225,
        "sigmaR2_target": 0.0025,
        "Pfalse": 0.1,
        "Pnew": 0.1,
        "Ptrack": 0.8,
        "theta_new": 0.9,
        "N_prob": 5,
        "theta_prob": 0.8,
        "N_inactive": (250,) * tracks,
        "theta_inactive": 0.9,
        "kalman": {"sigmaQ": 0.001},
        "particle": _values(
            "Nmin " + " ".join(f"{a}_{b}" for a in ("st", "ve", "ac") for b in ("alpha", "beta", "ratio")), "nParticles"
        ),
        "target": (),
        "tracked": {"format": "json", "interface": {"type": "file", "path": "tracks.json"}},
    }


def _values(floats: str, integers: str = "") -> dict[str, Any]:
    """Harmless values for keys that ODAS reads and never uses."""
    return dict.fromkeys(floats.split(), 0.5) | dict.fromkeys(integers.split(), 3)
