import shutil
import subprocess
import sys
from pathlib import Path

from srccount_rt.messages import encode
from tests.helpers import wait_until
from tests.network import LiveRoom, estimate, raw_publisher, running, status, talker
from tools.rig.fleet import program

EXAMPLES = Path(__file__).parents[1] / "examples"


def send_meeting(socket):
    """Six seconds from the window, a cough at the screen, and three seconds from the door."""
    socket.recv()
    zones = {1: "window side", 2: "screen", 3: "door side"}
    for seq, floor in enumerate([1] * 61 + [2] * 5 + [3] * 30):
        sources = [talker(seat, 100.0 * seat, seat == floor, zone) for seat, zone in zones.items()]
        socket.send_multipart(encode(estimate(seq, sources)))
    socket.send_multipart(encode(status(state="stopped")))


def test_talk_time_adds_up_for_each_seat():
    with (
        raw_publisher() as (socket, endpoint),
        running(EXAMPLES / "talk_time.py", endpoint, command=[sys.executable]) as tally,
    ):
        send_meeting(socket)
        assert tally.finish() == 0
    assert tally.lines == [
        "talker 1 (window side): 6.0 s, 63%\n",
        "talker 3 (door side): 3.0 s, 32%\n",
        "talker 2 (screen): 0.5 s, 5%\n",
    ]


def test_javascript_reads_the_socket_with_none_of_our_code(tmp_path):
    for name in ("package.json", "subscriber.mjs"):
        shutil.copy(EXAMPLES / name, tmp_path)
    install = [program("npm"), "install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(install, cwd=tmp_path, check=True, capture_output=True)
    with (
        LiveRoom(sources=[talker(1, 60.0), talker(2, 200.0)]) as room,
        running(tmp_path / "subscriber.mjs", room.endpoint, command=[program("node")]) as node,
    ):
        wait_until(lambda: "count 2 60° 200°\n" in node.lines)
        room.state = "no_device"
        wait_until(lambda: node.lines[-1] == "count unknown\n")
