import http.client
import json
import socket
import urllib.error
import urllib.request

import pytest

from srccount_rt.messages import Problem, encode
from tests.helpers import srccount, wait_until
from tests.network import LiveRoom, as_map, estimate, logged, malformed, raw_publisher, status, talker, web, write_log


def get(url, **headers):
    return urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=60)


def maps(stream):
    return (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))


def test_the_stream_has_the_present_then_messages_and_events_and_no_rubbish():
    first, second = status(), estimate(sources=[talker()])
    with raw_publisher() as (publisher, endpoint), web(endpoint) as server:
        publisher.recv()
        publisher.send_multipart(encode(first))
        with socket.create_connection(("127.0.0.1", server.port)) as stranger:
            stranger.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        with get(server.url + "events?room=room") as stream:
            heard = maps(stream)
            assert next(heard) == as_map(first)
            for frames in [*malformed(), encode(status(room="elsewhere")), encode(second)]:
                publisher.send_multipart(frames)
            assert next(heard) == as_map(second)
            assert [next(heard)["event"] for _ in range(2)] == ["count_changed", "talker_started"]
            assert server.end() == 0


def test_a_listener_that_stops_reading_is_cut_off_and_the_others_miss_nothing():
    with raw_publisher() as (publisher, endpoint), web(endpoint) as server:
        publisher.recv()
        publisher.send_multipart(encode(status()))
        with get(server.url + "events") as stalled, get(server.url + "events") as stream:
            heard = maps(stream)
            next(heard)
            for first in range(1, 200, 15):  # 40 MB in all
                burst = range(first, first + 15)
                for seq in burst:
                    publisher.send_multipart(encode(status(seq, problems=(Problem("long", "x" * 200_000),))))
                statuses = (found["seq"] for found in heard if found["type"] == "status")
                assert [next(statuses) for _ in burst] == list(burst)
            with pytest.raises((ConnectionError, http.client.IncompleteRead)):
                stalled.read()


def test_a_foreign_host_is_refused():
    with LiveRoom() as room, web(room.endpoint, "--allow-host", "wall.example") as server:
        for host in ("localhost", f"localhost:{server.port}", "[::1]:80", "Wall.example"):
            assert get(server.url, Host=host).status == 200
        for path in ("", "events", "state", "meetings", "healthz", "main.js"):
            for host in ("other.example", "127.0.0.1.other.example", "localhost@other.example", ""):
                with pytest.raises(urllib.error.HTTPError, match="403"):
                    get(server.url + path, Host=host)
        taken = srccount("web", room.endpoint, "--listen", f"127.0.0.1:{server.port}")
        assert taken.returncode == 1 and f"{server.port}: Address already in use" in taken.stderr


def test_listening_beyond_loopback_needs_insecure():
    done = srccount("web", "--listen", "0.0.0.0:0")
    assert done.returncode == 2 and "--insecure" in done.stderr


def test_a_log_plays_on_the_page_and_the_server_outlasts_it(tmp_path):
    with web(write_log(tmp_path / "a.jsonl", logged([[talker()]] * 6))) as server:

        def meeting():
            return (json.load(get(server.url + "state"))["room"] or {}).get("meeting") or {"seats": []}

        wait_until(lambda: [seat["talk_s"] for seat in meeting()["seats"]] == [0.5])
        assert json.load(get(server.url + "healthz")).items() >= {"faults": [], "rooms": 1}.items()
        assert server.end() == 0
    assert [file.name for file in tmp_path.iterdir()] == ["a.jsonl"]
