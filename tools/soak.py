"""Long runs, to find what leaks or drifts. Each exits 1 if it finds something.

python -m tools.soak live --minutes 20
python -m tools.soak fast --hours 8
"""

import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import psutil
import soundfile
from msgspec.structs import replace

from srccount_rt.arrays.angles import turn_deg
from srccount_rt.arrays.files import load_array
from srccount_rt.capture.clock import SampleClock
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.messages import COUNTING_STATES, Estimate, Message, Status
from srccount_rt.pipeline import Pipeline
from srccount_rt.simulation.meeting import MEETING_S, meeting
from srccount_rt.simulation.scene import Scene, Talker, render
from srccount_rt.simulation.truth import TOLERANCE_DEG, is_right
from tools.rig.live import Running, SoundServer, end

SEATS_DEG = (60, 200)  # the talker changes seat at each replugging, so that an old answer can't pass
MOST_GROWTH_MB = 5
MOST_ACCURACY_DRIFT = 0.05
MOST_TIME_ERROR_S = 0.005
PARTS = 8
CRYSTAL_ERROR = 1e-4  # a poor sound card: 2.9 s in 8 hours
UNIX_START_S = 1.8e9


class Footprint(NamedTuple):
    memory_mb: float
    threads: int
    descriptors: int

    @classmethod
    def of(cls, process: psutil.Process) -> "Footprint":
        return cls(round(process.memory_info().rss / 2**20, 1), process.num_threads(), process.num_fds())


def conclude(checks: dict[str, bool]) -> None:
    for finding, is_good in checks.items():
        click.echo(f"{'ok    ' if is_good else 'FAILED'}  {finding}")
    sys.exit(not all(checks.values()))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--minutes", default=20.0, show_default=True)
