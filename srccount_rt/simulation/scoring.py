"""How well the estimates of a whole clip agree with its truth. docs/accuracy.md defines each figure."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields

import numpy as np
from scipy.optimize import linear_sum_assignment

from srccount_rt.frontend.grid import WINDOW_S
from srccount_rt.messages import Estimate
from srccount_rt.simulation.labels import Spans, Truth, joined
from srccount_rt.simulation.truth import MUST_COUNT_S, Pair, agree, heard_at, match

COLLAR_S = 0.25  # around each start and end of speech, which the diarisation error leaves out


@dataclass
class Score:
    """What was seen in any number of clips. A figure that they give no grounds for is None."""

    # One value for each clip, so that each weighs the same.
    rights: list[float] = field(default_factory=list)
    counts: list[float] = field(default_factory=list)
    one_id_each: list[bool] = field(default_factory=list)
    diarisation_errors: list[float] = field(default_factory=list)
    # One for each turn; infinite if it was never flagged.
    onsets_s: list[float] = field(default_factory=list)
    # One for each source: what it claimed, and what was so.
    confidences: list[tuple[float, bool]] = field(default_factory=list)
    spreads_deg: list[tuple[float, float]] = field(default_factory=list)
    spreads_m: list[tuple[float, float]] = field(default_factory=list)

    @property
    def right(self) -> float | None:
        return _mean(self.rights)

    @property
    def count(self) -> float | None:
        return _mean(self.counts)

    @property
    def people(self) -> float | None:
        return _mean(self.one_id_each)

    @property
    def diarisation_error(self) -> float | None:
        return _mean(self.diarisation_errors)

    @property
    def onset_s(self) -> float | None:
        return _median(self.onsets_s)

    @property
    def error_deg(self) -> float | None:
        return _mean([error_deg for _, error_deg in self.spreads_deg])

    @property
    def error_m(self) -> float | None:
        return _median([error_m for _, error_m in self.spreads_m])


def pooled(scores: Iterable[Score]) -> Score:
    total = Score()
    for each in scores:
        for key in fields(Score):
            getattr(total, key.name).extend(getattr(each, key.name))
    return total


def score(truth: Truth, estimates: Sequence[Estimate], *, overhead: bool = False, from_s: float = WINDOW_S) -> Score:
    """Ids and turns are judged throughout, and the rest from `from_s` on, or at the end of a shorter clip."""
    unscored = _within(truth.unscored, np.array([estimate.stream_time for estimate in estimates]))
    estimates = [estimate for estimate, is_left_out in zip(estimates, unscored, strict=True) if not is_left_out]
    result = Score()
    if not estimates:
        return result
    times_s = np.array([estimate.stream_time for estimate in estimates])
    matches = [
        match(talkers, estimate.sources, truth.tolerance_deg, overhead)
        for talkers, estimate in zip(heard_at(truth, times_s), estimates, strict=True)
    ]
    first = int(np.searchsorted(times_s, min(from_s, times_s[-1])))
    judged = list(zip(estimates, matches, strict=True))[first:]
    result.rights.append(float(np.mean([agree(*each) for each in judged])))
    result.counts.append(float(np.mean([_counts_right(*each) for each in judged])))
    for _, pairs in judged:
        _note_sources(result, pairs)
    result.one_id_each.append(_has_one_id_each(matches))
    result.diarisation_errors += _diarisation_error(truth, estimates, times_s)
    result.onsets_s += _onsets_s(truth, matches, times_s)
    return result


def _counts_right(estimate: Estimate, pairs: list[Pair]) -> bool:
    musts = [pair.talker.must_count for pair in pairs if pair.talker]
    return estimate.count is not None and sum(musts) <= estimate.count <= len(musts)


def _note_sources(result: Score, pairs: list[Pair]) -> None:
    for talker, source, error_deg in pairs:
        if source:
            result.confidences.append((source.confidence, talker is not None))
        if source and talker:
            result.spreads_deg.append((source.spread_deg, float(error_deg)))
            if source.position_m and not math.isnan(talker.x_m):
                error_m = math.dist(source.position_m[:2], (talker.x_m, talker.y_m))
                result.spreads_m.append((source.position_spread_m or 0.0, error_m))


def _has_one_id_each(matches: list[list[Pair]]) -> bool:
    """No id is invented, nobody is left without one, and while they speak nobody has two or shares one."""
    pairs = [pair for pairs in matches for pair in pairs]
    found = [(talker, source) for talker, source, _ in pairs if talker and source]
    links = {(talker.person, source.id) for talker, source in found if talker.speaking and source.speaking}
    linked_ids = {number for _, number in links}
    links |= {(talker.person, source.id) for talker, source in found if source.id not in linked_ids}
    people, ids = {person for person, _ in links}, {number for _, number in links}
    return (
        len(links) == len(people) == len(ids)
        and ids == {pair.source.id for pair in pairs if pair.source}
        and people >= {pair.talker.person for pair in pairs if pair.talker and pair.talker.must_count}
    )


def _diarisation_error(truth: Truth, estimates: Sequence[Estimate], times_s: np.ndarray) -> list[float]:
    """Missed, false and confused speech over all speech, once each id has its best person. Empty if nobody spoke."""
    turns = [joined(label.spans) for label in truth.talkers]
    edges_s = [edge_s for spans in turns for span in spans for edge_s in span]
    clear = ~_within(tuple((edge_s - COLLAR_S, edge_s + COLLAR_S) for edge_s in edges_s), times_s)
    spoke = np.reshape([_within(spans, times_s) & clear for spans in turns], (-1, len(times_s)))  # (people, times)
    if not spoke.any():
        return []
    flags = [
        (n, source.id) for n in np.flatnonzero(clear).tolist() for source in estimates[n].sources if source.speaking
    ]
    steps, ids = np.array(flags, int).reshape(-1, 2).T
    distinct, rows = np.unique(ids, return_inverse=True)
    together = np.zeros((len(distinct), len(spoke)))  # (ids, people)
    np.add.at(together, rows, spoke.T[steps])
    right = together[linear_sum_assignment(together, maximize=True)].sum()
    due = np.maximum(spoke.sum(axis=0), np.bincount(steps, minlength=len(times_s))).sum()
    return [float((due - right) / spoke.sum())]


def _onsets_s(truth: Truth, matches: list[list[Pair]], times_s: np.ndarray) -> list[float]:
    """From the start of each turn of a second or more, after as long a pause, until its talker is flagged."""
    flagged = [
        {talker.person for talker, source, _ in pairs if talker and source and source.speaking} for pairs in matches
    ]
    onsets_s = []
    for person, label in enumerate(truth.talkers):
        for start_s, end_s in joined(label.spans, MUST_COUNT_S):
            steps = range(*np.searchsorted(times_s, (start_s, end_s), "right"))
            if end_s - start_s >= MUST_COUNT_S and steps and not _within(truth.unscored, np.array([start_s]))[0]:
                onsets_s.append(next((float(times_s[n] - start_s) for n in steps if person in flagged[n]), math.inf))
    return onsets_s


def _within(spans: Spans, times_s: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.ravel(joined(spans)), times_s, "right") % 2 == 1


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _median(values: Sequence[float]) -> float | None:
    return float(np.median(values)) if values else None
