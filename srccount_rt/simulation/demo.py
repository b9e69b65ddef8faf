"""A scene through the real service and socket, shown with its truth."""

import tempfile
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from srccount_rt.arrays.files import load_array
from srccount_rt.client import TICK_S, subscribe
from srccount_rt.config import Config
from srccount_rt.frontend.grid import RATE_HZ, WINDOW_S
from srccount_rt.messages import Estimate, Source
from srccount_rt.readers.terminal import compass
from srccount_rt.service.supervisor import Service
from srccount_rt.simulation.clips import Take, write_audio
from srccount_rt.simulation.meeting import ZONES
from srccount_rt.simulation.scene import Scene, render_blocks
from srccount_rt.simulation.scoring import score
from srccount_rt.simulation.truth import MUST_COUNT_S, TOLERANCE_DEG, Heard, heard_at, pair_up
from srccount_rt.transport.publisher import Publisher

LOG_HEADING = f"{'time':>6}  {'truth (* speaking)':24}  estimate"


def play(scene: Scene, config: Config, publisher: Publisher) -> Generator[Estimate, None, None]:
    """The estimates that a subscriber gets while the service replays the scene at real speed."""
    with tempfile.TemporaryDirectory(prefix="srccount-") as folder:
        path, array = Path(folder, "meeting.wav"), load_array(config.array)
        write_audio(path, Take(array, scene.truth(), render_blocks(scene, array), scene.duration_s, RATE_HZ))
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
    pairs = pair_up(scene.truth(), estimate)
    table = Table("truth ◆", "estimate", "id", box=None, header_style="dim")
    for truth, source, _ in pairs:
        missing = "missed" if truth and truth.must_count else ""
        table.add_row(_cell(truth, "nobody"), _cell(source, missing), str(source.id) if source else "")
    marks_deg = [truth.azimuth_deg for truth, _, _ in pairs if truth and truth.spoken_s]
    body = Table.grid()
    body.add_row(compass(estimate.sources, Config(zones=ZONES).sectors, marks_deg), Group("", table))
    heading = (
        f"{estimate.stream_time:4.1f} of {scene.duration_s:g} s   People who spoke in the last {WINDOW_S:g} s: "
        f"[bold]{len(marks_deg)}[/] in truth, [bold]{_count(estimate)}[/] estimated"
    )
    return Group("", Text.from_markup(heading), "", body)


def log_line(scene: Scene, estimate: Estimate) -> str:
    """For output that is not a terminal."""
    spoke = [talker for talker in heard_at(scene.truth(), [estimate.stream_time])[0] if talker.spoken_s]
    truth, found = f"{len(spoke)}: {_azimuths(spoke)}", f"{_count(estimate)}: {_azimuths(estimate.sources)}"
    return f"{estimate.stream_time:4.0f} s  {truth:24}  {found}".rstrip()


def verdict(scene: Scene, estimates: list[Estimate]) -> str:
    """How all the estimates compare with the truth."""
    result = score(scene.truth(), estimates, from_s=0)
    right = round((result.right or 0) * len(estimates))
    error = "" if result.error_deg is None else f" Directions were {result.error_deg:.1f}° off on average."
    return (
        f"{right} of {len(estimates)} estimates ({100 * right // max(1, len(estimates))}%) were right.{error}\n"
        f"Right means nobody invented, and everyone who spoke for {MUST_COUNT_S:g} s of the last {WINDOW_S:g} "
        f"found within {TOLERANCE_DEG:g}°."
    )


def _count(estimate: Estimate) -> str:
    return "?" if estimate.count is None else str(estimate.count)


def _cell(talker: Heard | Source | None, absent: str) -> Text:
    if talker is None:
        return Text(absent.ljust(13), "red")
    return Text(f"{round(talker.azimuth_deg) % 360:3}° {'speaking' * talker.speaking:8}", "bold" * talker.speaking)


def _azimuths(talkers: Iterable[Heard | Source]) -> str:
    ordered = sorted(talkers, key=lambda talker: talker.azimuth_deg)
    return " ".join(f"{round(talker.azimuth_deg) % 360:3}°{'*' if talker.speaking else ' '}" for talker in ordered)
