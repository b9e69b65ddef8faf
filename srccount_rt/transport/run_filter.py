"""Picks one run of the service for each room's name, so that a reader never sees two mixed or a message twice."""

import logging
from collections import deque
from dataclasses import dataclass, field

from msgspec.structs import replace

from srccount_rt.messages import Message, Problem, Status

log = logging.getLogger(__name__)

SILENT_S = 2.0  # a live service sends a status every second
OVERLAP_S = 0.5  # messages from a run that has ended may still be on their way for this long
REPEAT_SPAN = 1000  # a `seq` up to this far behind the newest is a repeat
MOST_ROOMS = 2000
MOST_RUNS = 8
MOST_HELD = 64
CLASH = Problem("duplicate_room", "Another running service has this room's name, and is ignored. Rename one of them.")


@dataclass
class _Run:
    first_heard: float
    last_heard: float
    stopped: bool = False
    seqs: dict[str, int] = field(default_factory=dict)
    held: deque[Message] = field(default_factory=lambda: deque(maxlen=MOST_HELD))

    def is_new(self, message: Message) -> bool:
        if 0 <= self.seqs.get(message.type, -1) - message.seq < REPEAT_SPAN:
            return False
        self.seqs[message.type] = message.seq
        return True


@dataclass
class _Room:
    followed: _Run
    runs: dict[str, _Run]
    clash_heard: float = float("-inf")


class RunFilter:
    """Lets through one run of each room.

    A second run is held back until the first stops or falls silent, which makes it a restart. If both go on,
    that is a clash: it is logged, and shown as a problem in the statuses of the run that came first.
    `now` is seconds on any steady clock.
    """

    def __init__(self) -> None:
        self._rooms: dict[str, _Room] = {}  # the one heard longest ago comes first
        self._contested: set[str] = set()

    def admit(self, message: Message, now: float) -> list[Message]:
        """What to pass on, now that this message has come."""
        room, run = self._find(message, now)
        if not run.is_new(message):
            return []
        run.last_heard = now
        if isinstance(message, Status):
            run.stopped = message.state == "stopped"
        if run is room.followed:
            if isinstance(message, Status) and now - room.clash_heard < SILENT_S and not run.stopped:
                message = replace(message, problems=(*message.problems, CLASH))
            return [message]
        overlap_s = room.followed.last_heard - max(run.first_heard, room.followed.first_heard)
        if overlap_s > OVERLAP_S and not (run.stopped or room.followed.stopped):
            if now - room.clash_heard > 5 * SILENT_S:
                log.warning("Two running services are both named %r. Following the first; rename one.", message.room)
            room.clash_heard = now
            run.held.clear()  # should it take over, its past must not follow the other's present
        run.held.append(message)
        self._contested.add(message.room)
        return self._hand_over(message.room, now) if room.followed.stopped else []

    def settle(self, now: float) -> list[Message]:
        """The held messages of runs that take over. Call it whenever all that has arrived has been admitted."""
        released = []
        for name in list(self._contested):
            followed = self._rooms[name].followed
            if followed.stopped or now - followed.last_heard > SILENT_S:
                released += self._hand_over(name, now)
        return released

    def _hand_over(self, name: str, now: float) -> list[Message]:
        room = self._rooms[name]
        self._contested.discard(name)
        newest = max(room.runs.values(), key=lambda run: (bool(run.held), run.last_heard))
        released = list(newest.held) if newest.last_heard > room.followed.last_heard - SILENT_S else []
        for run in room.runs.values():
            run.held.clear()
        if released:
            room.followed, room.clash_heard = newest, float("-inf")
        return released

    def _find(self, message: Message, now: float) -> tuple[_Room, _Run]:
        room = self._rooms.pop(message.room, None)
        if room is None:
            first = _Run(now, now)
            room = _Room(first, {message.run_id: first})
        self._rooms[message.room] = room
        if len(self._rooms) > MOST_ROOMS:
            oldest = next(iter(self._rooms))
            del self._rooms[oldest]
            self._contested.discard(oldest)
        if message.run_id not in room.runs:
            if len(room.runs) >= MOST_RUNS:
                others = [run_id for run_id, run in room.runs.items() if run is not room.followed]
                del room.runs[min(others, key=lambda run_id: room.runs[run_id].last_heard)]
            room.runs[message.run_id] = _Run(now, now)
        return room, room.runs[message.run_id]
