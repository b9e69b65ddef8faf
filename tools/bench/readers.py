"""The readers: what each adds to a message's delay, its share of a core for one room, and its pace through a log."""

import cmath
import itertools
import math
import socket
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import msgspec
import psutil

from srccount_rt.client import subscribe
from srccount_rt.config import Config
from srccount_rt.messages import ArrayPlace, Estimate, Message, Source
from srccount_rt.readers.web.board import Board, News
from srccount_rt.stamping import Condition, Count, Stamper
from srccount_rt.transport.publisher import Publisher
from tools.bench.bench import Bench, Lines, per_second
from tools.rig.camera import StandIn
from tools.rig.fleet import child
from tools.rig.live import SRCCOUNT

ARRAYS = (3 + 2j, 5 + 2j)
SEATS = (2.8 + 3j, 4 + 1j, 5.2 + 3j, 4 + 3j)
TURN_STEPS = 10
WARM_UP_S = 2.0


def _meeting(at: complex, clock: Callable[[int], float]) -> Iterator[list[Message]]:
    """Each step's messages. Four people take turns of a second, and the bearing of whoever speaks wavers."""
    stamper, place = Stamper(Config()), ArrayPlace("array", at=(at.real, at.imag, 0.75))
    for step in itertools.count():
        floor = step // TURN_STEPS % len(SEATS)
        sources = tuple(
            Source(
                id=n + 1,
                azimuth_deg=(math.degrees(cmath.phase(seat - at)) + (n == floor) * math.sin(step)) % 360,
                spread_deg=2.0,
                confidence=1.0,
                level_db=-30.0,
                speaking=n == floor,
                position_m=(seat.real, seat.imag, 1.2) if at == 0 else None,
            )
            for n, seat in enumerate(SEATS)
        )
        status = [stamper.status(Condition("ok", array=place), clock(step))] if step % 10 == 0 else []
        yield [*status, stamper.estimate(Count((step + 1) / 10, 5.0, sources), clock(step))]


@contextmanager
def _services(*arrays: complex) -> Iterator[tuple[list[str], list[float]]]:
    """Their endpoints, and the times at which they have published."""
    sent_at: list[float] = []
    stop = threading.Event()
    with ExitStack() as stack:
        services = {
            stack.enter_context(Publisher("tcp://127.0.0.1:*")): _meeting(at, lambda _: time.time()) for at in arrays
        }

        def publish() -> None:
            while not stop.wait(0.1 - time.monotonic() % 0.1):
                sent_at.append(time.time())
                for publisher, meeting in services.items():
                    for message in next(meeting):
                        publisher.publish(message)
                    publisher.serve()

        thread = threading.Thread(target=publish)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        yield [publisher.endpoint for publisher in services], sent_at


def _measure(call: list[str], seconds: float, sent_at: list[float], arrival: Callable[[], float]) -> str:
    """`arrival` waits for the reader's next output, and gives its time."""
    with child([*SRCCOUNT, *call], stderr=subprocess.DEVNULL) as process:
        settled_at = arrival() + WARM_UP_S
        while (began := arrival()) < settled_at:
            pass
        reader, delays_s = psutil.Process(process.pid), []
        before_s = sum(thread.user_time + thread.system_time for thread in reader.threads())
        while (now := arrival()) < began + seconds:
            delays_s.append(now - max(at for at in sent_at if at <= now))
        used_s = sum(thread.user_time + thread.system_time for thread in reader.threads()) - before_s
    return f"{1000 * statistics.median(delays_s):.1f} ms at the median, {used_s / (now - began):.2%} of a core"


def readers(bench: Bench) -> Lines:
    seconds, config = bench.size.live_s, bench.folder / "camera.toml"
    with _services(0j) as (endpoints, sent_at), socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.settimeout(60)
        address = f"127.0.0.1:{udp.getsockname()[1]}"
        call = ["relay", *endpoints, "--udp", address, "--osc", address, "--tcp", "127.0.0.1:0"]
        yield "relay, as JSON and OSC", _measure(call, seconds, sent_at, lambda: bool(udp.recv(9999)) * time.time())

        with StandIn() as camera:
            config.write_text(f'[camera]\nvisca = "{camera.address}"\nat = [0, 2, 2]\nleast_shot_s = 0\n')
            aims = (done.at for done in iter(lambda: camera.news.get(timeout=60), None) if done.name == "aim")
            call = ["camera", *endpoints, "--config", str(config), "--hold=0.5"]
            yield "camera, with a cut each second", _measure(call, seconds, sent_at, aims.__next__)

    fused = f"ipc://{bench.folder}/fused"
    with _services(*ARRAYS) as (endpoints, sent_at), subscribe(fused) as messages:
        estimates = (time.time() for message in messages if isinstance(message, Estimate))
        yield "fuse, two arrays", _measure(["fuse", *endpoints, "--bind", fused], seconds, sent_at, estimates.__next__)

    logs, long_s = [bench.folder / f"array{n}.jsonl" for n in range(3)], bench.size.long_s
    for log, at in zip(logs, (0j, *ARRAYS), strict=True):
        steps = itertools.islice(_meeting(at, lambda step: step / 10), 10 * long_s)
        log.write_bytes(msgspec.json.Encoder().encode_lines(itertools.chain.from_iterable(steps)))
    for name, *arguments in (
        ("watch --events", logs[0]),
        ("camera --print", logs[0], "--config", config),
        ("report", logs[0]),
        ("fuse", *logs[1:]),
    ):
        cost = bench.cost(*SRCCOUNT, *str(name).split(), *arguments, once=True)
        yield f"{name}, a log of {long_s} s", f"{per_second(cost.processor_s, long_s)}, {cost.memory_mb:.0f} MB"


def page(bench: Bench) -> Lines:
    """The server's side of a page that stays open through a day of talk. The page draws each snapshot afresh."""
    board, steps = Board(0.0), _meeting(0j, lambda step: step / 10)
    for hour in range(24):
        began_s = time.process_time()
        for step in range(10 * bench.size.long_s * hour, 10 * bench.size.long_s * (hour + 1)):
            board.update(News(next(steps)), step / 10)
        if hour in (0, 11, 23):
            read_s = time.process_time()
            size = len(msgspec.json.encode(board.snapshot(step / 10, (), "")))
            snapshot = f"a snapshot of {size} bytes in {1000 * (time.process_time() - read_s):.1f} ms"
            yield f"after {step / 36_000:.1f} h", f"{per_second(read_s - began_s, bench.size.long_s)}, {snapshot}"
