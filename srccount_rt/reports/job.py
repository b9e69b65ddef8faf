"""One recording, from its file to its report."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from srccount_rt._util.text import printable
from srccount_rt.arrays.geometry import Array
from srccount_rt.capture.recording import Recording
from srccount_rt.config import Config
from srccount_rt.errors import InputError
from srccount_rt.events import Event, EventDetector
from srccount_rt.first_start import compile_side_by_side
from srccount_rt.frontend.grid import STEP_S
from srccount_rt.messages import Message
from srccount_rt.pipeline import Pipeline
from srccount_rt.reports import formats
from srccount_rt.reports.summary import summary
from srccount_rt.reports.timeline import Timeline, Trace

BLOCK_SAMPLES = 2**17  # of all channels together: half a megabyte, which stays in the processor's cache


@dataclass(frozen=True)
class Job:
    """What is to be done with each file."""

    config: Config
    array: Array
    format: str
    step_s: float
    with_trace: bool
    rttm_ids: dict[str, str]
    raw: str | None = None
    joined: tuple[str, ...] = ()  # the files of the one recording, which goes by the name of the first
    ends_on_signal: bool = False
    gap_s: float | None = None
    by_zone: bool = False
    split_folder: Path | None = None


@dataclass
class Outcome:
    """What is left to say after a file's report."""

    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    trace: Trace | None = None


def analyze_file(job: Job, path: str, write: Callable[[bytes], object], progress: Callable[[float], None]) -> Outcome:
    """Write the report as it grows, and tell `progress` the share of the file that is done."""
    report = _Report(job, path, write)
    try:
        with Recording(job.joined or path, raw=job.raw) as recording:
            recording.check_fits(job.array)
            pipeline = _pipeline(job, recording)
            compile_side_by_side(job.config.mode, job.array)
            with _splitting(job, path, pipeline):
                _count(job, pipeline, recording, report, progress)
    except InputError as error:
        report.outcome.error = str(error)
    return report.outcome


def _pipeline(job: Job, recording: Recording) -> Pipeline:
    return Pipeline(
        job.array,
        rate_hz=recording.rate_hz,
        channels=recording.channels,
        mode=job.config.mode,
        step_s=job.step_s if job.format in formats.LINE_WRITERS else STEP_S,
        zones=job.config.zones,
        room=job.config.room,
        start_time=time.time(),
    )


def _splitting(job: Job, path: str, pipeline: Pipeline) -> AbstractContextManager:
    if job.split_folder is None:
        return nullcontext()
    from srccount_rt.reports.split import Split, folder_for

    return Split(pipeline, folder_for(job.split_folder, path))


def _count(
    job: Job, pipeline: Pipeline, recording: Recording, report: "_Report", progress: Callable[[float], None]
) -> None:
    try:
        for block in recording.blocks(BLOCK_SAMPLES // recording.channels):
            report.add(pipeline.push(block))
            progress(recording.frames_read / recording.frames if recording.frames else 0.0)
    except (InputError, KeyboardInterrupt) as error:  # what was heard before the damage or the signal still counts
        if recording.frames_read:
            report.finish(pipeline.finish(), recording)
        if isinstance(error, InputError) or not job.ends_on_signal:
            raise
    else:
        report.finish(pipeline.finish(), recording)


def _event_lines(detector: EventDetector, messages: Sequence[Message], path: str) -> bytes:
    return formats.json_lines([item for item in detector.replay(messages) if isinstance(item, Event)], path)


class _Report:
    def __init__(self, job: Job, path: str, write: Callable[[bytes], object]) -> None:
        self.outcome = Outcome(trace=Trace(printable(path)) if job.with_trace else None)
        self._job, self._path, self._write = job, path, write
        self._lines = formats.LINE_WRITERS.get(job.format)
        if job.format == "events":
            self._lines = partial(_event_lines, EventDetector())
        self._timeline = Timeline(with_talkers=self._lines is None, gap_s=job.gap_s)

    def add(self, messages: list[Message]) -> None:
        self._timeline.add(messages)
        if self.outcome.trace:
            self.outcome.trace.add(messages)
        if self._lines and messages:
            self._write(self._lines(messages, self._path))

    def finish(self, messages: list[Message], recording: Recording) -> None:
        self.add(messages)
        job = self._job
        if job.format == "table":
            audio = f"{recording.channels} channels at {recording.rate_hz / 1000:g} kHz"
            setting = f"{audio}, array {printable(job.array.name)}, {job.config.mode} mode"
            self._write(summary(self._timeline, recording.name, setting).encode())
        if job.format == "rttm":
            self._write(formats.rttm(self._timeline, job.rttm_ids[self._path], job.by_zone))
        if job.format in ("csv", "rttm", "events"):  # they have no place for a problem
            self.outcome.warnings = [f"{recording.name}: {problem.detail}" for problem in self._timeline.problems]
