"""Messages, a stand-in for a service, and readers to run against it."""

import itertools
import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager

import msgpack
import msgspec
import zmq
from msgspec.structs import replace

from srccount_rt.messages import Estimate, Source, Status, encode
from srccount_rt.transport.publisher import Publisher
from tests.helpers import SRCCOUNT, free_port, wait_until
from tools.rig.fleet import child, wait_for_port

ANY_PORT = "tcp://127.0.0.1:*"


def talker(id=1, azimuth_deg=60.0, speaking=True, zone=None):
    return Source(
        id=id, azimuth_deg=azimuth_deg, spread_deg=3.0, confidence=0.9, level_db=-30.0, speaking=speaking, zone=zone
    )


def estimate(seq=0, sources=(), room="room", run_id="a"):
    """`sources` is None when the count isn't known."""
    count = None if sources is None else len(sources)
    common = {"room": room, "run_id": run_id, "seq": seq, "time": time.time()}
    return Estimate(**common, stream_time=seq / 10, window_s=5.0, count=count, sources=tuple(sources or ()))


def status(seq=0, state="ok", room="room", run_id="a", problems=(), dropped_frames=0, zones=()):
    common = {"room": room, "run_id": run_id, "seq": seq, "time": time.time()}
    return Status(**common, state=state, problems=problems, dropped_frames=dropped_frames, zones=zones)


def logged(steps, step_s=0.1, start=1.8e9, room="room", run_id="a", **status_fields):
    """As `analyze` logs them: one status, and an estimate for each list of sources."""
    first = replace(status(room=room, run_id=run_id), time=start, **status_fields)
    times = [round(step_s * (seq + 1), 6) for seq in range(len(steps))]
    return [first] + [
        replace(estimate(seq, sources, room, run_id), time=start + at, stream_time=at)
        for seq, (sources, at) in enumerate(zip(steps, times, strict=True))
    ]


def write_log(path, items):
    path.write_bytes(msgspec.json.Encoder().encode_lines(items))
    return path


def malformed():
    """Frames that no reader may pass on or choke on."""
    topic, payload = encode(estimate(sources=[talker()], room="bad"))
    good = msgpack.unpackb(payload)
    changes = [{"count": 2}, {"v": 2}, {"seq": "1"}, {"time": float("nan")}, {"type": "other"}, {"run_id": None}]
    changes.append({"sources": [good["sources"][0] | {"azimuth_deg": float("inf")}]})
    changes.append({"padding": "x" * 1_000_000})
    return [
        *([topic, msgpack.packb(good | change)] for change in changes),
        *([f"{room}/estimate".encode(), msgpack.packb(good | {"room": room})] for room in ("a/b", "#", "", "\x1b[2J")),
        [topic],
        [topic, payload, b""],
        [b"other/estimate", payload],
        [topic, b""],
        [topic, payload[:-3]],
        [topic, b"\x81\xa1x" + b"\x91" * 100_000],  # nested without end
        [topic, b"\x82\xa4type\xa8estimate\xa7sources\xdd\xff\xff\xff\xff"],  # claims four thousand million talkers
    ]


class LiveRoom:
    """Keeps publishing whatever its attributes say, through the real publisher. `silent` is a crash."""

    def __init__(self, room="room", sources=(), endpoint=ANY_PORT, run_id="a", zones=(), array=None, **security):
        self.room, self.sources, self.run_id, self.zones = room, sources, run_id, zones
        self.state, self.problems, self.silent, self.array = "ok", (), False, array
        self._publisher = Publisher(endpoint, **security)
        self.endpoint = self._publisher.endpoint
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def _run(self):
        for seq in itertools.count():
            if self._stop.wait(0.05):
                return
            if self.silent:
                continue
            state = self.state
            present = status(seq, state, self.room, self.run_id, self.problems, zones=self.zones)
            self._publisher.publish(replace(present, array=self.array))
            if state in ("ok", "degraded"):
                self._publisher.publish(estimate(seq, self.sources, self.room, self.run_id))
            self._publisher.serve()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._publisher.close()


@contextmanager
def raw_publisher():
    """A socket to send anything from. Its `recv()` returns when someone has subscribed."""
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.linger, socket.rcvtimeo, socket.xpub_verbose = 0, 60_000, True
        socket.bind(ANY_PORT)
        yield socket, socket.last_endpoint.decode()


class Reader:
    """A running command, with what it has printed so far."""

    def __init__(self, process):
        self.process, self.lines, self.log = process, [], []
        self.threads = [
            threading.Thread(target=lines.extend, args=[stream], daemon=True)
            for lines, stream in ((self.lines, process.stdout), (self.log, process.stderr))
        ]
        for thread in self.threads:
            thread.start()

    def wait_for(self, **fields):
        return wait_for_map(lambda: map(json.loads, self.lines), **fields)

    def end(self):
        self.process.terminate()
        return self.finish()

    def finish(self):
        exit_status = self.process.wait(60)
        for thread in self.threads:
            thread.join()
        return exit_status


def wait_for_map(maps, **fields):
    return wait_until(lambda: next((found for found in list(maps()) if fields.items() <= found.items()), None))


@contextmanager
def running(*arguments, command=SRCCOUNT, env=None):
    call = [*command, *map(str, arguments)]
    with child(
        call, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=os.environ | (env or {})
    ) as process:
        reader = Reader(process)
        try:
            yield reader
        finally:
            reader.end()
    assert "Traceback" not in "".join(reader.log), reader.log


@contextmanager
def web(*arguments, port=None):
    port = port or free_port()
    with running("web", *arguments, "--listen", f"127.0.0.1:{port}") as server:
        wait_for_port(port)
        server.port, server.url = port, f"http://127.0.0.1:{port}/"
        yield server


def as_map(message):
    return json.loads(msgspec.json.encode(message))
