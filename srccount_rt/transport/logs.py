"""Logs: the JSON lines that `watch --json` and `analyze --format jsonl` write."""

import heapq
import io
import itertools
import json
import logging
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from srccount_rt._util.text import printable
from srccount_rt.errors import InputError
from srccount_rt.messages import MOST_MESSAGE_BYTES, Estimate, Message, check_room_name

log = logging.getLogger(__name__)

LONGEST_GAP_S = 5.0  # enough for a room to go stale; a night without messages needn't be sat through
LATE_S = 1.0  # a status and an estimate may be a little out of order
MOST_CHARACTERS_BEFORE_A_MESSAGE = 1 << 20

_MESSAGE = msgspec.json.Decoder(Message)


class _Event(msgspec.Struct, tag_field="type", tag="event"):
    event: str


class Log(NamedTuple):
    first: Message
    of_recording: bool  # from `analyze`, whose `time` is only when the analysis began
    messages: Iterator[Message]  # the first too


def read_log(path: str | Path) -> Iterator[Message]:
    """The messages in a log, or on standard input for "-". Raises InputError at once if it isn't a log.

    Events are left out, since readers derive their own. Damaged lines are skipped, and counted in a warning.
    """
    return open_log(path).messages


def open_log(path: str | Path) -> Log:
    """As `read_log`, with what the first message tells."""
    lines = _read(str(path))
    first, line = next(lines)
    return Log(first, '"file":' in line, itertools.chain([first], map(itemgetter(0), lines)))


def read_logs(paths: Sequence[str]) -> Iterator[Message]:
    """Logs of one room follow one another in the order given, and different rooms run side by side."""
    by_room: dict[str, list[Iterable[Message]]] = {}
    for path in paths:
        first, _, messages = open_log(path)
        if path != "-" and Path(path).is_file():  # closed until its turn, so that a year of logs needs few open files
            messages = map(itemgetter(0), _read(path))
        by_room.setdefault(first.room, []).append(messages)
    rooms = [with_clock(itertools.chain(*logs)) for logs in by_room.values()]
    return (message for _, message in heapq.merge(*rooms, key=itemgetter(0)))


class LogClock:
    """Seconds since a log began. It never runs backwards, though the rooms' clocks disagree or are set back."""

    def __init__(self) -> None:
        self.now = 0.0
        self._rooms: dict[str, tuple[float, float]] = {}  # the last message's `time`, and when it was due

    def advance(self, message: Message) -> float:
        time, due = self._rooms.get(message.room, (message.time, self.now))
        due += min(message.time - time, LONGEST_GAP_S)
        if due < self.now - LATE_S:
            due = self.now
        self._rooms[message.room] = message.time, due
        self.now = max(self.now, due)
        return self.now


def spacing_s(estimate: Estimate, previous: Estimate | None) -> float:
    """The step of a run whose estimates come evenly from its start, or else 0.

    `analyze --step` may space them widely, and that is no silence.
    """
    step_s = estimate.stream_time - (previous.stream_time if previous else 0.0)
    return step_s if math.isclose(step_s * (estimate.seq + 1), estimate.stream_time, rel_tol=0.01) else 0.0


def with_clock(messages: Iterable[Message]) -> Iterator[tuple[float, Message]]:
    clock = LogClock()
    return ((clock.advance(message), message) for message in messages)


def _read(path: str) -> Iterator[tuple[Message, str]]:
    """Each message, with its line."""
    name = "standard input" if path == "-" else printable(path)
    found, damaged, first_fault, characters = False, 0, "", 0
    for number, line in enumerate(_lines(path, name), 1):
        try:
            message = _decode(line)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            if line.strip() and not _is_event(line):
                damaged += 1
                first_fault = first_fault or f" Line {number}: {printable(str(error)[:100])}."
            if not found and (characters := characters + len(line)) > MOST_CHARACTERS_BEFORE_A_MESSAGE:
                break
        else:
            found = True
            yield message, line
    if not found:
        raise InputError(
            f"{name} holds no messages.{first_fault}\nA log comes from `watch --json` or `analyze --format jsonl`."
        )
    if damaged:
        log.warning("%s: skipped %d damaged %s.%s", name, damaged, "line" if damaged == 1 else "lines", first_fault)


def _lines(path: str, name: str) -> Iterator[str]:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            # PowerShell's > writes UTF-16, and Notepad adds a byte-order mark.
            text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "replace")
            yield from iter(lambda: text.readline(MOST_MESSAGE_BYTES), "")
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}. Check the path.") from None


def _decode(line: str) -> Message:
    if "\ufffd" in line:
        raise ValueError("not UTF-8 text")
    # A power cut leaves zeros, and logs that were joined leave a byte-order mark, in front of a good line.
    message: Message = _MESSAGE.decode(line.lstrip("\0\ufeff"))
    check_room_name(message.room)
    if isinstance(message, Estimate) and (message.count or 0) != len(message.sources):
        raise ValueError("count doesn't match sources")
    return message


def _is_event(line: str) -> bool:
    try:
        return bool(msgspec.json.decode(line, type=_Event))
    except (msgspec.DecodeError, RecursionError):
        return False
