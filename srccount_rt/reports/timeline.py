"""What is kept of a recording's messages for its summary, its RTTM and its plot."""

import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field

from srccount_rt.messages import Estimate, Message, Problem, Source, Status
from srccount_rt.readers.meetings.meeting import GAP_S, Meeting, MeetingTracker, Minutes
from srccount_rt.track.turns import ROUNDING_S


@dataclass
class Spans:
    """Stretches of time, in order. Those that touch are joined."""

    spans: list[list[float]] = field(default_factory=list)

    def add(self, start_s: float, end_s: float) -> None:
        if self.spans and start_s - self.spans[-1][1] < ROUNDING_S:
            self.spans[-1][1] = end_s
        else:
            self.spans.append([start_s, end_s])

    @property
    def total_s(self) -> float:
        return sum(end_s - start_s for start_s, end_s in self.spans)


class Sound:
    """How a seat was heard while it spoke."""

    def __init__(self, first_deg: float) -> None:
        self.first_deg = self.last_deg = first_deg
        self._estimates, self._power, self._confidence = 0, 0.0, 0.0

    def add(self, source: Source) -> None:
        self._estimates += 1
        self._power += 10 ** (source.level_db / 10)
        self._confidence += source.confidence
        self.last_deg = source.azimuth_deg

    @property
    def level_db(self) -> float:
        return 10 * math.log10(self._power / self._estimates)

    @property
    def confidence(self) -> float:
        return self._confidence / self._estimates


class Timeline:
    """Turns and problems, in `stream_time`. It grows with their number, not with the number of estimates."""

    def __init__(self, with_talkers: bool = True, gap_s: float | None = None) -> None:
        self.duration_s = 0.0
        self.most_count: int | None = None
        self.sounds: dict[tuple[Meeting, int], Sound] = {}  # by meeting and id
        self.problems: dict[Problem, Spans] = {}
        self.unknown = Spans()
        self._tracker, self._minutes = MeetingTracker(gap_s or GAP_S), Minutes(with_turns=True)
        self._with_talkers = with_talkers
        self._current_problems: tuple[Problem, ...] = ()

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if isinstance(message, Estimate):
                self._add_estimate(message)
            else:
                self._current_problems = message.problems
                self.problems |= {problem: Spans() for problem in message.problems if problem not in self.problems}

    def meetings(self) -> list[Meeting]:
        """For when the recording has ended: its open turns end too."""
        self._minutes.add(self._tracker.interrupt())
        return self._minutes.meetings

    def _add_estimate(self, estimate: Estimate) -> None:
        """An estimate stands for the time since the one before it."""
        start_s, end_s = self.duration_s, estimate.stream_time
        self.duration_s = end_s
        for problem in self._current_problems:
            self.problems[problem].add(start_s, end_s)
        if estimate.count is None:
            self.unknown.add(start_s, end_s)
        else:
            self.most_count = max(self.most_count or 0, estimate.count)
        if not self._with_talkers:
            return
        self._minutes.add(self._tracker.hear(estimate, now=end_s))
        for source in estimate.sources:
            if source.speaking and (meeting := self._tracker.current):
                if (meeting, source.id) not in self.sounds:
                    self.sounds[meeting, source.id] = Sound(source.azimuth_deg)
                self.sounds[meeting, source.id].add(source)


class Trace:
    """Every estimate, as flat rows of float32 with NaN for what is unknown: about 3 MB for an hour of a meeting."""

    COLUMNS = ("time", "id", "speaking", "azimuth_deg", "elevation_deg", "x_m", "y_m", "position_spread_m")

    def __init__(self, name: str) -> None:
        self.name = name
        self.status: Status | None = None
        self.counts = array("f")  # time, count
        self.sources = array("f")  # COLUMNS

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if isinstance(message, Status):
                self.status = message
                continue
            self.counts.extend((message.stream_time, math.nan if message.count is None else message.count))
            for source in message.sources:
                x_m, y_m, _ = source.position_m or (None, None, None)
                figures = source.azimuth_deg, source.elevation_deg, x_m, y_m, source.position_spread_m
                self.sources.extend((message.stream_time, source.id, source.speaking))
                self.sources.extend(math.nan if figure is None else figure for figure in figures)