@click.option("--unplug-every", "every_s", default=20.0, show_default=True, type=click.FloatRange(0, 240), metavar="S")
def live(minutes: float, every_s: float) -> None:
    """The service on a virtual device. By turns the source is removed and the sound server killed."""
    footprints, recoveries_s = [], []
    with tempfile.TemporaryDirectory() as folder, SoundServer() as server:
        for seat_deg in SEATS_DEG:
            samples = render(Scene(30, (Talker(seat_deg),), rt60_s=0.2), load_array())
            soundfile.write(Path(folder, f"{seat_deg}.wav"), np.tile(samples, (10, 1)), RATE_HZ)
        run = server.enter_context(Running("--device", "array.monitor", env=server.env))
        run.status("no_device")
        end_s = time.monotonic() + 60 * minutes
        for turn, seat_deg in enumerate(itertools.cycle(SEATS_DEG)):
            if time.monotonic() > end_s and turn >= 2:
                break
            recoveries_s.append(_plug_and_listen(server, run, Path(folder, f"{seat_deg}.wav"), seat_deg, every_s))
            footprints.append(Footprint.of(psutil.Process(run.process.pid)))
            lost = f"{run.status().dropped_frames} frames lost so far"
            click.echo(f"{turn + 1:4}  right after {recoveries_s[-1]:.1f} s  {lost}  {footprints[-1]}", err=True)
            if turn % 2:
                end(server.daemon)
                server.start()
            else:
                server.plug("other")  # for the server to move our stream to
                server.unplug("array")
            run.status("no_device")
        exit_status = run.stop()
    early, last = footprints[max(1, len(footprints) // 10)], footprints[-1]
    click.echo(f"{len(footprints)} unpluggings; right again after a median of {statistics.median(recoveries_s):.1f} s")
    conclude(
        {
            f"memory {early.memory_mb} MB, then {last.memory_mb}": last.memory_mb - early.memory_mb < MOST_GROWTH_MB,
            f"threads and descriptors {early[1:]}, then {last[1:]}": last[1] <= early[1] and last[2] <= early[2],
            f"exit status {exit_status}": exit_status == 0,
            **_check_messages(run.heard),
        }
    )


def _plug_and_listen(server: SoundServer, run: Running, file: Path, seat_deg: float, seconds: float) -> float:
    """Returns the time until the estimate was right."""
    server.plug("array")
    player, plugged_s = server.play("array", file), time.monotonic()
    run.estimate(
        lambda heard: heard.count == 1 and abs(turn_deg(seat_deg, heard.sources[0].azimuth_deg)) <= TOLERANCE_DEG
    )
    right_s = time.monotonic()
    run.estimate(lambda _: time.monotonic() > right_s + seconds)
    end(player)
    return right_s - plugged_s


def _check_messages(heard: list[Message]) -> dict[str, bool]:
    statuses = [message for message in heard if isinstance(message, Status)]
    estimates = [message for message in heard if isinstance(message, Estimate)]
    missed = sum(kind[-1].seq - kind[0].seq + 1 - len(kind) for kind in (statuses, estimates))
    false_counts, counting = 0, False
    for message in heard:
        if isinstance(message, Status):
            counting = message.state in COUNTING_STATES
        else:
            false_counts += message.count is not None and not counting
    return {
        f"{statuses[-1].dropped_frames} frames lost": not statuses[-1].dropped_frames,
        f"{missed} of {len(heard)} messages missed": not missed,
        f"{false_counts} counts during an outage": not false_counts,
    }


@main.command()
@click.option("--hours", default=8.0, show_default=True)
@click.option("--rate", "rate_hz", default=44_100, show_default=True, type=click.IntRange(8000, 192_000))
def fast(hours: float, rate_hz: int) -> None:
    """The demo's meeting round and round through one pipeline, as fast as it goes."""
    scene, pipeline = meeting(), Pipeline(rate_hz=rate_hz, start_time=UNIX_START_S)
    lap = render(scene, load_array(), rate_hz)
    laps = max(1, round(hours * 3600 / MEETING_S / PARTS))  # in each part
    shares, memories_mb, steps, time_error_s = [], [], itertools.count(1), 0.0
    for part in range(PARTS):
        verdicts = []
        for _ in range(laps):
            lap_start_s = pipeline.stream_time
            for estimate in pipeline.push(lap):
                if isinstance(estimate, Estimate):
                    time_error_s = max(time_error_s, abs(estimate.time - UNIX_START_S - next(steps) / 10))
                    verdicts.append(is_right(scene, replace(estimate, stream_time=estimate.stream_time - lap_start_s)))
        shares.append(statistics.fmean(verdicts))
        memories_mb.append(Footprint.of(psutil.Process()).memory_mb)
        click.echo(f"{part + 1}  {pipeline.stream_time / 3600:5.2f} h  {shares[-1]:.1%} right  {memories_mb[-1]} MB")
    clock_error_s = _clock_error_s(pipeline.stream_time)
    conclude(
        {
            f"right {shares[0]:.1%} at first, {min(shares):.1%} at worst": shares[0] - min(shares)
            < MOST_ACCURACY_DRIFT,
            f"memory {memories_mb[0]} MB, then {memories_mb[-1]}": memories_mb[-1] - memories_mb[0] < MOST_GROWTH_MB,
            f"`time` within {1000 * time_error_s:.3f} ms of the samples": time_error_s < MOST_TIME_ERROR_S,
            f"a drifting card followed within {1000 * clock_error_s:.1f} ms": clock_error_s < MOST_TIME_ERROR_S,
        }
    )


def _clock_error_s(seconds: float) -> float:
    """Live, `time` comes from the sample clock. Give that a slow crystal, and blocks up to 10 ms late."""
    clock, random, error_s = SampleClock(RATE_HZ), np.random.default_rng(0), 0.0
    for second in range(round(seconds)):
        for block, late_s in enumerate(random.uniform(0, 0.01, 100).tolist(), 100 * second + 1):
            captured_s = block / 100 * (1 + CRYSTAL_ERROR)
            clock.note(block * RATE_HZ // 100, captured_s + late_s)
        error_s = max(error_s, abs(clock.time_of((second + 1) * RATE_HZ) - captured_s))
    return error_s + clock.lost_frames / RATE_HZ


if __name__ == "__main__":
    main()
