"""What the page shows of one room. `now` is on the server's steady clock."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

from srccount_rt.arrays.angles import turn_deg
from srccount_rt.events import STALE_S
from srccount_rt.messages import COUNTING_STATES, Estimate, Message, Status
from srccount_rt.readers.meetings.meeting import Ended, MeetingTracker
from srccount_rt.track.turns import LONGEST_STEP_S, ROUNDING_S

TIMELINE_S = 60.0
STROKE_DEG = 3.0  # a talker who moves further starts a new stroke
MOST_STROKES = 2000
MOST_CARD_CHARACTERS = 300
LATE_S, LATE_FOR_S = 1.0, 5.0


class ServiceClock:
    """Dates a service's messages on our clock, so that those that waited in a queue are known to be old.

    The two clocks needn't agree: the quickest message so far gives their offset.
    """

    def __init__(self) -> None:
        self.offset_s = math.inf
        self.arrived_at = self._time = -math.inf
        self._late_since: float | None = None

    def date(self, time: float, now: float) -> float:
        if now - time - self.offset_s <= LATE_S:
            self._late_since = None
        elif self._late_since is None or now - self.arrived_at > STALE_S:
            self._late_since = now
        # A queue empties quickly. If messages go back in time or stay late, the service's clock has changed.
        if time < self._time - LATE_S or (self._late_since is not None and now - self._late_since > LATE_FOR_S):
            self.offset_s, self._late_since = math.inf, None
        self._time, self.arrived_at, self.offset_s = time, now, min(self.offset_s, now - time)
        return time + self.offset_s


@dataclass(slots=True)
class _Stroke:
    start: float
    end: float
    azimuth_deg: float


class Strokes:
    """The last minute, on the service's clock. Each is of a seat, the "far end", or the time that was "heard"."""

    def __init__(self) -> None:
        self._all: deque[tuple[int | str, _Stroke]] = deque(maxlen=MOST_STROKES)
        self._growing: dict[int | str, _Stroke] = {}
        self._at = -math.inf

    def add(self, azimuths_deg: dict[int | str, float], at: float) -> None:
        if at < self._at - LATE_S:  # the clock was set back
            self._all.clear()
        unbroken = abs(at - self._at) <= LONGEST_STEP_S + ROUNDING_S
        start, growing = (self._at, self._growing) if unbroken else (at, {})
        self._at, self._growing = at, {}
        for what, azimuth_deg in azimuths_deg.items():
            stroke = growing.get(what)
            has_moved = stroke and abs(turn_deg(stroke.azimuth_deg, azimuth_deg)) > STROKE_DEG
            if not stroke or has_moved or at - stroke.start > TIMELINE_S:
                self._all.append((what, stroke := _Stroke(start, at, azimuth_deg)))
            stroke.end, self._growing[what] = at, stroke
        while self._all and self._all[0][1].end < at - TIMELINE_S:
            self._all.popleft()

    def as_lists(self, now: float) -> list[tuple[int | str, float, float, float]]:
        """What, azimuth, and the seconds since its start and its end."""
        return [
            (what, stroke.azimuth_deg, round(now - stroke.start, 2), round(now - stroke.end, 2))
            for what, stroke in self._all
            if now - stroke.end < TIMELINE_S
        ]


class RoomView:
    def __init__(self, name: str, meetings: MeetingTracker) -> None:
        self.name, self.meetings = name, meetings
        self.status: Status | None = None  # the last, however old
        self.heard_at = -math.inf
        self._estimate: Estimate | None = None
        self._estimated_at = -math.inf
        self._clock, self._strokes = ServiceClock(), Strokes()

    def hear(self, message: Message, now: float) -> list[Ended]:
        self.heard_at = self._clock.date(message.time, now)
        ended = self.meetings.hear(message)
        if self.status and self.status.run_id != message.run_id:
            self.status = self._estimate = None
        if isinstance(message, Status):
            self.status = message
            self._estimate = self._estimate if message.state in COUNTING_STATES else None
            return ended
        self._estimate, self._estimated_at = message, self.heard_at
        drawn: dict[int | str, float] = {} if message.count is None else {"heard": 0.0}
        drawn |= {"far end": 0.0} if message.far_end else {}
        drawn |= {self.meetings.seat_id(source): source.azimuth_deg for source in message.sources if source.speaking}
        self._strokes.add(drawn, message.time)
        return ended

    def is_silent(self, now: float) -> bool:
        return now - self.heard_at > STALE_S

    def state(self, now: float) -> str:
        """A status's `state`, or "offline", or "unknown" while its messages come too late to trust."""
        if self.status and self.status.state == "stopped":
            return "stopped"
        if self.is_silent(now):
            return "offline" if now - self._clock.arrived_at > STALE_S else "unknown"
        return self.status.state if self.status else "ok"

    def card(self, now: float, state: str) -> dict[str, Any]:
        """`state` is this room's, or "unknown" while the fault may be ours."""
        estimate = self._live_estimate(now, state)
        problems = self.status.problems if self.status and state != "unknown" else ()
        return {
            "name": self.name,
            "state": state,
            "problems": [(problem.detail or problem.code)[:MOST_CARD_CHARACTERS] for problem in problems[:1]],
            "silent_s": round(now - self.heard_at) if self.heard_at > -math.inf else None,
            "count": estimate.count if estimate else None,
            "sending_audio": bool(self.status and self.status.sending_audio and state != "stopped"),
            "talkers": [
                {"seat": self.meetings.seat_id(source), "azimuth_deg": source.azimuth_deg, "speaking": source.speaking}
                for source in (estimate.sources if estimate else ())
            ],
        }

    def details(self, now: float, state: str) -> dict[str, Any]:
        card, estimate, meeting = self.card(now, state), self._live_estimate(now, state), self.meetings.current
        if card["problems"] and self.status:
            card["problems"] = [problem.detail or problem.code for problem in self.status.problems]
        service_now = now - self._clock.offset_s
        return card | {
            "status": self.status,
            "estimate": estimate,
            "meeting": meeting.as_map() if meeting and not self.meetings.is_over(service_now) else None,
            "strokes": self._strokes.as_lists(service_now),
        }

    def _live_estimate(self, now: float, state: str) -> Estimate | None:
        return self._estimate if state in COUNTING_STATES and now - self._estimated_at <= STALE_S else None
