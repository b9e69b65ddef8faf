import pytest
from hypothesis import given
from hypothesis import strategies as st

from srccount_rt.events import Event, EventDetector, events
from srccount_rt.pipeline import Pipeline
from tests.helpers import RING, near, one_talker
from tests.network import estimate, status, talker


class Meeting:
    def __init__(self, **settings):
        self.detector, self.step = EventDetector(**settings), 0

    def hear(self, *messages):
        return [item for item in self.detector.update(messages, self.step / 10) if isinstance(item, Event)]

    def play(self, steps, sources):
        found = []
        for _ in range(steps):
            self.step += 1
            found += self.hear(estimate(self.step, sources))
        return found

    def wait(self, steps):
        self.step += steps
        return self.hear()


def brief(found):
    return [(event.event, event.count if event.event == "count_changed" else event.id) for event in found]


def main_talkers(found):
    return [(event.id, event.zone) for event in found if event.event.startswith("main_")]


def pair(first, second):
    return [talker(1, 0.0, first, "lectern"), talker(2, 180.0, second, "back")]


def test_a_turn_from_start_to_silence():
    meeting = Meeting()
    assert brief(meeting.play(5, [])) == [("count_changed", 0)]
    assert brief(meeting.play(14, [talker()])) == [("count_changed", 1), ("talker_started", 1)]
    assert brief(meeting.play(1, [talker()])) == [("main_talker_changed", 1)]
    assert meeting.play(9, [talker(speaking=False)]) + meeting.play(5, [talker()]) == [], "a breath"
    assert brief(meeting.play(10, [talker(speaking=False)])) == [("talker_stopped", 1)]
    assert brief(meeting.play(1, [])) == [("count_changed", 0), ("main_talker_changed", None)]


def test_neither_coughs_nor_talking_over_someone_take_the_floor():
    meeting = Meeting()
    assert main_talkers(meeting.play(20, pair(True, False))) == [(1, "lectern")]
    for _ in range(3):
        assert not main_talkers(meeting.play(8, pair(False, True)) + meeting.play(10, pair(False, False)))
    assert not main_talkers(meeting.play(50, pair(True, True)))


def test_speech_with_short_pauses_takes_the_floor():
    meeting = Meeting()
    meeting.play(20, pair(True, False))
    found = [
        event
        for _ in range(3)
        for steps, on in ((7, True), (2, False))
        for event in meeting.play(steps, pair(False, on))
    ]
    assert main_talkers(found) == [(2, "back")]


def test_the_floor_passes_straight_to_whoever_is_already_speaking():
    meeting = Meeting()
    meeting.play(20, pair(True, False))
    found = meeting.play(38, pair(False, False)) + meeting.play(12, pair(False, True))
    assert main_talkers(found + meeting.play(10, pair(False, True)[1:])) == [(2, "back")]


@pytest.mark.parametrize("speaking", [[True] * 5 + [False] * 6, [True] * 5 + [False, True] * 15])
def test_the_floor_is_nobodys_if_they_dont_take_it(speaking):
    meeting = Meeting()
    meeting.play(20, pair(True, False))
    assert main_talkers([e for on in speaking for e in meeting.play(1, pair(False, on)[1:])]) == [(None, None)]


def test_a_pipelines_messages_give_events():
    found = events(Pipeline(RING).push(one_talker()))
    assert [near(event.azimuth_deg, 60) for event in found if event.event == "main_talker_changed"] == [True]


def test_the_hold_time_can_be_set():
    meeting = Meeting(hold_s=4)
    assert not main_talkers(meeting.play(40, [talker()]))
    assert main_talkers(meeting.play(1, [talker()])) == [(1, None)]


def test_the_main_talker_is_followed_to_another_zone_but_not_along_its_edge():
    meeting = Meeting()
    meeting.play(20, [talker(zone="lectern")])
    for _ in range(3):
        assert meeting.play(5, [talker(zone="board")]) + meeting.play(1, [talker(zone="lectern")]) == []
    (moved,) = meeting.play(30, [talker(zone="board")])
    assert (moved.event, moved.id, moved.zone) == ("main_talker_moved", 1, "board")


LOST = [("count_changed", None), ("talker_stopped", 1), ("main_talker_changed", None)]


def test_a_fault_makes_the_count_unknown_even_if_no_estimate_follows():
    meeting = Meeting()
    meeting.play(20, [talker()])
    assert brief(meeting.hear(status(state="no_device"))) == LOST


def test_a_count_expires_if_only_statuses_go_on():
    meeting = Meeting()
    meeting.play(20, [talker()])
    meeting.step += 35
    assert brief(meeting.hear(status())) == LOST


def test_a_feed_goes_stale_once_and_resumes():
    meeting = Meeting()
    meeting.play(20, [talker()])
    assert meeting.wait(25) == []
    assert brief(meeting.wait(10)) == [*LOST, ("feed_stale", None)]
    assert meeting.wait(100) == []
    assert brief(meeting.play(1, [])) == [("feed_resumed", None), ("count_changed", 0)]


def test_a_restart_ends_the_old_talkers():
    meeting = Meeting()
    meeting.play(20, [talker()])
    found = meeting.hear(estimate(0, [talker()], run_id="b"))
    assert brief(found) == [*LOST, ("feed_restarted", None), ("count_changed", 1), ("talker_started", 1)]
    assert [event.run_id for event in found] == [*"aaabbb"]


@given(
    st.lists(st.tuples(st.integers(1, 20), st.none() | st.dictionaries(st.integers(0, 3), st.booleans())), max_size=12)
)
def test_every_start_has_one_stop(scenes):
    meeting, found = Meeting(), []
    for steps, speaking in scenes:
        sources = None if speaking is None else [talker(number, speaking=on) for number, on in speaking.items()]
        found += meeting.play(steps, sources)
    found += meeting.wait(40)
    for number in range(4):
        own = [event.event for event in found if event.id == number and event.event.startswith("talker_")]
        assert own == ["talker_started", "talker_stopped"] * (len(own) // 2)
    assert main_talkers(found)[-1:] in ([], [(None, None)])
