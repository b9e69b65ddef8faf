"""A scene through the real service and socket, shown with its truth."""

import math
import tempfile
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from srccount_rt.arrays.angles import turn_deg
from srccount_rt.arrays.files import load_array
from srccount_rt.client import TICK_S, subscribe
from srccount_rt.config import Config
from srccount_rt.frontend.grid import RATE_HZ, WINDOW_S
from srccount_rt.messages import Estimate, Source
from srccount_rt.readers.terminal import compass
from srccount_rt.service.supervisor import Service
from srccount_rt.simulation.files import write_audio
from srccount_rt.simulation.meeting import ZONES
from srccount_rt.simulation.scene import Scene
from srccount_rt.simulation.truth import MUST_COUNT_S, TOLERANCE_DEG, Truth, is_right, pair_up, truths
from srccount_rt.transport.publisher import Publisher

LOG_HEADING = f"{'time':>6}  {'truth (* speaking)':24}  estimate"


def play(scene: Scene, config: Config, publisher: Publisher) -> Generator[Estimate, None, None]:
    """The estimates that a subscriber gets while the service replays the scene at real speed."""
    with tempfile.TemporaryDirectory(prefix="srccount-") as folder:
        path = Path(folder, "meeting.wav")
        write_audio(path, scene, load_array(config.array), RATE_HZ, lambda share: None)
        service = Service(config, publisher, file=path)
        with subscribe(publisher.endpoint) as subscription, ThreadPoolExecutor(1) as thread:
            running = thread.submit(service.run)
            try:
                while (messages := subscription.receive_all(TICK_S)) or not running.done():
                    yield from (message for message in messages if isinstance(message, Estimate))
            finally:
                service.stop()
            running.result()


def view(scene: Scene, estimate: Estimate) -> RenderableType:
    """A compass, and a row for each talker."""
    pairs = pair_up(scene, estimate)
    table = Table("truth ◆", "estimate", "id", box=None, header_style="dim")
    for truth, source in pairs:
        missing = "missed" if truth and truth.spoken_s >= MUST_COUNT_S else ""
        table.add_row(_cell(truth, "nobody"), _cell(source, missing), str(source.id) if source else "")
    marks_deg = [truth.azimuth_deg for truth, _ in pairs if truth]
    body = Table.grid()
    body.add_row(compass(estimate.sources, Config(zones=ZONES).sectors, marks_deg), Group("", table))
    heading = (
        f"{estimate.stream_time:4.1f} of {scene.duration_s:g} s   People who spoke in the last {WINDOW_S:g} s: "
        f"[bold]{len(marks_deg)}[/] in truth, [bold]{_count(estimate)}[/] estimated"
    )
    return Group("", Text.from_markup(heading), "", body)


def log_line(scene: Scene, estimate: Estimate) -> str:
    """For output that is not a terminal."""
    spoke = truths(scene, estimate.stream_time)
    truth, found = f"{len(spoke)}: {_azimuths(spoke)}", f"{_count(estimate)}: {_azimuths(estimate.sources)}"
    return f"{estimate.stream_time:4.0f} s  {truth:24}  {found}".rstrip()


class Score:
    """How the estimates so far compare with the truth."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._estimates = self._right = self._found = 0
        self._error_sum_deg = 0.0

    def add(self, estimate: Estimate) -> None:
        self._estimates += 1
        self._right += is_right(self._scene, estimate)
        for truth, source in pair_up(self._scene, estimate):
            if truth and source:
                self._found += 1
                self._error_sum_deg += abs(turn_deg(truth.azimuth_deg, source.azimuth_deg))

    def __str__(self) -> str:
        percent = math.floor(100 * self._right / max(1, self._estimates))
        error = f" Directions were {self._error_sum_deg / self._found:.1f}° off on average." if self._found else ""
        return (
            f"{self._right} of {self._estimates} estimates ({percent}%) were right.{error}\n"
            f"Right means nobody invented, and everyone who spoke for {MUST_COUNT_S:g} s of the last {WINDOW_S:g} "
            f"found within {TOLERANCE_DEG:g}°."
        )


def _count(estimate: Estimate) -> str:
    return "?" if estimate.count is None else str(estimate.count)


def _cell(talker: Truth | Source | None, absent: str) -> Text:
    if talker is None:
        return Text(absent.ljust(13), "red")
    return Text(f"{round(talker.azimuth_deg) % 360:3}° {'speaking' * talker.speaking:8}", "bold" * talker.speaking)


def _azimuths(talkers: Iterable[Truth | Source]) -> str:
    ordered = sorted(talkers, key=lambda talker: talker.azimuth_deg)
    return " ".join(f"{round(talker.azimuth_deg) % 360:3}°{'*' if talker.speaking else ' '}" for talker in ordered)
