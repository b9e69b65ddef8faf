import cmath
import math
from contextlib import ExitStack

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.optimize import linear_sum_assignment

from srccount_rt.client import subscribe
from srccount_rt.config import Config, Zone
from srccount_rt.messages import ArrayPlace, decode, encode
from srccount_rt.readers.fuse.matching import best_pairs
from srccount_rt.readers.fuse.room import FusedRoom
from srccount_rt.reports.formats import json_lines as analyzed
from tests.helpers import json_lines, srccount
from tests.network import LiveRoom, logged, running, talker, write_log

WEST, EAST = 3 + 2j, 5 + 2j
NEAR, FAR = 3.8 + 3j, 4.3 + 4j  # their bearings also cross falsely, in front of both arrays


def place(at, height_m=0.75):
    return ArrayPlace("array", at=(at.real, at.imag, height_m))


def bearing(id, point, at, speaking=True, turned_deg=0):
    return replace(talker(id, (math.degrees(cmath.phase(point - at)) + turned_deg) % 360, speaking), spread_deg=1.5)


def heard(at, people, seconds, turned_deg=0, **fields):
    """An array's log. `people` has each one's spans by their place; they stay counted for 5 s."""
    steps = [
        [
            bearing(id, point, at, any(a <= step / 10 < b for a, b in spans), turned_deg)
            for id, (point, spans) in enumerate(people.items(), 1)
            if any(a <= step / 10 < b + 5 for a, b in spans)
        ]
        for step in range(round(10 * seconds))
    ]
    return logged(steps, array=place(at), **fields)


def fuse(*logs, config=None):
    """The estimates and the statuses."""
    room, fused = FusedRoom(config or Config(), "abc"[: len(logs)], 1.8e9), []
    for step in range(1, max(map(len, logs))):
        due = [(n, message) for n, log in enumerate(logs) for message in log[step * (step > 1) : step + 1]]
        fused += room.update(due, step / 10)
    assert [decode(encode(message)) for message in fused] == fused
    return [[message for message in fused if message.type == kind] for kind in ("estimate", "status")]


def points(estimate):
    return sorted((complex(*source.position_m[:2]) for source in estimate.sources), key=abs)


def at_places(*places, within_m=0.1):
    return pytest.approx(sorted(places, key=abs), abs=within_m)


def test_timing_keeps_ghosts_from_the_false_crossings():
    people = {NEAR: [(0, 2), (3, 6)], FAR: [(1, 6)]}
    estimates, statuses = fuse(heard(WEST, people, 12), heard(EAST, dict(reversed(people.items())), 12))
    assert all(points(estimate) == at_places(NEAR, FAR) for estimate in estimates[10:110])
    assert estimates[-1].count == 0 and {status.state for status in statuses} == {"ok"}
    assert {source.id for estimate in estimates for source in estimate.sources} == {1, 2}


def test_two_who_begin_together_are_told_apart_by_where_bearings_can_meet():
    people = {2.5 + 3j: [(0, 4)], 5.5 + 3j: [(0, 4)], 4 + 1j: [(0, 4)]}
    estimates, _ = fuse(heard(WEST, people, 4), heard(EAST, dict(reversed(people.items())), 4))
    assert points(estimates[-1]) == at_places(*people)


def test_someone_who_spoke_before_the_fusing_began_is_counted():
    estimates, _ = fuse(*(heard(at, {NEAR: [(-3, -1)]}, 1) for at in (WEST, EAST)))
    assert points(estimates[0]) == at_places(NEAR)


def test_two_behind_one_another_for_one_array_are_two():
    behind = WEST + 2 * (NEAR - WEST)
    estimates, _ = fuse(heard(WEST, {NEAR: [(0, 5)]}, 5), heard(EAST, {NEAR: [(0, 3)], behind: [(3, 5)]}, 5))
    assert points(estimates[-1]) == at_places(NEAR, behind, within_m=0.15)


@pytest.mark.parametrize("point", [6.2 + 2j, 1.7 + 2.02j, 4 + 2j])
def test_someone_in_line_with_both_arrays_has_a_wide_spread(point):
    estimates, _ = fuse(*(heard(at, {point: [(0, 2)]}, 2) for at in (WEST, EAST)))
    assert points(estimates[-1]) == at_places(point, within_m=0.5)
    assert estimates[-1].sources[0].position_spread_m > 0.15


def test_a_walker_keeps_one_id_and_zones_apply():
    path = [2.5 + 3.2j + 0.05 * step for step in range(60)]
    logs = [logged([[bearing(4, point, at)] for point in path], array=place(at)) for at in (WEST, EAST, 4 + 5j)]
    estimates, statuses = fuse(*logs, config=Config(zones=(Zone("east", area=((5, 0), (9, 0), (9, 9), (5, 9))),)))
    assert [points(estimate) for estimate in estimates] == [at_places(point) for point in path]
    assert [(estimates[n].sources[0].id, estimates[n].sources[0].zone) for n in (0, -1)] == [(1, None), (1, "east")]
    assert len(statuses[0].arrays) == 3 and statuses[0].areas[0].name == "east"


def test_a_seat_stays_put_when_one_array_gives_its_id_to_the_next_talker():
    passer_by = [2.8 + 4j + 0.05 * step for step in range(30)]
    west = [[bearing(1, NEAR, WEST)]] * 60 + [[bearing(1, NEAR, WEST, False), bearing(2, p, WEST)] for p in passer_by]
    east = [[bearing(1, point, EAST)] for point in [NEAR] * 60 + passer_by]
    estimates, _ = fuse(logged(west, array=place(WEST)), logged(east, array=place(EAST)))
    assert points(estimates[-1]) == at_places(NEAR, passer_by[-1], within_m=0.2)


