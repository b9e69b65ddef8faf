"""The messages of several arrays in, and those of one room out. Its time is whatever clock it is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from srccount_rt.config import Config
from srccount_rt.messages import COUNTING_STATES, ArrayPlace, Estimate, Message, Point, Problem, Source, State, Status
from srccount_rt.readers.fuse.matching import (
    MEETING_LOG_ODDS,
    MEMORY,
    MOST_TRACKS,
    STEP_S,
    Group,
    Track,
    bearing_of,
    crossing_of,
    match,
    widened,
)
from srccount_rt.readers.fuse.seats import Seats
from srccount_rt.stamping import Condition, Count, Stamper
from srccount_rt.track.zones import with_zones
from srccount_rt.transport.logs import spacing_s

MOST_ARRAYS = 8
STALE_S, STARTING_S, STATUS_S = 1.0, 3.0, 1.0
MOST_KNOWN = 64  # tracks of one array, with those that are long silent
FAR_END_SHARE = 0.8
DISAGREE_STEPS = 40
DISAGREE = Problem("geometry", "The arrays' bearings don't meet. Check each array's `at` and `rotation_deg`.")


@dataclass(eq=False)
class _Array:
    number: int
    name: str
    status: Status | None = None
    estimate: Estimate | None = None
    place: ArrayPlace | None = None  # as last told
    patience_s: float = STALE_S
    heard_at: float = 0.0
    estimated_at: float = 0.0
    tracks: dict[tuple[str, int], Track] = field(default_factory=dict)  # by run and id; the longest unheard first

    @property
    def at(self) -> Point | None:
        return self.place.at if self.place else None

    def is_counting(self, now: float) -> bool:
        fresh = self.estimate and self.estimate.count is not None and now - self.estimated_at <= self.patience_s
        return bool(fresh and self.at and self.status and self.status.state in COUNTING_STATES)

    def advance(self, steps: int, now: float) -> list[Track]:
        """Bring its tracks up to date. Returns those that are counted, or that spoke lately."""
        for track in self.tracks.values():
            track.speech, track.counted = track.speech << steps & MEMORY, False
        if not (self.is_counting(now) and self.estimate and self.at):
            return []
        for source in self.estimate.sources[:MOST_TRACKS]:
            key, bearing = (self.estimate.run_id, source.id), bearing_of(source, self.at)
            track = self.tracks[key] = self.tracks.pop(key, Track(self.number, self.at, source, bearing))
            track.source, track.bearing, track.counted = source, bearing, True
            track.speech |= source.speaking * ((1 << steps) - 1)
        while len(self.tracks) > MOST_KNOWN:
            del self.tracks[next(iter(self.tracks))]
        return [track for track in self.tracks.values() if track.counted or track.speech][-MOST_TRACKS:]


class FusedRoom:
    """`names` has one for each source, to show in problems. A message's `time` is `epoch` plus the clock."""

    def __init__(self, config: Config, names: Sequence[str], epoch: float) -> None:
        self.epoch = epoch
        self._names, self._stamper = names, Stamper(config)
        self._sectors, self._areas = config.sectors, config.areas
        self._arrays: dict[tuple[int, str], _Array] = {}
        self._seats = Seats()
        self._condition: Condition | None = None
        self._estimated_at: float | None = None
        self._estimate_due = self._status_due = 0.0
        self._far_end = self._disagreement = 0

    def update(self, heard: Iterable[tuple[int, Message]], now: float) -> list[Message]:
        """Take the messages that have come, each with its source's index, and return those that are due.

        Call it a few times a second, even with nothing.
        """
        estimated = False
        for source, message in heard:
            self._hear(source, message, now)
            estimated |= isinstance(message, Estimate)
        count = None
        if estimated and now >= self._estimate_due:  # whichever array is first sets the pace, so nothing waits
            self._estimate_due = max(self._estimate_due + STEP_S, now + STEP_S / 2)
            count = self._count(now)
        messages: list[Message] = []
        if (count or now >= self._status_due or not estimated) and (status := self._status(now)):
            messages.append(status)
        return [*messages, self._stamper.estimate(count, self.epoch + now)] if count else messages

    def _hear(self, source: int, message: Message, now: float) -> None:
        key = source, message.room  # one source may carry several rooms, and several may have one name
        if key not in self._arrays:
            if len(self._arrays) >= MOST_ARRAYS and not self._forget_one(now):
                return
            number = 1 + max((array.number for array in self._arrays.values()), default=0)
            self._arrays[key] = _Array(number, f"{message.room} ({self._names[source]})")
        array = self._arrays[key]
        array.heard_at = now
        if isinstance(message, Estimate):
            array.patience_s = max(STALE_S, 1.5 * spacing_s(message, array.estimate))
            array.estimate, array.estimated_at = message, now
        else:
            array.status, array.place = message, message.array or array.place

    def _forget_one(self, now: float) -> bool:
        gone = [key for key, array in self._arrays.items() if now - array.heard_at > STARTING_S]
        return bool(gone and self._arrays.pop(gone[0]))

    def _count(self, now: float) -> Count:
        steps = 1 if self._estimated_at is None else min(max(round((now - self._estimated_at) / STEP_S), 1), 100)
        self._estimated_at = now
        tracks = [array.advance(steps, now) for array in self._arrays.values()]
        counting = {a.number: a.estimate for a in self._arrays.values() if a.estimate and a.is_counting(now)}
        if not counting:
            return Count(round(now, 6))
        references = {number: one.far_end for number, one in counting.items() if one.far_end is not None}
        far_end = any(references.values()) if references else None
        self._far_end = (self._far_end << steps | bool(far_end) * ((1 << steps) - 1)) & MEMORY
        groups = [group for group in match(tracks) if not self._is_loudspeaker(group, references)]
        self._note_disagreement(groups)
        places = [complex(*array.at[:2]) for array in self._arrays.values() if array.at]
        sources: Sequence[Source] = self._seats.sources(groups, sum(places) / len(places), len(counting))
        window_s = max(estimate.window_s for estimate in counting.values())
        return Count(round(now, 6), window_s, with_zones(sources, self._sectors, self._areas), far_end)

    def _is_loudspeaker(self, group: Group, references: dict[int, bool]) -> bool:
        """An array without a reference takes the loudspeaker for a talker. Those that have one know better."""
        return bool(self._far_end) and all(
            track.array not in references
            and (track.speech & widened(self._far_end)).bit_count() >= FAR_END_SHARE * track.speech.bit_count()
            for track in group
        )

    def _note_disagreement(self, groups: Sequence[Group]) -> None:
        """One reflection may mislead an array for a turn, but a wrong rotation does so for most of them."""
        for group in groups:
            if len(group) > 1 and all(track.speaking for track in group):
                change = 1 if crossing_of(group).log_odds <= MEETING_LOG_ODDS else -1
                self._disagreement = min(max(self._disagreement + change, 0), 3 * DISAGREE_STEPS)

    def _status(self, now: float) -> Status | None:
        arrays = list(self._arrays.values())
        unheard = set(range(len(self._names))) - {source for source, _ in self._arrays}
        problems = [Problem("array_missing", f"Nothing has come from {self._names[n]}.") for n in sorted(unheard)]
        problems += [problem for array in arrays for problem in _problems(array, now)]
        problems += [DISAGREE] * (self._disagreement >= DISAGREE_STEPS)
        state: State = "degraded" if problems else "ok"
        if not any(array.is_counting(now) for array in arrays):
            heard = any(array.status and array.status.state == "no_signal" for array in arrays)
            state = "starting" if now < STARTING_S else "no_signal" if heard else "no_device"
        condition = Condition(
            state,
            () if state == "starting" else tuple(problems),
            sum(array.status.dropped_frames for array in arrays if array.status),
            arrays=tuple(array.place for array in arrays if array.place),
            sending_audio=any(array.status.sending_audio for array in arrays if array.status),
        )
        if condition == self._condition and now < self._status_due:
            return None
        self._condition, self._status_due = condition, now + STATUS_S - STEP_S / 2
        return self._stamper.status(condition, self.epoch + now)


def lacks_place(status: Status) -> bool:
    return status.state in COUNTING_STATES and not (status.array and status.array.at)


def _problems(array: _Array, now: float) -> list[Problem]:
    if array.status and lacks_place(array.status):
        return [Problem("array_missing", f"{array.name} isn't used: its array file needs `at`, its place in the room.")]
    silent = now - array.heard_at > max(STARTING_S, array.patience_s)
    own = array.status.problems if array.status and not silent else ()
    problems = [Problem(problem.code, f"{array.name}: {problem.detail}") for problem in own]
    if not array.is_counting(now):
        problems.append(Problem("array_missing", f"{array.name} isn't counting."))
    return problems
