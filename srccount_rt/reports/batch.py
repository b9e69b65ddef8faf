"""Many recordings on every core, with their reports in order."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from ctypes import c_bool, c_double
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from srccount_rt.capture.recording import STANDARD_INPUT
from srccount_rt.errors import SrccountError
from srccount_rt.pipeline import warm_up
from srccount_rt.reports.job import Job, Outcome, analyze_file

TASK_BYTES = 4 * 2**20
TASKS_AHEAD = 16  # for each worker; finished reports wait on disk for their turn
PROGRESS_SPACING_S = 0.1
COPY_BYTES = 2**16

Write = Callable[[bytes], object]
Progress = Callable[[float], None]
Outcomes = Generator[Outcome, None, None]


def analyze_files(job: Job, paths: Sequence[str], workers: int, write: Write, progress: Progress) -> Outcomes:
    """Each outcome follows its file's report. `progress` is told the share of all the bytes that is done."""
    # Once glibc has freed a block this large, it keeps smaller ones for reuse (see M_MMAP_THRESHOLD in mallopt(3)).
    # Otherwise each file's buffers would go back to the system and be faulted in anew.
    np.empty(2**24, np.uint8)
    sizes = np.array([1.0 + _size(path) for path in paths])
    if (workers := min(workers, len(paths))) > 1 and STANDARD_INPUT not in paths:
        return _in_parallel(job, paths, sizes, workers, write, progress)
    return _in_turn(job, paths, sizes / sizes.sum(), write, progress)


def _size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:  # reported in its turn
        return 0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _in_turn(job: Job, paths: Sequence[str], weights: np.ndarray, write: Write, progress: Progress) -> Outcomes:
    def advance(done_before: float, weight: float, share: float) -> None:
        progress(done_before + weight * share)

    for path, weight, done_after in zip(paths, weights, weights.cumsum(), strict=True):
        yield analyze_file(job, path, write, partial(advance, done_after - weight, weight))


def _in_parallel(
    job: Job, paths: Sequence[str], sizes: np.ndarray, workers: int, write: Write, progress: Progress
) -> Outcomes:
    # Forked workers inherit the loaded code, so that they start at once and none compiles it again.
    warm_up(job.config.mode, job.array)
    if job.split_folder:
        from srccount_rt.separate import separator

        separator.warm_up()
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    shares, abandoned = context.RawArray(c_double, len(paths)), context.RawValue(c_bool)
    waiting: deque[tuple[Future[list[tuple[Outcome, int]]], Path]] = deque()

    def pass_on_oldest() -> Outcomes:
        future, spool = waiting.popleft()
        while not future.done():
            progress(sizes @ shares / sizes.sum())
            wait([future], PROGRESS_SPACING_S)
        results = future.result()
        with spool.open("rb") as reports:
            for outcome, report_end in results:
                while text := reports.read(min(COPY_BYTES, report_end - reports.tell())):
                    write(text)
                yield outcome
        spool.unlink()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="srccount-")))
        pool = ProcessPoolExecutor(workers, context, _start_worker, (job, shares, abandoned))
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(setattr, abandoned, "value", True)
        try:
            for number, task in enumerate(_tasks(paths, sizes, workers)):
                spool = folder / str(number)
                waiting.append((pool.submit(_work, task, spool), spool))
                if len(waiting) > TASKS_AHEAD * workers:
                    yield from pass_on_oldest()
            while waiting:
                yield from pass_on_oldest()
        except BrokenProcessPool:
            raise SrccountError("a worker was killed, perhaps for lack of memory. Try fewer --jobs.") from None


def _tasks(paths: Sequence[str], sizes: np.ndarray, workers: int) -> Iterator[dict[int, str]]:
    """Runs of files, by their place in `paths`. Short files travel together, as each handing over has a cost."""
    enough_bytes = min(TASK_BYTES, sizes.sum() / (TASKS_AHEAD * workers))
    task, task_bytes = {}, 0.0
    for index, path in enumerate(paths):
        task[index] = path
        task_bytes += sizes[index]
        if task_bytes >= enough_bytes or index == len(paths) - 1:
            yield task
            task, task_bytes = {}, 0.0


_worker_state: tuple[Job, Any, Any]  # the job, each file's share that is done, and whether the parent has given up


def _start_worker(*state: Any) -> None:
    global _worker_state
    _worker_state = state
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent answers for it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """The pool's workers would otherwise wait for ever after the parent is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(task: dict[int, str], spool: Path) -> list[tuple[Outcome, int]]:
    """Each file's outcome, and where its report ends in the spool."""
    job, shares, abandoned = _worker_state

    def advance(index: int, share: float) -> None:
        shares[index] = share
        if abandoned.value:
            raise SrccountError("abandoned")

    with spool.open("wb") as reports:
        return [
            (analyze_file(job, path, reports.write, partial(advance, index)), reports.tell())
            for index, path in task.items()
        ]
