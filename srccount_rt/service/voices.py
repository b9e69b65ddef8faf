"""Takes the talkers' audio from the worker, which separates it, to the thread that publishes."""

import itertools
import time
from collections import deque
from typing import TYPE_CHECKING

from srccount_rt.stamping import Stamper
from srccount_rt.transport.voices import VoiceMessage, VoicePublisher

if TYPE_CHECKING:
    from srccount_rt.pipeline import Stages, StepResult
    from srccount_rt.separate.separator import Voice


class LiveVoices:
    """`prepare` and `separate` are the worker's. Only they load numba, which takes too long for the other thread."""

    def __init__(self, publisher: VoicePublisher) -> None:
        self._publisher, self._seq = publisher, itertools.count()
        self._ready: deque[tuple[Voice, float]] = deque()
        self._stages: Stages | None = None

    def prepare(self) -> None:
        from srccount_rt.separate.separator import warm_up

        warm_up()

    def separate(self, stages: "Stages", result: "StepResult", start_s: float) -> None:
        """`start_s` is the monotonic time of stream_time 0."""
        if stages is not self._stages:
            from srccount_rt.separate.separator import Splitter

            self._stages, self._splitter = stages, Splitter(stages.array)
        start_time = time.time() - time.monotonic() + start_s
        self._ready.extend([(voice, start_time + voice.stream_time) for voice in self._splitter.step(result)])

    def publish(self, stamper: Stamper) -> None:
        """Call it at least ten times a second."""
        self._publisher.serve()
        while self._ready:
            voice, captured_at = self._ready.popleft()
            message = VoiceMessage(
                room=stamper.room,
                run_id=stamper.run_id,
                seq=next(self._seq),
                time=captured_at,
                stream_time=voice.stream_time,
                id=voice.id,
                pcm=voice.pcm(),
            )
            self._publisher.publish_voice(message)
