"""Measure many simulated rooms through one bridge, one Mosquitto and one page, with the broker killed midway.

python -m tools.fleet --rooms 200 --seconds 30
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import click
import msgspec
import psutil
from playwright.sync_api import Page

from srccount_rt.frontend.grid import STEP_S
from srccount_rt.messages import Estimate, Source, Status
from srccount_rt.transport.publisher import Publisher
from tools.rig.fleet import Mosquitto, child, chromium, wait_for_port

SRCCOUNT = [sys.executable, "-m", "srccount_rt"]
TURN_STEPS = 40
PATIENCE_MS = 120_000


class Arrivals:
    """Reads the server's /events: each estimate's `time`, and its delay in milliseconds."""

    class _Sent(msgspec.Struct):
        room: str
        time: float

    def __init__(self, url: str) -> None:
        self.found: list[tuple[float, float]] = []
        self._newest: dict[str, float] = {}
        self._stream = urlopen(f"{url}events?type=estimate")
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with self._stream, suppress(OSError, HTTPException):
            for line in self._stream:
                if line.startswith(b"data: "):
                    sent = msgspec.json.decode(line[6:], type=self._Sent)
                    self.found.append((sent.time, 1000 * (time.time() - sent.time)))
                    self._newest[sent.room] = sent.time

    def wait_for_rooms(self, count: int) -> float:
        """Seconds until so many have been heard afresh. The cards can't tell: they show a count for 3 s."""
        start = time.time()
        while sum(sent > start for sent in list(self._newest.values())) < count:
            if time.time() > start + PATIENCE_MS / 1000:
                raise TimeoutError("not every room came back")
            time.sleep(0.05)
        return time.time() - start

    def delays_ms(self, start: float, end: float) -> list[float]:
        """Of what was sent in this span, once later estimates have come."""
        while not (self.found and self.found[-1][0] > end + 1) and time.time() < end + PATIENCE_MS / 1000:
            time.sleep(0.2)
        return [delay for sent, delay in self.found if start <= sent < end]


class Rooms:
    """Publishes a meeting of three in each room, through a socket of its own, spread evenly over each step."""

    def __init__(self, publishers: list[Publisher]) -> None:
        self.endpoints = [publisher.endpoint for publisher in publishers]
        self.sent_at: list[float] = []
        self.stop = threading.Event()
        self._publishers = publishers

    def run(self) -> None:
        start, turn = time.monotonic(), 0
        while not self.stop.wait(start + turn * STEP_S / len(self._publishers) - time.monotonic()):
            self._publish(*divmod(turn, len(self._publishers)))
            turn += 1

    def _publish(self, step: int, index: int) -> None:
        room, now, publisher = f"Room {index + 1}", time.time(), self._publishers[index]
        floor = (step + 7 * index) // TURN_STEPS % 3
        sources = tuple(
            Source(
                id=seat,
                azimuth_deg=(120 * seat + 11 * index + step % 5 / 4) % 360,
                spread_deg=3.5,
                confidence=0.97,
                level_db=-31.5,
                speaking=seat == floor,
            )
            for seat in range(3)
        )
        if (step + index) % 10 == 0:
            publisher.publish(
                Status(room=room, run_id="a", seq=step, time=now, state="ok", problems=(), dropped_frames=0)
            )
            publisher.serve()
        publisher.publish(
            Estimate(
                room=room,
                run_id="a",
                seq=step,
                time=now,
                stream_time=step * STEP_S,
                window_s=5,
                count=3,
                sources=sources,
            )
        )
        self.sent_at.append(now)


@contextmanager
def simulated_rooms(count: int) -> Iterator[Rooms]:
    with ExitStack() as stack:
        rooms = Rooms([stack.enter_context(Publisher("tcp://127.0.0.1:*")) for _ in range(count)])
        thread = threading.Thread(target=rooms.run)
        thread.start()
        stack.callback(thread.join)
        stack.callback(rooms.stop.set)
        yield rooms


def processor_s(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def measure(
    title: str, seconds: float, rooms: Rooms, arrivals: Arrivals, parts: dict[str, list[psutil.Process]]
) -> None:
    before, start = {name: processor_s(processes) for name, processes in parts.items()}, time.time()
    time.sleep(seconds)
    end = time.time()
    shares = {name: (processor_s(processes) - before[name]) / (end - start) for name, processes in parts.items()}
    delays_ms = arrivals.delays_ms(start, end)
    sent = sum(start <= moment < end for moment in rooms.sent_at)
    percentiles = statistics.quantiles(delays_ms, n=100)
    print(f"{title}: {len(delays_ms)} of {sent} estimates reached the web server ({sent / (end - start):.0f} a second)")
    print(f"  delay: median {percentiles[49]:.0f} ms, 99th percentile {percentiles[98]:.0f} ms")
    print("  share of one core:", ", ".join(f"{name} {share:.0%}" for name, share in shares.items()))
    print("  memory:", ", ".join(f"{name} {parts[name][0].memory_info().rss / 1e6:.0f} MB" for name in ("mqtt", "web")))


def wait_for_cards(page: Page, look: str, count: int) -> float:
    start = time.monotonic()
    cards = f"() => document.querySelectorAll('.card[data-look={look}]').length === {count}"
    page.wait_for_function(cards, polling=200, timeout=PATIENCE_MS)
    return time.monotonic() - start


@click.command(help=__doc__)
@click.option("--rooms", "count", default=200, type=click.IntRange(2, 2000))
@click.option("--seconds", default=30.0, type=click.FloatRange(1), help="Half before the restart, and half after.")
@click.option("--broker-port", default=18830)
@click.option("--web-port", default=18080)
def main(count: int, seconds: float, broker_port: int, web_port: int) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # each simulated room holds nine
    with ExitStack() as stack:
        page = stack.enter_context(chromium()).new_page(viewport={"width": 1920, "height": 1080})
        broker = stack.enter_context(Mosquitto(Path(stack.enter_context(tempfile.TemporaryDirectory())), broker_port))
        rooms = stack.enter_context(simulated_rooms(count))
        calls = {"mqtt": ["mqtt", *rooms.endpoints], "web": ["web", "--listen", f"127.0.0.1:{web_port}"]}
        parts = {}
        for name, call in calls.items():
            process = child([*SRCCOUNT, *call, "--broker", broker.address], stderr=subprocess.DEVNULL)
            parts[name] = [psutil.Process(stack.enter_context(process).pid)]
        wait_for_port(web_port)
        page.goto(url := f"http://127.0.0.1:{web_port}/")
        arrivals = Arrivals(url)
        wait_for_cards(page, "talk", count)
        parts["Chromium"] = [process for process in psutil.Process().children(True) if "chrom" in process.name()]
        parts["Mosquitto"] = [psutil.Process(broker.process.pid)]
        measure("Before the restart", seconds / 2, rooms, arrivals, parts)
        broker.stop()
        print(f"Broker killed: all {count} rooms are not known after {wait_for_cards(page, 'unknown', count):.1f} s")
        broker.start()
        print(f"Broker back: all {count} rooms are heard again after {arrivals.wait_for_rooms(count):.1f} s")
        wait_for_cards(page, "talk", count)
        parts["Mosquitto"] = [psutil.Process(broker.process.pid)]
        measure("After the restart", seconds / 2, rooms, arrivals, parts)


if __name__ == "__main__":
    main()
