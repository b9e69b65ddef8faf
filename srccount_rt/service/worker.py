"""Runs the pipeline on live audio, and keeps it abreast of the clock."""

import logging
import math
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from srccount_rt._util.jit import announce_compiling
from srccount_rt.arrays.geometry import Array
from srccount_rt.capture.live_buffer import Chunk, LiveBuffer
from srccount_rt.config import Config
from srccount_rt.frontend.chain import Frames
from srccount_rt.frontend.grid import RATE_HZ
from srccount_rt.messages import Problem
from srccount_rt.pipeline import Stages, warm_up
from srccount_rt.service.reporter import Update
from srccount_rt.stamping import Condition, Count

if TYPE_CHECKING:
    from srccount_rt.service.voices import LiveVoices

WAIT_S = 0.5
FIRST_ANSWER_WAITS = 10
LATE_S = 0.3  # an older estimate is withheld,
MOST_SILENCE_S = 0.5  # unless none has gone out for this long
PROBLEM_SHOWN_S = 3.0  # so that a passing problem is in more than one status

SILENT_SYSTEM = Problem("device_frozen", "the sound system doesn't answer. Restart it, or replug the array.")
OVERRUN = Problem("overrun", "audio was lost: the machine is too busy, or the service was suspended")
BEHIND = Problem("behind", "processing fell behind, so fewer estimates are sent while it catches up")

logger = logging.getLogger(__name__)


class Worker:
    """Takes from `inbox` a buffer to follow, the reason why there is none, or None when no more will come.

    Once `ready` has been called, it sends an update at least every two seconds.
    """

    def __init__(self, config: Config, send: Callable[[Update], None], voices: "LiveVoices | None" = None) -> None:
        self.inbox: SimpleQueue[LiveBuffer | Problem | None] = SimpleQueue()
        self._config, self._send, self._voices = config, send, voices
        # The stages outlive a buffer, so that talkers keep their ids over an outage.
        self._stages: Stages | None = None
        self._start_s: float | None = None  # the monotonic time of stream_time 0
        self._newest: tuple[Frames, Count] | None = None
        self._prepared: set[tuple] = set()
        self._is_preparing = False
        self._device: str | None = None
        self._next_id = 1
        self._dropped_frames = 0
        self._shown_until_s = {OVERRUN: -math.inf, BEHIND: -math.inf}
        self._sent_at_s = -math.inf

    def prepare(self, array: Array, rate_hz: int) -> None:
        """Compile or load what such audio needs, before there is any. It may be called from another thread."""
        needs = (array.name, array.playback_channels, rate_hz == RATE_HZ)
        if needs not in self._prepared:
            self._is_preparing = True
            warm_up(self._config.mode, array, rate_hz)
            self._prepared.add(needs)
            self._is_preparing = False

    def run(self, array: Array, ready: Callable[[], None]) -> None:
        """`array` is the likeliest one. Most loops serve any, so they needn't wait for the device."""
        announce_compiling(logger.info)
        self.prepare(array, RATE_HZ)
        if self._voices:
            self._voices.prepare()
        ready()
        while buffer := self._next_buffer():
            self._follow(buffer)
        self._finish()

    def _next_buffer(self) -> LiveBuffer | None:
        problem, waits = None, 0
        while True:
            try:
                news = self.inbox.get(timeout=WAIT_S)
                if not isinstance(news, Problem):
                    return news
                problem = news
            except Empty:
                waits = 0 if self._is_preparing else waits + 1
            if problem or waits >= FIRST_ANSWER_WAITS:
                self._send(Update(Condition("no_device", (problem or SILENT_SYSTEM,), self._dropped_frames)))
            else:
                self._send(Update())

    def _follow(self, buffer: LiveBuffer) -> None:
        stages, resuming, self._device = self._stages_for(buffer), True, buffer.device
        while True:
            buffer.wait(stages.missing, WAIT_S)
            was_last = buffer.closed
            if chunk := buffer.read():
                if resuming and self._start_s is not None:  # pass over the time without a device
                    end = round((chunk.end_s - self._start_s) * stages.rate_hz)
                    stages.skip(max(1, end - len(chunk.samples) - chunk.lost_frames - stages.frames))
                resuming = False
                self._process(stages, chunk, buffer.problems)
            if was_last:
                return

    def _stages_for(self, buffer: LiveBuffer) -> Stages:
        """Only audio in another format needs new ones. They carry on the `stream_time` and the ids."""
        old, wanted = self._stages, (buffer.array.name, buffer.rate_hz, buffer.channels)
        if old is None or (old.array.name, old.rate_hz, old.channels) != wanted:
            old = Stages(buffer.array, buffer.rate_hz, buffer.channels, self._config, first_id=self._next_id)
        self._stages = old
        return old

    def _process(self, stages: Stages, chunk: Chunk, problems: tuple[Problem, ...]) -> None:
        began_s = time.perf_counter()
        if chunk.lost_frames:
            self._dropped_frames += chunk.lost_frames
            self._show(OVERRUN)
            stages.skip(chunk.lost_frames)
        end = stages.frames + len(chunk.samples)
        self._start_s = chunk.end_s - end / stages.rate_hz
        for result in stages.push(chunk.samples):
            frames, tracking, count = result
            self._newest = frames, count
            for source in tracking.sources:
                self._next_id = max(self._next_id, source.id + 1)
            is_last = end - stages.frames < stages.missing
            self._pass_on(frames, count, problems, is_last, time.perf_counter() - began_s)
            if self._voices:  # after the estimate, which must not wait for them
                self._voices.separate(stages, result, self._start_s)
                self._send(Update())
            began_s = time.perf_counter()

    def _finish(self) -> None:
        """A recording seldom ends with a step. The newest count stands for the rest."""
        if self._stages and self._newest:
            (frames, count), end_s = self._newest, self._stages.frames / self._stages.rate_hz
            if end_s > count.stream_time:
                self._pass_on(frames, count._replace(stream_time=end_s), (), True, 0.0)

    def _pass_on(
        self, frames: Frames, count: Count, problems: tuple[Problem, ...], is_last: bool, processing_s: float
    ) -> None:
        assert self._stages and self._start_s is not None
        now_s = time.monotonic()
        age_s = now_s - self._start_s - count.stream_time
        if age_s > LATE_S:
            self._show(BEHIND)
            if not is_last or now_s < self._sent_at_s + MOST_SILENCE_S:
                return
        self._sent_at_s = now_s
        condition = self._stages.condition(frames, self._dropped_frames)._replace(device=self._device)
        if problems := problems + tuple(problem for problem, until_s in self._shown_until_s.items() if now_s < until_s):
            state = "degraded" if condition.state == "ok" else condition.state
            condition = condition._replace(state=state, problems=condition.problems + problems)
        # Ages are monotonic, and become Unix time only here: the system's clock may be set at any moment.
        self._send(Update(condition, count, time.time() - age_s, processing_s))

    def _show(self, problem: Problem) -> None:
        self._shown_until_s[problem] = time.monotonic() + PROBLEM_SHOWN_S
