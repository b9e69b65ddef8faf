"""`srccount report`, and the meetings in `analyze`'s summary."""

import csv
import io
import json
import math
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from srccount_rt.cli.report import command
from srccount_rt.config import load_config
from srccount_rt.errors import InputError
from srccount_rt.messages import Area
from srccount_rt.reports import formats
from srccount_rt.reports.plot import plot
from srccount_rt.reports.summary import summary
from srccount_rt.reports.timeline import Timeline, Trace
from srccount_rt.track.zones import with_zones
from tests.helpers import srccount
from tests.network import logged, talker, write_log
from tests.readers.staged_room import seated

RELEASED_LOG = Path(__file__).parent / "stored/released.jsonl"  # from version 0.1.0's `analyze --step 0.5`
NINE = 1_803_891_600  # 2027-03-01T09:00Z


def report(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout


def meetings(*arguments):
    return json.loads(report(*arguments, "--format", "json"))


def in_turn(*sources, seconds=5):
    return [[], *([source] for source in sources for _ in range(seconds))]


def log(path, steps, start=NINE, **options):
    return write_log(path, logged(steps, step_s=1.0, start=start, **options))


def brief(meeting, *keys):
    return [tuple(seat[key] for key in keys) for seat in meeting["seats"]]


def two_meetings(gap_s=600):
    first, second = ([talker(id, 60.0 * id) for id in ids] for ids in ((1, 2, 3, 4), (3, 4, 5)))
    return in_turn(*first) + [[]] * (gap_s - 1) + in_turn(*second)


def test_a_log_of_the_released_version_gives_a_report():
    done = srccount("report", "-", "--format", "json", input=RELEASED_LOG.read_text())
    (meeting,) = json.loads(done.stdout)
    assert brief(meeting, "id", "turns", "zone", "position_m") == [(id, 2, None, None) for id in (1, 2, 3)]
    assert sum(brief(meeting, "azimuth_deg", "talk_s"), ()) == pytest.approx([60, 11, 171, 10, 294, 11], abs=1.1)


def test_ten_minutes_without_speech_end_a_meeting(tmp_path):
    apart, together = (log(tmp_path / f"{gap_s}.jsonl", two_meetings(gap_s)) for gap_s in (600, 598))
    first, second = meetings(apart)
    assert (first["start"] - NINE, first["end"] - NINE, second["start"] - first["end"]) == (1, 21, 600)
    assert brief(second, "id", "azimuth_deg", "talk_s", "turns") == [(3, 180, 5, 1), (4, 240, 5, 1), (5, 300, 5, 1)]
    assert re.findall(r"\d+ seats", report(apart)) == ["4 seats", "3 seats"]
    assert [len(meetings(together)), len(meetings(together, "--meeting-gap", 5))] == [1, 2]


def test_listening_to_a_call_does_not_end_a_meeting(tmp_path):
    status, *estimates = logged(two_meetings(), step_s=1.0)
    path = write_log(tmp_path / "a.jsonl", [status, *(replace(one, far_end=not one.count) for one in estimates)])
    assert [len(meeting["seats"]) for meeting in meetings(path)] == [5]


def test_the_summary_of_a_recording_has_its_meetings_apart():
    timeline = Timeline()
    timeline.add(logged(two_meetings(), step_s=1.0))
    lines = [line for line in summary(timeline, "day.wav", "").splitlines() if "eeting" in line]
    assert lines[0].startswith("2 meetings")
    assert lines[1:] == ["Meeting 1, 0:01 to 0:21: 4 seats.", "Meeting 2, 10:21 to 10:36: 3 seats."]


def test_positions_show_in_the_summary_the_csv_and_the_plot(tmp_path):
    areas = (Area("front row", ((0, 0), (4, 0), (4, 2))),)
    messages = logged(in_turn(seated(1, 30.0, (2.5, 1.0, 1.2)), talker(2, 200.0)), areas=areas)
    timeline, trace = Timeline(), Trace("a.wav")
    timeline.add(messages)
    trace.add(messages)
    assert re.search(r"30° +-35° +2.50, 1.00, 1.20 ±0.30 .*\n +2 +200° +0.5 s", summary(timeline, "a.wav", ""))
    header, nobody, placed, *_, unplaced = (formats.CSV_HEADER + formats.csv_lines(messages, "a")).decode().splitlines()
    assert header.endswith(",zone,elevation_deg,x_m,y_m,z_m,position_spread_m")
    assert placed.endswith(",,-35.0,2.5,1.0,1.2,0.3") and unplaced.endswith(",1,,,,,,")
    assert {row.count(",") for row in (header, nobody, placed, unplaced)} == {14}
    plot([trace], (), tmp_path / "a.svg")
    assert all(words in (tmp_path / "a.svg").read_text() for words in ("front row", "x (m)", "elevation"))


def test_seats_outlive_a_restart_and_logs_may_overlap_in_any_order(tmp_path):
    before = logged(in_turn(talker(1, 358.0), talker(2, 120.0)), step_s=1.0, start=NINE)
    after = in_turn(talker(1, 118.0), talker(2, 240.0), talker(3, 2.0))
    files = [
        log(tmp_path / "a.jsonl", after, NINE + 60, run_id="b"),
        write_log(tmp_path / "b.jsonl", before[5:]),
        write_log(tmp_path / "c.jsonl", before[:9]),
    ]
    (meeting,) = meetings(*files)
    assert brief(meeting, "id", "azimuth_deg", "talk_s", "turns") == [(1, 0, 10, 2), (2, 119, 10, 2), (3, 240, 5, 1)]


def test_recordings_in_one_log_stay_apart(tmp_path):
    runs = [logged(in_turn(talker()), 1.0, NINE + order / 10, run_id=str(order)) for order in range(2)]
    assert len(meetings(write_log(tmp_path / "a.jsonl", runs[0] + runs[1]))) == 2


def test_a_walker_s_time_is_shared_among_the_zones(tmp_path):
    path = log(tmp_path / "a.jsonl", in_turn(*[talker(zone="desk")] * 3, talker(zone="door")))
    assert brief(meetings(path)[0], "zone", "zones", "turns") == [("desk", {"desk": 15, "door": 5}, 1)]
    assert "desk 75%, door 25%" in report(path)


def test_rooms_and_days_are_chosen_in_local_time(tmp_path):
    starts = {"a": NINE - 86_400, "b": NINE, "c": NINE + 7 * 3600}
    files = [log(tmp_path / room, in_turn(talker()), start, room=room) for room, start in starts.items()]
    done = srccount("report", *files, "--day", "2027-03-01", "--format", "csv", env=os.environ | {"TZ": "JST-9"})
    assert [line[:27] for line in done.stdout.splitlines()[1:]] == ["b,2027-03-01T18:00:01+09:00"]
    assert [found["room"] for found in meetings(*files, "--since", "2027-03-01T00:00Z")] == ["b", "c"]
    assert [found["room"] for found in meetings(*files, "--room", "a", "--room", "c")] == ["a", "c"]
    assert report(*files, "--until", "2020-01-01") == "No meetings.\n"


def test_names_stay_text(tmp_path):
    name = '=1<script src="x">$a'
    path = log(tmp_path / "a.jsonl", in_turn(talker(zone=name + "\x1b[2J"), talker(2)), room=name)
    row = next(csv.DictReader(io.StringIO(report(path, "--format", "csv"))))
    assert row["room"] == "'" + name and row["zone"].startswith("'=")
    assert "\x1b" not in report(path)
    page = report(path, "--format", "html")
    assert "<script" not in page and page.count("&lt;script") == 2 and "http:" not in page
    assert re.findall(r'<path d="M(\d+) 1h(\d+)"', page) == [("0", "1001"), ("1000", "1001")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--day", "March"], "2027-03-01"),
        (["--since", "2027-03-02", "--until", "2027-03-02"], "--day"),
        (["absent.db"], "absent.db"),
        ([__file__], "no messages"),
    ],
)
def test_bad_input_is_refused(arguments, words):
    done = srccount("report", RELEASED_LOG, *arguments)
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


