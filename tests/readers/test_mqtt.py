import json
import re
import signal
import subprocess
import sys
import threading
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from srccount_rt.messages import encode
from srccount_rt.readers.mqtt.bridge import MOST_QUEUED_EVENTS
from tests.helpers import free_port, srccount, wait_until
from tests.network import (
    LiveRoom,
    estimate,
    logged,
    malformed,
    raw_publisher,
    running,
    status,
    talker,
    wait_for_map,
    web,
    write_log,
)
from tools.rig.fleet import Mosquitto, program


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path, free_port()) as broker:
        yield broker


class Observer:
    """Another program on the broker."""

    def __init__(self, broker, login=None, ca_file=None):
        self.heard = []
        subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _client, _data, message: self.heard.append(message)
        if login:
            self.client.username_pw_set(*login)
            self.client.tls_set(ca_file)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        assert subscribed.wait(60)

    def payloads(self, topic):
        return [message.payload for message in self.heard if message.topic == f"srccount/{topic}"]

    def wait_for(self, topic, **fields):
        return wait_for_map(lambda: map(json.loads, self.payloads(topic)), **fields)

    def wait_until_room_is(self, availability, room="room"):
        wait_until(lambda: self.payloads(f"{room}/availability")[-1:] == [availability])

    def configs(self):
        return [message for message in self.heard if message.topic.endswith("/config")]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()


def bridge(broker, *arguments, **options):
    return running("mqtt", "--broker", broker.address, *arguments, **options)


def test_rooms_are_retained_and_each_has_a_last_will(broker):
    with (
        LiveRoom("east", [talker()]) as east,
        LiveRoom("Salle à manger") as west,
        Observer(broker) as live,
        bridge(broker, east.endpoint, west.endpoint) as mqtt,
    ):
        for room in (east, west):
            live.wait_until_room_is(b"online", room.room)
        live.wait_for("east/event", event="talker_started", id=1)
        mqtt.process.kill()
        for room in (east, west):
            live.wait_until_room_is(b"offline", room.room)
    with Observer(broker) as late:
        late.wait_until_room_is(b"offline", "east")
        late.wait_for("east/estimate", count=1)
        late.wait_for("east/status", state="ok")
        assert not late.payloads("east/event")


def test_a_dead_room_looks_neither_occupied_nor_empty(broker):
    with LiveRoom(sources=[talker()]) as room, Observer(broker) as live, bridge(broker, room.endpoint) as mqtt:

        def newest_counts():
            return [json.loads(live.payloads(f"room/{topic}")[-1])["count"] for topic in ("estimate", "summary")]

        live.wait_until_room_is(b"online")
        for change, availability, count in [
            ({}, b"online", 1),
            ({"state": "no_device"}, b"online", None),
            ({"state": "stopped"}, b"offline", None),
            ({"state": "ok"}, b"online", 1),
            ({"silent": True}, b"offline", None),
            ({"silent": False}, b"online", 1),
        ]:
            vars(room).update(change)
            wait_until(lambda count=count: newest_counts() == [count, count])
            live.wait_until_room_is(availability)
        assert mqtt.end() == 0
        live.wait_until_room_is(b"offline")
        assert newest_counts() == [None, None]


def test_home_assistant_is_told_again_when_it_starts_and_a_late_will_is_undone(broker):
    with LiveRoom("R&D 1", [talker()]) as room, Observer(broker) as live, bridge(broker, room.endpoint):
        live.wait_until_room_is(b"online", room.room)
        summary = live.wait_for("R&D 1/summary", count=1)
        configs = live.configs()
        assert len({json.loads(message.payload)["unique_id"] for message in configs}) == len(configs) == 4
        for message in configs:
            assert re.fullmatch(r"homeassistant/(binary_)?sensor/[\w-]+/[\w-]+/config", message.topic, re.ASCII)
            config = json.loads(message.payload)
            assert (config["state_topic"], config["device"]["name"]) == ("srccount/R&D 1/summary", "R&D 1")
            assert config["availability_topic"] == "srccount/R&D 1/availability"
            assert set(re.findall(r"value_json\.(\w+)", config["value_template"])) <= summary.keys()
        live.client.publish("homeassistant/status", "online")
        wait_until(lambda: len(live.configs()) == 8)
        live.client.publish("srccount/R&D 1/availability", "offline", retain=True)
        wait_until(lambda: live.payloads("R&D 1/availability")[-2:] == [b"offline", b"online"])


def test_of_two_rooms_with_one_name_the_first_is_carried_until_it_goes(broker):
    with (
        LiveRoom(sources=[talker()], run_id="z") as first_room,
        LiveRoom(sources=[talker(1), talker(2)], run_id="b") as second_room,
        Observer(broker) as live,
        bridge(broker, first_room.endpoint) as first,
    ):
        live.wait_until_room_is(b"online")
        with bridge(broker, second_room.endpoint) as second:
            wait_until(lambda: all("both named 'room'" in "".join(mqtt.log) for mqtt in (first, second)))
            wait_until(lambda: b"duplicate_room" in live.payloads("room/status")[-1])
            assert len({json.loads(payload)["run_id"] for payload in live.payloads("room/estimate")[-10:]}) == 1
            first.end()
            wait_until(lambda: json.loads(live.payloads("room/summary")[-1])["count"] == 2)
            live.wait_until_room_is(b"online")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_replaced_bridge_leaves_the_room_as_it_is(broker, ending):
    with LiveRoom(sources=[talker()]) as room, Observer(broker) as live, bridge(broker, room.endpoint) as old:
        live.wait_until_room_is(b"online")
        with bridge(broker, room.endpoint) as new:
            wait_until(lambda: live.payloads("room/availability").count(b"online") > 1)
            old.process.send_signal(ending)
            old.finish()
            heard = len(live.payloads("room/status"))
            wait_until(lambda: len(live.payloads("room/status")) > heard + 10)
            live.wait_until_room_is(b"online")
            assert json.loads(live.payloads("room/summary")[-1])["count"] == 1
        live.wait_until_room_is(b"offline")
        assert "both named" not in "".join(old.log + new.log)


