"""The server's view of rooms, on a clock that the tests set."""

import gc

import pytest
from msgspec.structs import replace

from srccount_rt.readers.web.board import Board, News
from tests.network import estimate, talker


def heard(board, now, sent_at, sources=(), clock_s=1.8e9):
    message = replace(estimate(round(10 * sent_at), sources), time=clock_s + sent_at)
    board.update(News([message]), now)
    return shown(board, now)


def shown(board, now):
    room = board.snapshot(now, (), "")["room"]
    return room["state"], room["count"]


def test_a_backlog_is_old_news_and_the_room_is_blamed_only_later():
    board = Board(0)
    assert heard(board, 0, 0, [talker()]) == ("ok", 1)
    assert shown(board, 20) == ("unknown", None)
    assert {heard(board, 20, step / 10, [talker()]) for step in range(1, 100)} == {("unknown", None)}
    for now in range(21, 31):
        board.update(News(()), now)
    assert shown(board, 30) == ("offline", None)
    assert board.snapshot(30, (), "")["room"]["meeting"]["seats"][0]["talk_s"] == 9.9


def test_a_freeze_after_a_late_message_is_not_taken_for_a_change_of_clock():
    board = Board(0)
    assert [heard(board, now, sent_at)[1] for now, sent_at in ((0, 0), (1.9, 0.1), (20, 0.2))] == [0, 0, None]


def test_a_room_whose_messages_come_late_is_not_called_offline_and_keeps_its_turn():
    board = Board(0)
    assert [heard(board, now, now / 10, [talker()]) for now in range(7)][-1] == ("unknown", None)
    assert board.snapshot(6, (), "")["room"]["meeting"]["seats"][0].items() >= {"talk_s": 0.6, "turns": 1}.items()


@pytest.mark.parametrize("step_s", [-3600, -2, 3600])
def test_a_service_whose_clock_is_set_stays_live(step_s):
    board = Board(0)
    assert {heard(board, now, now, clock_s=1.8e9 + step_s * (now > 5)) for now in range(20)} == {("ok", 0)}


def test_a_service_whose_clock_runs_slow_stays_live():
    board = Board(0)
    assert {heard(board, now, now * 0.99) for now in range(1000)} == {("ok", 0)}


def test_a_meeting_leaves_the_page_ten_minutes_after_its_last_turn():
    board = Board(0)
    heard(board, 0, 0, [talker()])
    assert [bool(board.snapshot(now, (), "")["room"]["meeting"]) for now in (590, 610)] == [True, False]


def test_hours_of_talk_take_no_more_memory_than_minutes():
    board, objects = Board(0), []
    for now in range(0, 3 * 3600):
        board.update(News([replace(estimate(10 * now, [talker(now // 3 % 5, now * 7.0 % 360)]), time=now)]), now)
        if now in (600, 3 * 3600 - 1):
            gc.collect()
            objects.append(len(gc.get_objects()))
    assert objects[1] - objects[0] < 100
