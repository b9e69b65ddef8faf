"""Brings the sources of a fused room onto one clock: that of their arrival, or for logs, their own."""

import heapq
import itertools
import queue
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import itemgetter

from msgspec.structs import replace

from srccount_rt._util.text import printable
from srccount_rt.client import TICK_S
from srccount_rt.config import Config
from srccount_rt.errors import InputError
from srccount_rt.messages import Message, Status
from srccount_rt.readers.fuse.room import FusedRoom, lacks_place
from srccount_rt.readers.sources import Feed
from srccount_rt.transport.logs import LONGEST_GAP_S, Log, open_log, with_clock

SERVE_S = 0.1

Batches = Generator[list[Message], None, None]
Timed = Iterator[tuple[float, Message]]


def fuse_logs(paths: Sequence[str], config: Config) -> Batches:
    """As fast as it can. Logs from `analyze` are aligned by `stream_time`, and others by `time`."""
    logs = [open_log(path) for path in paths]
    epoch = min(log.first.time for log in logs)
    for path, log in zip(paths, logs, strict=True):
        if isinstance(log.first, Status) and lacks_place(log.first):
            raise InputError(
                f"{printable(path)} doesn't say where its array is. Add `at` to the array file, and log again."
            )

    def on_clock(index: int, log: Log) -> Iterator[tuple[float, int, Message]]:
        if all(log.of_recording for log in logs):
            timed = _by_stream_time(log.messages)
        else:  # one log has its rooms in the order in which they came, whatever their clocks said
            timed = with_clock(log.messages) if len(logs) == 1 else _by_time(log.messages, epoch)
        return ((now, index, message) for now, message in timed)

    room = FusedRoom(config, list(map(printable, paths)), epoch)
    merged = heapq.merge(*itertools.starmap(on_clock, enumerate(logs)), key=itemgetter(0))
    return (
        room.update([(index, message) for _, index, message in together], now)
        for now, together in itertools.groupby(merged, key=itemgetter(0))
    )


def _by_stream_time(messages: Iterable[Message]) -> Timed:
    """The recordings of one log follow one another. A status has no `stream_time`, and goes with the next estimate."""
    run_id, began, now = None, 0.0, 0.0
    status: list[Message] = []
    for message in messages:
        if message.run_id != run_id:
            run_id, began = message.run_id, now
        if isinstance(message, Status):
            status = [message]
        else:
            now = max(now, round(began + message.stream_time, 3))
            yield from ((now, due) for due in (*status, message))
            status = []


def _by_time(messages: Iterable[Message], epoch: float) -> Timed:
    now = 0.0
    for message in messages:
        now = max(now, round(message.time - epoch, 3))
        yield now, message


def paced(batches: Iterable[list[Message]]) -> Batches:
    """Fused logs at their own pace, as if live, with an empty list at least every `SERVE_S`."""
    due, last_time = time.monotonic(), None
    for batch in filter(None, batches):
        due += min(batch[0].time - (last_time or batch[0].time), LONGEST_GAP_S)
        last_time = batch[0].time
        while (wait_s := due - time.monotonic()) > 0:
            yield []
            time.sleep(min(wait_s, SERVE_S))
        yield [replace(message, time=time.time()) for message in batch]


def fuse_live(feeds: Sequence[Feed], names: Sequence[str], config: Config) -> Batches:
    """For ever. Messages count from when they arrive, so the machines' clocks needn't agree."""
    arrivals: queue.SimpleQueue[list[tuple[int, Message]]] = queue.SimpleQueue()
    stop, began = threading.Event(), time.monotonic()
    room = FusedRoom(config, list(map(printable, names)), time.time())

    def read(index: int, feed: Feed) -> None:
        while not stop.is_set():
            if messages := feed.receive_all(TICK_S):
                arrivals.put([(index, message) for message in messages])

    with ThreadPoolExecutor(len(feeds)) as threads:
        try:
            readers = [threads.submit(read, *numbered) for numbered in enumerate(feeds)]
            while True:
                heard = []
                with suppress(queue.Empty):
                    heard = arrivals.get(timeout=SERVE_S)
                    while True:
                        heard += arrivals.get_nowait()
                for reader in readers:
                    if reader.done():
                        reader.result()  # raises what ended it
                now = time.monotonic() - began
                room.epoch = time.time() - now  # the system's clock may have been set
                yield room.update(heard, now)
        finally:
            stop.set()
