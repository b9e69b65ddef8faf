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
    found, damaged, first_damaged, characters = False, 0, 0, 0
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            # PowerShell's > writes UTF-16, and Notepad adds a byte-order mark.
            text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "replace")
            for number, raw in enumerate(iter(lambda: text.readline(MOST_MESSAGE_BYTES), ""), 1):
                # A power cut leaves zeros, and logs that were joined leave a byte-order mark, in front of a good line.
                line = raw.lstrip("\0\ufeff")
                if message := _decode(line):
                    found = True
                    yield message, line
                elif raw.strip() and not _is_event(line):
                    damaged, first_damaged = damaged + 1, first_damaged or number
                if not found and (characters := characters + len(raw)) > MOST_CHARACTERS_BEFORE_A_MESSAGE:
                    break
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}. Check the path.") from None
    if not found:
        raise InputError(
            f"{name} holds no messages. A log is the output of `watch --json` or `analyze --format jsonl`, in UTF-8."
        )
    if damaged:
        log.warning(
            "%s: skipped %d damaged line%s, from line %d on.", name, damaged, "s" * (damaged > 1), first_damaged
        )


def _decode(line: str) -> Message | None:
    try:
        message: Message = _MESSAGE.decode(line)
        check_room_name(message.room)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    if "\ufffd" in line or (isinstance(message, Estimate) and (message.count or 0) != len(message.sources)):
        return None
    return message


def _is_event(line: str) -> bool:
    try:
        return bool(msgspec.json.decode(line, type=_Event))
    except (msgspec.DecodeError, RecursionError):
        return False
