import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srccount_rt.track.turns import Turns
from tests.network import estimate, talker


def spans(estimates):
    turns = Turns()
    ended = [turn for item in [*estimates, None] for turn in turns.follow(item)[0]]
    return [(round(turn.start_s, 3), round(turn.end_s, 3)) for turn in ended]


def played(pattern, step=1):
    """A mark for each estimate: # speaks, . is counted but silent, _ is not counted, ? is unknown, a space is lost."""
    sources = {"#": [talker()], ".": [talker(speaking=False)], "_": [], "?": None}
    return [estimate(index * step, sources[mark]) for index, mark in enumerate(pattern) if mark != " "]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("_###.........##...", [(0, 1.4)]),
        ("_###..........##...", [(0, 0.3), (1.3, 1.5)]),
        ("_###_##", [(0, 0.3), (0.4, 0.6)]),
        ("_###?##", [(0, 0.3), (0.4, 0.6)]),
        ("_###   ##", [(0, 0.8)]),
        ("_###" + " " * 100 + "##", [(0, 0.3), (9.4, 10.5)]),
    ],
)
def test_a_second_of_silence_or_of_lost_audio_ends_a_turn(pattern, expected):
    assert spans(played(pattern)) == expected


def test_a_log_with_a_long_step_keeps_its_talk_time():
    assert spans(played("__###.#", step=20)) == [(2, 8), (10, 12)]


def test_a_new_run_ends_every_turn():
    assert spans([*played("_###"), *(estimate(seq, [talker()], run_id="b") for seq in (4, 5))]) == [
        (0, 0.3),
        (0.4, 0.5),
    ]


@settings(derandomize=True, deadline=None)
@given(st.text("#._? ", max_size=80))
def test_turns_never_overlap_and_hold_all_speech(pattern):
    found = spans(played(pattern))
    edges = [edge for span in found for edge in span]
    assert edges == sorted(edges)
    for index in (index for index, mark in enumerate(pattern) if mark == "#"):
        assert any(start_s <= index / 10 <= end_s for start_s, end_s in found)
