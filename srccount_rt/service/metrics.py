"""Prometheus metrics of a running service."""

import math
import time
from collections.abc import Iterable
from typing import Any, Self, get_args
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, Counter, Enum, Gauge, Histogram, make_wsgi_app, start_http_server

from srccount_rt.errors import SrccountError
from srccount_rt.messages import COUNTING_STATES, Estimate, Message, State
from srccount_rt.transport.addresses import HostCheck, listening_address

DELAY_BUCKETS_S = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5, 1, 5)
PROCESSING_BUCKETS_S = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5)


def _guarded(app: WSGIApplication, hosts: HostCheck) -> WSGIApplication:
    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if hosts.allows(environ.get("HTTP_HOST", "localhost")):  # a browser always names a host
            return app(environ, start_response)
        start_response("403 Forbidden", [("Content-Type", "text/plain")])
        return [b"On loopback, the metrics answer only to 127.0.0.1 and localhost. Have a proxy send that Host.\n"]

    return answer


class Metrics:
    """Serves /metrics at HOST:PORT from a thread of its own, from creation until closed."""

    def __init__(self, address: str, *, room: str = "room", insecure: bool = False) -> None:
        listening = listening_address(address, "--metrics", insecure)
        registry = CollectorRegistry()

        def add(kind: type, name: str, description: str, **options: object) -> Any:
            return kind(f"srccount_{name}", description, ["room"], registry=registry, **options).labels(room)

        self._count = add(Gauge, "count", "Talkers in the window; NaN when not known")
        self._speaking = add(Gauge, "speaking", "Talkers being heard now; NaN when not known")
        self._state = add(Enum, "state", "1 for the service's present state", states=list(get_args(State)))
        self._problems = add(Gauge, "problems", "Problems in the newest status")
        self._dropped = add(Counter, "dropped_frames", "Audio frames lost")
        self._delay = add(Histogram, "delay_seconds", "From capture to publishing", buckets=DELAY_BUCKETS_S)
        self._processing = add(Histogram, "processing_seconds", "Time to process audio", buckets=PROCESSING_BUCKETS_S)
        self._dropped_frames = 0
        self._set_counts(None)
        try:
            self._server, _ = start_http_server(listening.port, listening.host, CollectorRegistry())
        except OSError as error:
            raise SrccountError(f"Can't serve metrics on {address}: {error.strerror}. Give another address.") from None
        self._server.set_app(_guarded(make_wsgi_app(registry), HostCheck(listening)))
        self.port = self._server.server_port

    def observe(self, message: Message) -> None:
        """Take note of a message as it is published."""
        if isinstance(message, Estimate):
            self._set_counts(message)
            self._delay.observe(max(0.0, time.time() - message.time))
            return
        self._state.state(message.state)
        self._problems.set(len(message.problems))
        self._dropped.inc(max(0, message.dropped_frames - self._dropped_frames))
        self._dropped_frames = message.dropped_frames
        if message.state not in COUNTING_STATES:
            self._set_counts(None)

    def observe_processing(self, seconds: float) -> None:
        self._processing.observe(seconds)

    def _set_counts(self, estimate: Estimate | None) -> None:
        if estimate is None or estimate.count is None:
            self._count.set(math.nan)
            self._speaking.set(math.nan)
        else:
            self._count.set(estimate.count)
            self._speaking.set(sum(source.speaking for source in estimate.sources))

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
