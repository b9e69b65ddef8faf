import json
import socket
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from pythonosc.osc_message import OscMessage

from srccount_rt.client import subscribe
from srccount_rt.events import EventDetector
from srccount_rt.readers.relay.formats import OdasTracks, osc
from srccount_rt.readers.relay.outputs import Caller, LineServer
from srccount_rt.transport.addresses import Address, parse_address
from srccount_rt.transport.keys import create_keys
from tests.helpers import json_lines, srccount, wait_until
from tests.network import LiveRoom, estimate, logged, running, status, talker, write_log

ODAS_BLOCK = """{
    "timeStamp": 25,
    "src": [
        { "id": 7, "tag": "dynamic", "x": 0.433, "y": 0.750, "z": -0.500, "activity": 0.900 },
        { "id": 0, "tag": "", "x": 0.000, "y": 0.000, "z": 0.000, "activity": 0.000 },
        { "id": 0, "tag": "", "x": 0.000, "y": 0.000, "z": 0.000, "activity": 0.000 },
        { "id": 0, "tag": "", "x": 0.000, "y": 0.000, "z": 0.000, "activity": 0.000 }
    ]
}
"""


def receiver(kind):
    own = socket.socket(type=kind)
    own.bind(("127.0.0.1", 0))
    own.settimeout(60)
    return own


def address_of(own):
    return str(Address(*own.getsockname()))


def test_a_log_goes_out_whole_in_every_protocol(tmp_path):
    source = replace(talker(7, zone="Tür"), elevation_deg=-30.0)
    log, endpoint = write_log(tmp_path / "log", logged([[source]] * 20, room="R&D [1]")), f"ipc://{tmp_path}/s"
    with (
        receiver(socket.SOCK_DGRAM) as udp,
        receiver(socket.SOCK_DGRAM) as osc_in,
        receiver(socket.SOCK_STREAM) as odas,
        subscribe(endpoint) as messages,
    ):
        odas.listen()
        outputs = [
            "--udp",
            address_of(udp),
            "--osc",
            address_of(osc_in),
            "--odas",
            address_of(odas),
            "--bind",
            endpoint,
        ]
        with running("relay", log, "--speed=20", *outputs) as relay:
            published = [messages.receive(60) for _ in range(22)]
            assert relay.finish() == 0
        lines = [json.loads(udp.recv(9999)) for _ in range(24)]
        packets = {packet.address: packet.params for packet in (OscMessage(osc_in.recv(9999)) for _ in range(44))}
        with odas.accept()[0] as connection, connection.makefile() as stream:
            tracks = stream.read()
    assert [message.seq for message in published[1:-1]] == list(range(20)) and published[-1].state == "stopped"
    assert [line["id"] for line in lines if line.get("event") == "main_talker_changed"] == [7]
    root = "/srccount/R%26D%20%5B1%5D"
    assert packets[f"{root}/talker"] == [7, 1, 60, -30, None, None, None, -30, "Tür"]
    assert (packets[f"{root}/count"], packets[f"{root}/state"]) == ([1], ["ok"])
    assert packets[f"{root}/event/main_talker_changed"] == [7, 60, "Tür", 1]
    assert ODAS_BLOCK in tracks and tracks.count("}\n{") == 19


def test_tcp_gives_the_present_first_and_an_encrypted_feed_can_be_passed_on(tmp_path):
    (public, secret), (wall_public, wall_secret) = create_keys(tmp_path / "relay"), create_keys(tmp_path / "wall")
    endpoint = f"ipc://{tmp_path}/s"
    with (
        LiveRoom(sources=[talker()]) as room,
        running(
            "relay", room.endpoint, "--tcp=127.0.0.1:0", "--bind", endpoint, "--key", secret, "--allow", wall_public
        ) as relay,
        subscribe(endpoint, key=wall_secret, server_key=public) as messages,
        subscribe(endpoint) as keyless,
    ):
        assert next(message for message in messages if message.type == "estimate").count == 1
        address = parse_address(wait_until(lambda: relay.log)[0].split()[-1], "")
        with socket.create_connection(address, 60) as client, client.makefile() as lines:
            client.sendall(b"ping\r\n")
            assert [line["type"] for line in json_lines(next(lines) + next(lines))] == ["status", "estimate"]
        assert keyless.receive(0) is None


def test_a_stalled_client_is_cut_off_and_harms_nobody():
    batch = [estimate(0, [talker(zone="z" * 10_000)])]
    with (
        closing(LineServer(Address("127.0.0.1", 0), EventDetector())) as server,
        socket.create_connection(server.address, 60) as stalled,
        socket.create_connection(server.address, 60) as healthy,
        healthy.makefile("rb") as lines,
    ):
        server.send(())
        for _ in range(2000):
            server.send(batch)
            assert next(lines).endswith(b"}\n")
        assert sum(map(len, iter(lambda: stalled.recv(1 << 20), b""))) < 15_000_000


def test_a_program_written_for_odas_may_start_late(caplog):
    with (
        receiver(socket.SOCK_STREAM) as program,
        closing(Caller(Address(*program.getsockname()), OdasTracks())) as relay,
    ):
        wait_until(lambda: relay.send([estimate()]) or "Retrying" in caplog.text)
        program.listen()
        wait_until(lambda: relay.send([estimate()]) or "Connected" in caplog.text)
        with program.accept()[0] as connection:
            assert connection.recv(9).startswith(b"{\n")


def test_a_lost_count_is_nil_in_osc_and_empty_slots_for_odas():
    tracks, items = OdasTracks(), EventDetector().update([estimate(0, [talker()]), status(state="no_device")])
    counts = [OscMessage(packet).params for item in items for packet in osc(item) if b"/count\0" in packet]
    assert counts == [[1], [None]]
    assert [json.loads(block)["src"][0]["id"] for item in items for block in tracks(item)] == [1, 0]


@given(st.lists(st.dictionaries(st.integers(1, 7), st.booleans()), max_size=10))
def test_odas_slots_keep_their_talkers_and_prefer_those_who_speak(steps):
    tracks, before = OdasTracks(), []
    for step in steps:
        (block,) = tracks(estimate(0, [talker(id, speaking=on) for id, on in step.items()]))
        ids = [slot["id"] for slot in json.loads(block)["src"]]
        assert sum(step.get(id, False) for id in ids) == min(4, sum(step.values()))
        assert all(before.index(id) == slot for slot, id in enumerate(ids) if id and id in before)
        before = ids


@pytest.mark.parametrize(
    ("options", "words"),
    [([], "say where to"), (["--tcp", "0.0.0.0:0"], "--insecure"), (["--bind", "tcp://*:*"], "--insecure")],
)
def test_nothing_listens_beyond_loopback_unasked(tmp_path, options, words):
    done = srccount("relay", write_log(tmp_path / "log", logged([[]])), *options)
    assert done.returncode == 2 and words in done.stderr
