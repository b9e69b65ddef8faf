"""Turns what the worker knows into one run's numbered messages."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from srccount_rt.messages import COUNTING_STATES, Message, Problem, State
from srccount_rt.stamping import Condition, Count, Stamper

STATUS_S = 0.95  # it is looked at ten times a second, which rounds this up to one

logger = logging.getLogger(__name__)


class Update(NamedTuple):
    """Even an empty one shows that the worker is alive."""

    condition: Condition | None = None
    counted: Count | None = None
    captured_at: float = 0.0  # Unix time of the count's newest audio
    processing_s: float = 0.0


class Reporter:
    """Hands each message to every outlet: a status at each change and once a second, and no count after a fault."""

    def __init__(self, stamper: Stamper, outlets: Sequence[Callable[[Message], None]], condition: Condition) -> None:
        self.condition = condition
        self._stamper, self._outlets = stamper, outlets
        self._status_at_s = -math.inf
        self._count: Count | None = None

    def report(self, update: Update) -> None:
        before, self.condition = self.condition, update.condition or self.condition
        if self.condition.array is None:  # without audio, the last that is known still stands
            self.condition = self.condition._replace(array=before.array, device=before.device)
        if self.condition.sending_audio != before.sending_audio:  # it holds for the whole run
            self.condition = self.condition._replace(sending_audio=before.sending_audio)
        if changed := (before.state, before.problems) != (self.condition.state, self.condition.problems):
            logger.info("%s", _describe(self.condition))
        changed |= before.dropped_frames != self.condition.dropped_frames
        captured_at = update.captured_at or time.time()  # without audio, it is the moment that a message describes
        if changed or time.monotonic() >= self._status_at_s + STATUS_S:
            self._status_at_s = time.monotonic()
            self._send(self._stamper.status(self.condition, captured_at))
        if update.counted:
            self._send_count(update.counted, captured_at)
        elif self._count and self._count.sources is not None and self._count_is_void():
            self._send_count(Count(self._count.stream_time), captured_at)

    def declare(self, state: State, *problems: Problem) -> None:
        self.report(Update(self.condition._replace(state=state, problems=problems, channel_levels_db=None)))

    def _count_is_void(self) -> bool:
        return self.condition.state not in (*COUNTING_STATES, "stopped")  # `stopped` stays the last word

    def _send_count(self, count: Count, captured_at: float) -> None:
        self._count = count
        self._send(self._stamper.estimate(count, captured_at))

    def _send(self, message: Message) -> None:
        for outlet in self._outlets:
            outlet(message)


def _describe(condition: Condition) -> str:
    details = "; ".join(problem.detail for problem in condition.problems)
    return f"{condition.state}: {details}" if details else condition.state
