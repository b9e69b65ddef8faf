"""What is kept of a recording's messages for its summary, its RTTM and its plot."""

import cmath
import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field

from srccount_rt.arrays.angles import wrap_deg
from srccount_rt.messages import Estimate, Message, Problem, Source

BREATH_S = 0.55  # a shorter pause does not end a turn
SILENT_WEIGHT = 1e-6  # a talker's figures come from the moments of speech, if there were any


@dataclass
class Spans:
    """Stretches of time, in order. Those with less than `bridge_s` between them are joined."""

    bridge_s: float = 1e-6
    spans: list[list[float]] = field(default_factory=list)

    def add(self, start_s: float, end_s: float) -> None:
        if self.spans and start_s - self.spans[-1][1] < self.bridge_s:
            self.spans[-1][1] = end_s
        else:
            self.spans.append([start_s, end_s])

    @property
    def total_s(self) -> float:
        return sum(end_s - start_s for start_s, end_s in self.spans)


class TalkerHistory:
    """One id over a whole recording."""

    def __init__(self, source: Source) -> None:
        self.id = source.id
        self.turns = Spans(BREATH_S)
        self.first_deg = self.last_deg = source.azimuth_deg
        self.zones: dict[str, None] = {}  # in the order of their first visit
        self._weight = self._power = self._confidence = 0.0
        self._direction = 0j

    def add(self, source: Source, start_s: float, end_s: float) -> None:
        weight = 1.0 if source.speaking else SILENT_WEIGHT
        self._weight += weight
        self._direction += cmath.rect(weight, math.radians(source.azimuth_deg))
        self._power += weight * 10 ** (source.level_db / 10)
        self._confidence += weight * source.confidence
        self.last_deg = source.azimuth_deg
        if source.zone is not None:
            self.zones[source.zone] = None
        if source.speaking:
            self.turns.add(start_s, end_s)

    @property
    def azimuth_deg(self) -> float:
        return wrap_deg(math.degrees(cmath.phase(self._direction)))

    @property
    def level_db(self) -> float:
        return 10 * math.log10(self._power / self._weight)

    @property
    def confidence(self) -> float:
        return self._confidence / self._weight


class Timeline:
    """Turns and problems. It grows with their number, not with the number of estimates."""

    def __init__(self, with_talkers: bool = True) -> None:
        self.duration_s = 0.0
        self.most_count: int | None = None
        self.talkers: dict[int, TalkerHistory] = {}
        self.problems: dict[Problem, Spans] = {}
        self.unknown = Spans()
        self._with_talkers = with_talkers
        self._current_problems: tuple[Problem, ...] = ()

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if isinstance(message, Estimate):
                self._add_estimate(message)
            else:
                self._current_problems = message.problems
                self.problems |= {problem: Spans() for problem in message.problems if problem not in self.problems}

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
        for source in estimate.sources if self._with_talkers else ():
            if source.id not in self.talkers:
                self.talkers[source.id] = TalkerHistory(source)
            self.talkers[source.id].add(source, start_s, end_s)


class Trace:
    """Every estimate, as flat rows of float32: about 2 MB for an hour of a meeting."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.counts = array("f")  # time, count or NaN
        self.sources = array("f")  # time, id, azimuth, speaking

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if isinstance(message, Estimate):
                self.counts.extend((message.stream_time, math.nan if message.count is None else message.count))
                for source in message.sources:
                    self.sources.extend((message.stream_time, source.id, source.azimuth_deg, source.speaking))
