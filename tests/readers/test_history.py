"""`web --history`, and reports from it."""

import json
import sqlite3
import time
from contextlib import closing
from urllib.request import urlopen

import pytest

from srccount_rt.errors import InputError
from srccount_rt.readers.meetings.history import DAY_S, History, Query, read_meetings
from srccount_rt.readers.meetings.meeting import MeetingTracker
from tests.helpers import srccount, wait_until
from tests.network import logged, talker, web, write_log
from tests.readers.staged_room import StagedRoom, seated
from tests.reports.test_report import in_turn, report, two_meetings


def read(path):
    return read_meetings(path, Query())


def turns_of(messages):
    tracker = MeetingTracker()
    return [ended for message in messages for ended in tracker.hear(message)] + tracker.interrupt()


def a_meeting(days_ago=0.0, room="room"):
    return turns_of(logged(in_turn(talker()), 1.0, time.time() - days_ago * DAY_S, room))


def test_a_kill_loses_only_the_open_turn_and_the_next_server_takes_the_meeting_up(tmp_path):
    path = tmp_path / "a?b #1.db"

    def shown(server):
        meeting = (json.load(urlopen(server.url + "state", timeout=60))["room"] or {}).get("meeting")
        return [seat["id"] for seat in meeting["seats"]] if meeting else []

    with StagedRoom() as room:
        with web(room.endpoint, "--history", path) as server:
            wait_until(lambda: json.load(urlopen(server.url + "healthz", timeout=60))["heard"])
            assert json.load(urlopen(server.url + "meetings", timeout=60)) == read(path) == []  # readers come and go
            room.play(in_turn(talker(1, 0.0), talker(2, 90.0)))
            room.sources = [talker(3, 180.0)]
            wait_until(lambda: shown(server) == [1, 2, 3] and any(len(found.seats) >= 2 for found in read(path)))
            server.process.kill()
        assert [round(seat.talk_s) for seat in read(path)[0].in_order()][:2] == [5, 5]
        with web(room.endpoint, "--history", path) as server:
            wait_until(lambda: shown(server) == [1, 2, 3])
            assert server.end() == 0
    (meeting,) = json.loads(srccount("report", path, "--format", "json").stdout)
    assert [seat["id"] for seat in meeting["seats"]] == [1, 2, 3]
    assert list(tmp_path.iterdir()) == [path] and path.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(path)) as database:
        assert [database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("user_version", "journal_mode")] == [
            1,
            "wal",
        ]


def test_a_history_reports_what_the_log_does(tmp_path):
    steps = two_meetings() + in_turn(seated(6, 10.0, (1.0, 2.0, 1.2), zone="'; --"), talker(3, 180.0, zone="b"))
    messages = logged(steps, 1.0, time.time())
    with closing(History(tmp_path / "h.db")) as history:
        history.save(turns_of(messages))
    log = write_log(tmp_path / "a.jsonl", messages)
    for name in ("table", "json", "csv", "html", "zones"):
        assert report(history.path, "--format", name) == report(log, "--format", name)
    with pytest.raises(InputError, match="--meeting-gap is for logs"):
        report(history.path, "--meeting-gap", 5)


def test_old_meetings_leave_no_trace_and_the_file_remembers_how_old(tmp_path):
    path = tmp_path / "h.db"
    with closing(History(path, keep_days=365)) as history:
        history.save(a_meeting(400, "ancient") + a_meeting(200, "older") + a_meeting(1, "recent"))
    History(path).close()
    assert [meeting.room for meeting in read(path)] == ["recent", "older"]
    with closing(History(path, keep_days=30)) as history:
        history.save(())
        assert not any(b"older" in file.read_bytes() for file in tmp_path.iterdir())
    with closing(sqlite3.connect(path)) as database:
        assert (
            database.execute("SELECT count(*) FROM turns UNION ALL SELECT count(*) FROM seats").fetchall() == [(1,)] * 2
        )


def test_turns_wait_while_the_file_is_locked(tmp_path):
    with closing(History(tmp_path / "h.db")) as history, closing(sqlite3.connect(history.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        history.save(a_meeting())
        assert "locked" in history.fault and not history.meetings(Query())
        other.rollback()
    assert history.fault is None and len(history.meetings(Query())) == 1


def test_a_meeting_that_never_ends_is_cut_each_day():
    turns = turns_of(logged([[talker()]] * 3000, step_s=60.0))
    meetings = dict.fromkeys(turn.meeting for turn in turns)
    assert [round((meeting.end - meeting.start) / 3600) for meeting in meetings] == [24, 24, 2]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("PRAGMA user_version = 2", "version 2"),
        ("PRAGMA application_id = 0", "not a srccount history"),
        (None, "not a srccount history"),
    ],
)
@pytest.mark.parametrize("use", [History, read])
def test_newer_and_foreign_files_are_refused_untouched(tmp_path, script, words, use):
    path = tmp_path / "h.db"
    if script:
        History(path).close()
        with closing(sqlite3.connect(path)) as database:
            database.execute(script)
    else:
        path.write_text("the minutes\n")
    before = path.read_bytes(), path.stat().st_mtime_ns
    with pytest.raises(InputError, match=words):
        use(path)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before and list(tmp_path.iterdir()) == [path]


def test_a_missing_folder_and_a_damaged_file_are_explained(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        History(tmp_path / "absent" / "h.db")
    History(path := tmp_path / "h.db").close()
    path.write_bytes(path.read_bytes()[:5000])
    for use in (History, read):
        with pytest.raises(InputError, match="malformed"):
            use(path)
