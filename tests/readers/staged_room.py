"""A stand-in for a service whose every field a test can set, and that can have a past."""

import itertools
import threading
import time

from msgspec.structs import replace

from srccount_rt.messages import COUNTING_STATES
from srccount_rt.transport.publisher import Publisher
from tests.network import ANY_PORT, estimate, status, talker


def seated(id, azimuth_deg, position_m, speaking=True, zone=None):
    placed = {"position_m": position_m, "position_spread_m": 0.3, "elevation_deg": -35.0}
    return replace(talker(id, azimuth_deg, speaking, zone), **placed)


class StagedRoom:
    """Publishes `sources` and a status with `fields`, ten times a second. While `silent`, it has crashed."""

    def __init__(self, room="room", sources=(), far_end=None, silent=False, **fields):
        self.room, self.sources, self.far_end, self.silent, self.fields = room, sources, far_end, silent, fields
        self._publisher = Publisher(ANY_PORT)
        self.endpoint = self._publisher.endpoint
        self._seq, self._run_id, self._began = itertools.count(), "a", time.time() - 3600
        self._lock, self._stop = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._run)

    def _run(self):
        while not self._stop.wait(0.1):
            with self._lock:
                if not self.silent:
                    self._send(self.sources, time.time())
                self._publisher.serve()

    def _send(self, sources, at):
        seq, common = next(self._seq), {"room": self.room, "run_id": self._run_id, "time": at}
        self._publisher.publish(sent := replace(status(seq), **common, **self.fields))
        if sent.state in COUNTING_STATES:
            fields = {"stream_time": at - self._began, "far_end": self.far_end}
            self._publisher.publish(replace(estimate(seq, sources), **common, **fields))

    def play(self, steps, ago_s=0.0):
        """A second for each list of sources, ending `ago_s` before now, all sent at once. Someone must be listening."""
        with self._lock:
            start = time.time() - ago_s - len(steps)
            for second, sources in enumerate([[], *steps]):
                self._send(sources, start + second)

    def restart(self, sources):
        with self._lock:
            self.stop()
            del self.fields["state"]
            self._run_id, self.sources, self.silent = self._run_id + "a", sources, False

    def stop(self, *problems):
        with self._lock:
            self.fields |= {"state": "stopped", "problems": problems}
            self._send((), time.time())
            self.silent = True

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._publisher.close()