def zones_of(folder, steps):
    (folder / "zones.toml").write_text(report(log(folder / "a.jsonl", steps), "--format", "zones"))
    config = load_config(folder / "zones.toml")
    return config, lambda *sources: [source.zone for source in with_zones(sources, config.sectors, config.areas)]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.integers(0, 35), min_size=1, max_size=14, unique=True), st.floats(0, 9.9))
def test_each_seat_gets_its_own_sector(tmp_path_factory, tens, offset_deg):
    seats = [talker(id, 10 * ten + offset_deg) for id, ten in enumerate(tens, 1)]
    _, zones = zones_of(tmp_path_factory.mktemp("zones"), in_turn(*seats))
    for lean_deg in (-4.5, 0, 4.5):
        leaning = [replace(seat, azimuth_deg=(seat.azimuth_deg + lean_deg) % 360) for seat in seats]
        assert zones(*leaning) == [f"seat {seat.id}" for seat in seats]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 4)), min_size=1, max_size=20, unique=True), st.floats(0, 7)
)
def test_each_seat_with_a_position_gets_its_own_area(tmp_path_factory, cells, turn):
    places = [0.55 * complex(*cell) * complex(math.cos(turn), math.sin(turn)) for cell in cells]
    seats = [seated(id, 90.0, (place.real, place.imag, 1.2)) for id, place in enumerate(places, 1)]
    config, zones = zones_of(tmp_path_factory.mktemp("zones"), in_turn(*seats))
    assert not config.sectors
    for lean in (0, 0.2, -0.2, 0.2j, -0.2j):
        leaning = [seated(1, 90.0, ((place + lean).real, (place + lean).imag, 1.2)) for place in places]
        assert zones(*leaning) == [f"seat {seat.id}" for seat in seats]


def test_one_person_can_visit_every_seat_and_a_cough_gets_no_zone(tmp_path):
    visits = [step for azimuth_deg in (10.0, 100.0, 14.0, 200.0) for step in in_turn(talker(1, azimuth_deg))]
    config, zones = zones_of(tmp_path, visits + in_turn(talker(2, 300.0), seconds=1))
    assert len(config.zones) == 3
    assert zones(*(talker(1, at) for at in (12.0, 100.0, 200.0, 300.0))) == ["seat 1", "seat 2", "seat 3", None]


def test_zones_need_one_room_with_speech_in_it(tmp_path):
    with pytest.raises(InputError, match="Nobody spoke"):
        report(log(tmp_path / "quiet", [[]] * 5), "--format", "zones")
    with pytest.raises(InputError, match="--room"):
        report(*(log(tmp_path / room, in_turn(talker()), room=room) for room in "ab"), "--format", "zones")
