import io
import json
import os
import pty
import re
import select
from contextlib import ExitStack

import pytest
from msgspec.structs import replace
from rich.console import Console

from srccount_rt.events import EventDetector
from srccount_rt.messages import Problem, Sector, encode
from srccount_rt.readers.terminal import compass, room_line, room_view
from tests.helpers import SRCCOUNT, wait_until
from tests.network import LiveRoom, as_map, estimate, malformed, raw_publisher, running, status, talker
from tools.rig.fleet import child


def test_json_prints_each_good_message_as_a_line():
    sent = [status(), estimate(sources=[talker()])]
    with raw_publisher() as (socket, endpoint), running("watch", "--json", endpoint) as watch:
        socket.recv()
        for frames in [*malformed(), *map(encode, sent)]:
            socket.send_multipart(frames)
        watch.wait_for(type="estimate")
        assert watch.end() == 0
    assert list(map(json.loads, watch.lines)) == list(map(as_map, sent))


def test_events_are_lines_of_json():
    with (
        LiveRoom(sources=[talker(zone="lectern")]) as room,
        running("watch", "--events", "--hold=0.2", room.endpoint) as watch,
    ):
        assert watch.wait_for(event="main_talker_changed")["zone"] == "lectern"
    assert {json.loads(line)["type"] for line in watch.lines} == {"event"}


def test_a_pipe_gets_a_line_for_each_change():
    with LiveRoom(sources=[talker()]) as room, running("watch", room.endpoint) as watch:
        wait_until(lambda: "room: 1 talker; listening" in "".join(watch.lines))
        room.state = "no_device"
        wait_until(lambda: "room: count unknown; no microphone array" in watch.lines[-1])
    assert len(watch.lines) < 5


def screen_with(words, *endpoints):
    """What a terminal has been sent, without colours, once it holds these words."""
    ours, theirs = pty.openpty()
    sent = bytearray()

    def screen():
        while select.select([ours], [], [], 0)[0]:
            sent.extend(os.read(ours, 65536))
        text = re.sub("\x1b\\[[0-9;]*m", "", sent.decode(errors="replace"))
        return all(word in text for word in words) and text

    with ExitStack() as stack:
        for descriptor in (ours, theirs):
            stack.callback(os.close, descriptor)
        env = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
        stack.enter_context(child([*SRCCOUNT, "watch", *endpoints], stdout=theirs, env=env))
        return wait_until(screen)


def test_a_terminal_shows_talkers_and_health_and_names_stay_text():
    with LiveRoom("[bold]A", [talker(7, 123.0, zone="[/x]\x1b]0;title\x07")]) as room, LiveRoom("Annex") as annex:
        room.state, room.problems = "degraded", (Problem("clipping", "channel 2 clips"),)
        assert "\x1b]0" not in screen_with(["[bold]A", "[7]", "123°", "[/x]", "channel 2 clips"], room.endpoint)
        assert "directions" in screen_with(["[bold]A", "Annex", "123°", "clips"], room.endpoint, annex.endpoint)


@pytest.mark.parametrize("width", [80, 120])
def test_a_room_shows_elevation_position_the_far_end_and_that_audio_is_sent(width):
    source = replace(talker(zone="lectern"), elevation_deg=-41.6, position_m=(3.04, 12.5, 1.2))
    detector, console = EventDetector(), Console(width=width, file=io.StringIO())
    detector.update([replace(status(), sending_audio=True), replace(estimate(0, [source]), far_end=True)])
    console.print(room_view(detector.rooms["room"], width))
    for words in ("-42°", "3.0, 12.5", "lectern", "far end speaking", "audio is being sent"):
        assert words in console.file.getvalue()
    assert "audio is being sent" in room_line(detector.rooms["room"])


def test_the_compass_has_zero_to_the_right_and_ninety_above():
    rows = compass([talker(5, 90.0, False), talker(6, 0.0, False)], [Sector("door", 170, 200, True)]).plain.splitlines()
    places = {letter: (y, x) for y, row in enumerate(rows) for x, letter in enumerate(row)}
    assert places["5"][0] < places["+"][0] and places["5"][1] == places["+"][1]
    assert places["6"][0] == places["+"][0] and places["6"][1] > places["+"][1]
    assert places["×"][1] < places["+"][1]
