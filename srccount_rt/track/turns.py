"""The one definition of a turn, behind events, reports and the page. Readers use this too, so it loads no NumPy.

A turn is one talker's speech, with its pauses of under a second. It lasts from the estimate before the first in which
they speak to the last in which they do, and its length is their talk time.
"""

from dataclasses import dataclass

from srccount_rt.messages import Estimate, Source

PAUSE_S = 1.0  # a breath between phrases doesn't end a turn
LONGEST_STEP_S = 1.0  # a sudden longer gap between estimates is lost audio, not speech
ROUNDING_S = 1e-6


@dataclass(slots=True, eq=False)
class Turn:
    """Its times are the run's `stream_time`."""

    source: Source  # as last counted
    start_s: float
    end_s: float

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s


class Turns:
    """Follows the estimates of one room."""

    def __init__(self) -> None:
        self.open: dict[int, Turn] = {}  # by id
        self.step_s = 0.0  # the time that the last estimate stands for
        self._previous: Estimate | None = None
        self._gap_s = 0.0

    def follow(self, estimate: Estimate | None) -> tuple[list[Turn], list[Turn]]:
        """The turns that this estimate ends, and those that it begins. None, for a broken feed, ends them all."""
        previous, self._previous = self._previous, estimate
        unbroken = estimate and previous and estimate.run_id == previous.run_id
        gap_s = estimate.stream_time - previous.stream_time if unbroken and estimate and previous else -1.0
        # A log may have a steady step of several seconds, and that is no gap.
        self.step_s = min(max(gap_s, 0.0), max(LONGEST_STEP_S, self._gap_s))
        self._gap_s = gap_s
        now_s = estimate.stream_time if estimate else 0.0
        present = {source.id: source for source in estimate.sources} if estimate else {}
        ended, begun = [], []
        for turn in list(self.open.values()):
            source = present.get(turn.source.id) if gap_s >= 0 else None
            if source:
                turn.source = source
            if not source or now_s - self.step_s * source.speaking - turn.end_s >= PAUSE_S - ROUNDING_S:
                ended.append(self.open.pop(turn.source.id))
        for source in present.values():
            if source.speaking:
                if source.id not in self.open:
                    begun.append(self.open.setdefault(source.id, Turn(source, now_s - self.step_s, now_s)))
                self.open[source.id].end_s = now_s
        return ended, begun
