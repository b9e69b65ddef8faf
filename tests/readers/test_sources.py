"""A log is as good a source as a service."""

import subprocess
import sys
import time

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from srccount_rt.errors import InputError
from srccount_rt.events import EventDetector, events
from srccount_rt.readers.sources import Feed
from srccount_rt.transport.logs import read_log, with_clock
from tests.helpers import json_lines, srccount
from tests.network import as_map, logged, status, talker, write_log

TURN = logged([[talker(zone="Tür")]] * 20 + [[]] * 5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, encoding, caplog):
    log = write_log(tmp_path / "log", [*TURN, *events(TURN)])
    log.write_text(log.read_text() + "\n", encoding, newline="\r\n")
    assert list(read_log(log)) == TURN and not caplog.text


def test_damaged_lines_are_skipped_and_counted_and_a_cut_log_is_read_to_its_end(tmp_path):
    lines = [msgspec.json.encode(message) + b"\n" for message in TURN]
    lines[3], lines[4] = lines[3][:40] + b"\n", lines[4].replace(b':"room"', b':"r\xffom"')
    lines[5] = b"\0" * 100 + lines[5]
    (tmp_path / "log").write_bytes(b"".join(lines)[:-9])
    done = srccount("watch", "--json", tmp_path / "log")
    assert done.returncode == 0 and "skipped 3 damaged lines. Line 4: " in done.stderr
    assert json_lines(done.stdout) == list(map(as_map, TURN[:3] + TURN[5:-1]))


@pytest.mark.parametrize("content", [b"", b"RIFF" + bytes(range(256)) * 10_000, b'{"type": "other"}\n', None], ids=type)
def test_what_is_no_log_is_refused_at_once(tmp_path, content):
    if content is not None:
        (tmp_path / "log").write_bytes(content)
    with pytest.raises(InputError, match=r"no such log|holds no messages"):
        Feed([str(tmp_path / "log")])


def test_events_go_by_the_logs_own_clock(tmp_path):
    later = [replace(message, time=message.time + 86_400) for message in TURN[10:]]
    done = srccount("watch", "--events", "-", input=write_log(tmp_path / "log", TURN[:10] + later).read_text())
    feed = [(e["event"], e["time"]) for e in json_lines(done.stdout) if e["event"].startswith("feed")]
    assert feed == [("feed_stale", TURN[9].time + 3), ("feed_resumed", later[0].time)]


def test_widely_spaced_estimates_are_no_silence():
    assert [event.event for event in events(logged([[]] * 4, step_s=10))] == ["count_changed"]


def test_logs_of_one_room_follow_one_another_and_other_rooms_run_beside_them(tmp_path):
    logs = [TURN, logged([[]] * 25, run_id="b"), logged([[]] * 50, room="annex", start=5.0)]
    with Feed([str(write_log(tmp_path / str(n), log)) for n, log in enumerate(logs)]) as feed:
        items = [item for batch in feed.batches(EventDetector(), paced=False) for item in batch]
    assert [item for item in items if item.room == "room" and hasattr(item, "seq")] == logs[0] + logs[1]
    assert [item.event for item in items if getattr(item, "event", "").startswith("feed")] == ["feed_restarted"]


def test_a_log_plays_at_its_pace_as_if_live(tmp_path):
    with Feed([str(write_log(tmp_path / "log", TURN))], speed=5) as feed:
        began = time.time()
        played = [item for batch in feed.batches(EventDetector()) for item in batch if hasattr(item, "seq")]
    assert [replace(new, time=old.time, run_id="a") for new, old in zip(played, TURN, strict=True)] == TURN
    assert played[-1].time - began > 0.49 and played[0].run_id != "a"


@given(st.lists(st.tuples(st.sampled_from("ab"), st.floats(0, 1e11))))
def test_a_logs_clock_only_creeps_forward(stamps):
    clock = [now for now, _ in with_clock(replace(status(room=room), time=at) for room, at in stamps)]
    assert all(0 <= after - before <= 5.001 for before, after in zip([0, *clock], clock, strict=False))


def test_the_readers_load_nothing_heavy():
    modules = ", ".join(f"srccount_rt.{name}" for name in ("cli.camera", "cli.fuse", "readers.relay.outputs"))
    code = f"import sys, {modules}; print(*{{'numpy', 'numba', 'sounddevice'}} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
