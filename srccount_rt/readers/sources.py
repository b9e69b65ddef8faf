"""What every reader reads: a SOURCE is a ZeroMQ endpoint or a log."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from msgspec.structs import replace

from srccount_rt._util.text import printable
from srccount_rt.client import TICK_S, KeyFile, subscribe
from srccount_rt.errors import InputError
from srccount_rt.events import STALE_S, Event, EventDetector
from srccount_rt.messages import DEFAULT_ENDPOINT, Message
from srccount_rt.transport.logs import read_logs, with_clock
from srccount_rt.transport.run_filter import RunFilter

log = logging.getLogger(__name__)

SPEEDS = (0.1, 1000.0)
MOST_AT_ONCE = 1000  # from logs


def is_log(source: str) -> bool:
    if "://" in source:
        return False
    if source != "-" and not os.path.lexists(source):
        raise InputError(
            f"{source!r} is not an endpoint, and there is no such log. "
            f"Write tcp://HOST:PORT, such as {DEFAULT_ENDPOINT}, or check the path."
        )
    return True


class Feed:
    """Messages from services and logs, or from the service on this machine. The keys are those of `subscribe`.

    Logs play at `speed` times their own pace, as if they were live: `time` is the present, and each run has a new
    `run_id`, so that nobody takes a second playing for a repeat.
    """

    def __init__(
        self,
        sources: Sequence[str] = (),
        *,
        key: KeyFile | None = None,
        server_key: Sequence[KeyFile] = (),
        speed: float = 1.0,
    ) -> None:
        if not SPEEDS[0] <= speed <= SPEEDS[1]:
            raise InputError(f"--speed {speed:g}: give from {SPEEDS[0]:g} to {SPEEDS[1]:g}.")
        logs = [source for source in sources if is_log(source)]
        endpoints = [source for source in sources if source not in logs]
        self._logged = with_clock(read_logs(logs))
        self._live = subscribe(*endpoints, key=key, server_key=server_key) if endpoints or not logs else None
        self._runs = RunFilter() if self._live and logs else None  # a log may have a live room's name
        self._sources, self._speed, self._playing = sources, speed, os.urandom(2).hex()
        self._started_at: float | None = None
        self._next: tuple[float, Message] | None = None
        self._played_out = not logs

    @property
    def only_logs(self) -> bool:
        return self._live is None

    @property
    def ended(self) -> bool:
        """Whether there are only logs, and all their messages have been returned."""
        return self.only_logs and self._played_out

    @property
    def unheard(self) -> list[str]:
        """The endpoints from which no message has come yet."""
        return self._live.unheard if self._live else []

    def receive_all(self, timeout_s: float) -> list[Message]:
        """Every message that is due, waiting this long for the first."""
        wait_s = max(0.0, min(timeout_s, self._until_next_s()))
        if self._live:
            messages = self._live.receive_all(wait_s)
        else:
            messages = []
            time.sleep(wait_s)
        while len(messages) < MOST_AT_ONCE and self._until_next_s() <= 0 and self._next:
            message, self._next = self._next[1], None
            messages.append(replace(message, time=time.time(), run_id=f"{message.run_id[:95]}-{self._playing}"))
        if self._runs:
            now = time.monotonic()
            return [kept for message in messages for kept in self._runs.admit(message, now)] + self._runs.settle(now)
        return messages

    def batches(
        self, detector: EventDetector, *, paced: bool = True, pump: Callable[[], float] = lambda: TICK_S
    ) -> Iterator[list[Message | Event]]:
        """Messages, each followed by its events, until the feed ends. While nothing comes, the lists are empty.

        Unless `paced`, a feed of logs alone goes as fast as it can, on their own clock, with each message as it is.
        `pump` does a reader's other work before each wait, and says how long that may be.
        """
        if self.only_logs and not paced:
            yield from (detector.replay([message]) for _, message in self._logged)
            self._played_out = True
        waiting_since = time.monotonic()
        while not self.ended:
            if not detector.rooms and time.monotonic() - waiting_since > STALE_S:
                waiting_since = float("inf")
                log.warning(
                    "Nothing yet from %s. Is `srccount run` running there? If it has keys, is yours allowed?",
                    printable(", ".join(self._sources or [DEFAULT_ENDPOINT])),
                )
            yield detector.update(self.receive_all(pump()))

    def _until_next_s(self) -> float:
        if not (self._next or self._played_out):
            self._next = next(self._logged, None)
            self._played_out = self._next is None
            if self.ended:
                return 0.0
        if self._next is None:
            return float("inf")
        self._started_at = self._started_at or time.monotonic()
        return self._started_at + self._next[0] / self._speed - time.monotonic()

    def close(self) -> None:
        if self._live:
            self._live.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