def test_ceiling_arrays_agree_on_someone_right_below_one():
    def overhead(at, seen):
        source = replace(bearing(1, seen, at), position_m=(seen.real, seen.imag, 1.5), position_spread_m=0.2)
        return logged([[source]] * 10, array=place(at, 2.8))

    estimates, _ = fuse(overhead(WEST, WEST + 0.03j), overhead(EAST, WEST + 0.2))
    assert points(estimates[-1]) == at_places(WEST, within_m=0.15) and estimates[-1].sources[0].position_m[2] == 1.5


def test_a_reflection_in_one_array_is_nobody_but_someone_whom_only_one_hears_counts():
    both = {NEAR: [(0, 3)]}
    estimates, _ = fuse(heard(WEST, both | {1 + 0j: [(1, 2)], 0 + 4j: [(4, 6)]}, 6), heard(EAST, both, 6))
    assert estimates[35].count == 1
    assert [source.position_m is None for source in estimates[-1].sources] == [False, True]


def test_when_an_array_goes_known_seats_keep_their_place():
    people = {NEAR: [(0, 2), (15, 17)], 4 + 1j: [(16, 17)]}
    estimates, statuses = fuse(heard(WEST, people, 3), heard(EAST, people, 17))
    assert (statuses[-1].state, statuses[-1].problems[0].code) == ("degraded", "array_missing")
    known, new = estimates[-1].sources
    assert (known.id, known.position_m) == (1, estimates[10].sources[0].position_m) and new.position_m is None


def test_with_no_array_counting_the_count_is_null():
    estimates, statuses = fuse(*(logged([None] * 40, array=place(at), state="no_signal") for at in (WEST, EAST)))
    assert estimates[-1].count is None and statuses[-1].state == "no_signal"


def test_a_wrong_rotation_is_reported_and_nobody_is_counted_twice():
    people = {NEAR: [(0, 6)]}
    estimates, statuses = fuse(heard(WEST, people, 6), heard(EAST, people, 6, turned_deg=180))
    assert [source.position_m for source in estimates[-1].sources] == [None]
    assert (statuses[-1].state, statuses[-1].problems[0].code) == ("degraded", "geometry")


def test_one_arrays_reference_serves_the_other():
    status, *silence = heard(WEST, {}, 4)
    estimates, _ = fuse([status, *(replace(e, far_end=True) for e in silence)], heard(EAST, {2j: [(0, 4)]}, 4))
    assert {(estimate.count, estimate.far_end) for estimate in estimates} == {(0, True)}


def test_logs_from_analyze_go_by_stream_time_and_others_by_time(tmp_path):
    people, paths = {NEAR: [(1, 2)], FAR: [(2, 3)]}, [tmp_path / "a", tmp_path / "b"]
    for path, at, start in zip(paths, (WEST, EAST), (1.8e9, 1.8e9 + 77), strict=True):
        path.write_bytes(analyzed(heard(at, people, 3, start=start), "take.wav"))
    by_stream_time = json_lines(srccount("fuse", *paths, "--room", "hall").stdout)
    write_log(paths[0], heard(WEST, people, 3))
    write_log(paths[1], heard(EAST, {NEAR: [(8, 9)], FAR: [(9, 10)]}, 10, start=1.8e9 - 7))
    by_time = json_lines(srccount("fuse", *paths).stdout)
    assert (by_stream_time[-1]["room"], by_stream_time[-1]["stream_time"]) == ("hall", 3.0)
    for last in (by_stream_time[-1], by_time[-1]):
        assert [complex(*source["position_m"][:2]) for source in last["sources"]] == at_places(NEAR, FAR)


def test_a_log_without_the_arrays_place_is_refused(tmp_path):
    done = srccount("fuse", write_log(tmp_path / "a", heard(WEST, {}, 1)), write_log(tmp_path / "b", logged([[]])))
    assert done.returncode == 2 and "Add `at`" in done.stderr


def test_two_live_rooms_of_one_name_become_one_feed(tmp_path):
    endpoint = f"ipc://{tmp_path}/s"
    with ExitStack() as stack:
        rooms = [stack.enter_context(LiveRoom(sources=[bearing(1, NEAR, at)], array=place(at))) for at in (WEST, EAST)]
        fusing = stack.enter_context(running("fuse", *(room.endpoint for room in rooms), "--bind", endpoint))
        messages = stack.enter_context(subscribe(endpoint))

        def next_with(condition):
            return next(m for m in iter(lambda: messages.receive(60), None) if condition(msgspec.to_builtins(m)))

        assert points(next_with(lambda m: any(s["position_m"] for s in m.get("sources", ())))) == at_places(NEAR)
        next_with(lambda m: m.get("state") == "ok")
        rooms[0].silent = True
        next_with(lambda m: m.get("state") == "degraded")
        assert fusing.end() == 0
        next_with(lambda m: m.get("state") == "stopped")


@given(st.lists(st.lists(st.integers(0, 9), min_size=2, max_size=2), min_size=1, max_size=5))
def test_two_talkers_are_matched_as_the_exact_method_would(gains):
    pairs, exact = best_pairs(gains), zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    assert sum(gains[row][column] for row, column in pairs.items()) == sum(gains[row][column] for row, column in exact)