def test_a_refusal_by_the_brokers_acl_is_reported(tmp_path):
    (tmp_path / "acl").write_text("topic read #\n")
    with (
        Mosquitto(tmp_path, free_port(), f"allow_anonymous true\nacl_file {tmp_path}/acl") as broker,
        LiveRoom() as room,
        bridge(broker, room.endpoint) as mqtt,
    ):
        wait_until(
            lambda: "Allow srccount/room/# in its ACL" in "".join(mqtt.log) and "--no-discovery" in "".join(mqtt.log)
        )


def test_a_short_log_reaches_the_broker(broker, tmp_path):
    with Observer(broker) as live, bridge(broker, write_log(tmp_path / "log", logged([[talker()]] * 2))) as mqtt:
        assert mqtt.finish() == 0
        live.wait_for("room/estimate", count=1)
        live.wait_until_room_is(b"offline")


def test_an_absent_broker_gets_the_present_and_a_bounded_backlog(tmp_path):
    broker = Mosquitto(tmp_path, free_port())
    with raw_publisher() as (socket, endpoint), bridge(broker, "--no-discovery", endpoint) as mqtt:
        socket.recv()
        for frames in malformed():
            socket.send_multipart(frames)
        for seq in range(3 * MOST_QUEUED_EVENTS):
            socket.send_multipart(encode(estimate(seq, [talker(seq)])))
        wait_until(lambda: "malformed" in "".join(mqtt.log))
        mqtt.process.send_signal(signal.SIGSTOP)  # so that the observer is there first
        with broker, Observer(broker) as live:
            mqtt.process.send_signal(signal.SIGCONT)
            live.wait_for("room/event", event="talker_started", id=seq)
            live.wait_for("room/estimate", seq=seq)
            assert len(live.payloads("room/event")) < 2 * MOST_QUEUED_EVENTS  # of 600
            assert len(live.payloads("room/estimate")) < MOST_QUEUED_EVENTS
            assert {message.topic.split("/")[1] for message in live.heard} == {"room"}
    assert "can't be reached" in mqtt.log[0]


def test_tls_and_a_password_from_a_file_or_the_environment(tmp_path):
    certificate, key, users, secret = (tmp_path / name for name in ("cert.pem", "key.pem", "users", "password"))
    openssl = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -addext"
    call = [program("openssl"), *openssl.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(call, check=True, capture_output=True)
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "bridge", "sés ame"], check=True)
    secret.write_bytes("\ufeffsés ame\r\n".encode())
    settings = f"certfile {certificate}\nkeyfile {key}\npassword_file {users}"
    login = ["--ca-file", certificate, "--username", "bridge"]
    with (
        Mosquitto(tmp_path, free_port(), settings) as broker,
        LiveRoom() as room,
        Observer(broker, ("bridge", "sés ame"), certificate) as live,
    ):
        for options, env in ((["--password-file", secret], {}), ([], {"SRCCOUNT_MQTT_PASSWORD": "sés ame"})):
            with bridge(broker, room.endpoint, *login, *options, env=env):
                live.wait_until_room_is(b"online")
            live.wait_until_room_is(b"offline")
        for options, cause in ((login, "refused the login"), (["--tls"], "not trusted")):
            done = srccount("mqtt", room.endpoint, "--broker", broker.address, *options)
            assert done.returncode == 2 and cause in done.stderr


@contextmanager
def stream_of(server):
    with urllib.request.urlopen(server.url + "events", timeout=60) as stream:
        yield (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))


def test_the_page_takes_neither_old_nor_malformed_messages_for_a_live_room(broker):
    with Observer(broker) as other:

        def send(topic, payload):
            other.client.publish(f"srccount/{topic}", payload, qos=1, retain=True).wait_for_publish(60)

        old = msgspec.structs.replace(estimate(0, [talker()], "old"), time=1e9)
        send("old/estimate", msgspec.json.encode(old))
        send("old/availability", "online")
        send("dead/estimate", msgspec.json.encode(estimate(0, [talker()], "dead")))
        send("dead/availability", "offline")
        for room, payload in (("text", "{"), ("deep", '{"a":' + "[" * 100_000), ("huge", bytes(5_000_000))):
            send(f"{room}/estimate", payload)
        send("/availability", "offline")
        with web("--broker", broker.address) as server, stream_of(server) as heard:
            assert {(found["room"], found.get("event")) for found in (next(heard), next(heard))} == {
                ("old", "feed_stale"),
                ("dead", "feed_stale"),
            }
            send("live/status", msgspec.json.encode(status(room="live")))
            assert next(heard)["room"] == "live"


def test_a_fleet_reaches_one_page_again_after_the_broker_restarts():
    options = ["--rooms=5", "--seconds=1", f"--broker-port={free_port()}", f"--web-port={free_port()}"]
    call = [sys.executable, "-m", "tools.fleet", *options]
    report = subprocess.run(call, capture_output=True, text=True, check=True, cwd=Path(__file__).parents[2]).stdout
    tallies = re.findall(r"(\d+) of (\d+) estimates reached the web server", report)
    assert len(tallies) == 2 and all(reached == sent != "0" for reached, sent in tallies)
