"""The meetings in logs and histories."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from srccount_rt._util.text import printable
from srccount_rt.errors import InputError
from srccount_rt.messages import Message
from srccount_rt.readers.meetings.history import Query, is_database, read_meetings
from srccount_rt.readers.meetings.meeting import GAP_S, Meeting, MeetingTracker, Minutes
from srccount_rt.transport.logs import read_log


def gather(files: Sequence[str], query: Query, gap_s: float | None) -> list[Meeting]:
    """By room, and then by time."""
    files = list(dict.fromkeys(files))
    histories = [file for file in files if file != "-" and is_database(Path(file))]
    if histories and gap_s is not None:
        raise InputError(
            f"--meeting-gap is for logs, and {printable(histories[0])} is a history, whose meetings were divided as "
            "they happened. Give the option to `srccount web`."
        )
    logged = _in_messages(_in_order_of_time([file for file in files if file not in histories]), query, gap_s)
    meetings = [meeting for meeting in logged if query.since <= meeting.start < query.until]
    for file in histories:
        meetings += read_meetings(Path(file), query)
    return sorted(meetings, key=lambda meeting: (meeting.room, meeting.start))


def _in_order_of_time(logs: Sequence[str]) -> Iterator[Message]:
    """A shell lists log.10 before log.2, and a rotated log before its older parts."""
    starts = []
    for log in logs:
        first = next(messages := read_log(log))
        can_reopen = log != "-" and Path(log).is_file()  # so that a year of logs needs few open files
        starts.append((first.time, log, None if can_reopen else itertools.chain([first], messages)))
    for _, log, opened in sorted(starts, key=lambda start: start[:2]):
        yield from opened or read_log(log)


def _in_messages(messages: Iterable[Message], query: Query, gap_s: float | None) -> list[Meeting]:
    trackers: dict[str, MeetingTracker] = defaultdict(lambda: MeetingTracker(gap_s or GAP_S))
    newest: dict[tuple[str, str, type], int] = {}
    minutes = Minutes(query.with_turns)
    for message in messages:
        key = message.room, message.run_id, type(message)
        if message.seq > newest.get(key, -1) and (not query.rooms or message.room in query.rooms):  # logs may overlap
            newest[key] = message.seq
            minutes.add(trackers[message.room].hear(message))
    for tracker in trackers.values():
        minutes.add(tracker.interrupt())
    return minutes.meetings
