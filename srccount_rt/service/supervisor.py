"""The live service: three threads, of which the one that publishes waits for neither of the others.

    input thread    opens and watches the device, whose callback fills a buffer; or replays a file
    worker thread   compiles, then runs the pipeline on that buffer
    calling thread  publishes, answers late joiners, and notices when the worker fails or hangs

So a frozen driver or a long compilation can delay neither a status nor the end.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import TYPE_CHECKING

from srccount_rt.arrays.files import load_array
from srccount_rt.capture.recording import Recording
from srccount_rt.capture.replay import replay
from srccount_rt.config import Config
from srccount_rt.errors import SrccountError
from srccount_rt.messages import Message, Problem
from srccount_rt.service.reporter import Reporter, Update
from srccount_rt.service.systemd import notify_systemd
from srccount_rt.stamping import Condition, Stamper
from srccount_rt.transport.publisher import Publisher

if TYPE_CHECKING:
    from srccount_rt.service.metrics import Metrics
    from srccount_rt.service.voices import LiveVoices
    from srccount_rt.service.worker import Worker

TICK_S = 0.125  # longer than a step, so that it adds no wake-ups while estimates flow
# Counted in ticks and not by the clock, so that suspending the process doesn't make the worker seem hung.
TICKS_UNTIL_STALLED = 20
TICKS_UNTIL_EXIT = 240
CLOSE_S = 0.5

STALLED = Problem("stalled", "audio is not being processed")


class Service:
    """Counts the talkers at the configured device, or in a file replayed at real speed, and publishes them."""

    def __init__(
        self,
        config: Config,
        publisher: Publisher,
        *,
        file: str | Path | None = None,
        raw: str | None = None,
        metrics: "Metrics | None" = None,
        voices: "LiveVoices | None" = None,
    ) -> None:
        self._config, self._publisher, self._metrics, self._voices = config, publisher, metrics, voices
        self._array = None if config.array is None else load_array(config.array)
        self._recording = None if file is None else Recording(file, raw=raw)
        if self._recording:
            self._recording.check_fits(load_array(self._array))
        outlets: list[Callable[[Message], None]] = [publisher.publish, notify_systemd]
        known = self._array.place if self._array else None
        outlets += [metrics.observe] if metrics else []
        self._stamper = Stamper(config)
        self._reporter = Reporter(
            self._stamper, outlets, Condition("starting", array=known, sending_audio=bool(voices))
        )
        self._news: SimpleQueue[Update | Exception | None] = SimpleQueue()
        self._stopping = Event()
        self._input_thread: Thread | None = None

    def run(self) -> None:
        """Until the file ends or `stop` is called. Raises what a thread raised. The last status is always `stopped`."""
        self._reporter.declare("starting")
        self._start(self._work, "worker")
        problems = []
        try:
            self._publish()
        except Exception as error:
            problems.append(Problem("fault", str(error)[:500].replace("\n", " ") or repr(error)))
            raise
        finally:
            self._stopping.set()
            self._reporter.declare("stopped", *problems)
            if self._input_thread:
                self._input_thread.join(CLOSE_S)

    def stop(self) -> None:
        """Safe in a signal handler, and from any thread."""
        self._news.put(None)

    def _publish(self) -> None:
        idle_ticks = 0
        while True:
            try:
                news, idle_ticks = self._news.get(timeout=TICK_S), 0
            except Empty:
                news, idle_ticks = Update(), idle_ticks + bool(self._input_thread)
            if news is None:
                return
            if isinstance(news, Exception):
                raise news
            if idle_ticks == TICKS_UNTIL_STALLED:
                self._reporter.declare("no_signal", STALLED)
            if idle_ticks == TICKS_UNTIL_EXIT:
                raise SrccountError(f"no audio was processed for {idle_ticks * TICK_S:.0f} s. Start the service again.")
            self._reporter.report(news)
            self._publisher.serve()
            if self._voices:
                self._voices.publish(self._stamper)
            if self._metrics and news.processing_s:
                self._metrics.observe_processing(news.processing_s)

    def _work(self) -> None:
        from srccount_rt.service.worker import Worker  # loading numba takes long enough to be done while `starting`

        worker = Worker(self._config, self._news.put, self._voices)
        worker.run(load_array(self._array), ready=partial(self._open_input, worker))
        self.stop()

    def _open_input(self, worker: "Worker") -> None:
        self._input_thread = self._start(partial(self._supply, worker), "input")

    def _supply(self, worker: "Worker") -> None:
        if self._recording:
            worker.prepare(load_array(self._array), self._recording.rate_hz)
            with self._recording:
                replay(self._recording, load_array(self._array), worker.inbox.put, self._stopping)
        else:
            from srccount_rt.device import capture  # loads PortAudio, which asks every device what it offers

            device, playback_device = self._config.device, self._config.playback_device
            capture(device, playback_device, self._array, worker.inbox.put, self._stopping, worker.prepare)
        worker.inbox.put(None)

    def _start(self, task: Callable[[], None], name: str) -> Thread:
        def guarded() -> None:
            try:
                task()
            except Exception as error:
                self._news.put(error)

        thread = Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread
