import math
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from srccount_rt.arrays.files import load_array
from srccount_rt.client import subscribe
from srccount_rt.errors import InputError, SrccountError
from srccount_rt.service.metrics import Metrics
from srccount_rt.service.systemd import notify_systemd
from srccount_rt.transport.keys import create_keys
from tests.helpers import free_port, one_talker, wait_until, write_wav
from tests.network import estimate, running, status, talker
from tools.rig.fleet import program

UNITS = sorted((Path(__file__).parents[2] / "config").glob("*.service"))


def scrape(port, room="room"):
    """Values by name, with the service's state under `state`."""
    text = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=60).read().decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert all(sample.name.startswith("srccount_") and sample.labels["room"] == room for sample in samples)
    (state,) = (
        sample.labels["srccount_state"] for sample in samples if sample.name == "srccount_state" and sample.value
    )
    return {sample.name.removeprefix("srccount_"): sample.value for sample in samples} | {"state": state}


def test_metrics_follow_the_messages_and_unknown_is_not_zero():
    room = 'the "big" \\ room'
    with Metrics("127.0.0.1:0", room=room) as metrics:
        assert math.isnan(scrape(metrics.port, room)["count"])
        for message in (
            status(dropped_frames=5),
            status(dropped_frames=7),
            estimate(0, [talker(), talker(2, 9.0, False)]),
        ):
            metrics.observe(message)
        metrics.observe_processing(0.25)
        wanted = {"count": 2, "speaking": 1, "state": "ok", "dropped_frames_total": 7, "processing_seconds_sum": 0.25}
        assert (wanted | {"delay_seconds_count": 1}).items() <= scrape(metrics.port, room).items()
        metrics.observe(status(state="no_device", dropped_frames=7))
        values = scrape(metrics.port, room)
        assert math.isnan(values["count"]) and values["state"] == "no_device"
        with pytest.raises(SrccountError, match=f"{metrics.port}: Address already in use"):
            Metrics(f"127.0.0.1:{metrics.port}")


def test_metrics_refuse_another_sites_name():
    with Metrics("127.0.0.1:0") as metrics, pytest.raises(urllib.error.HTTPError, match="403") as refusal:
        urllib.request.urlopen(
            urllib.request.Request(f"http://127.0.0.1:{metrics.port}/", headers={"Host": "a.example"})
        )
    refusal.value.close()


def test_metrics_beyond_loopback_need_insecure():
    with pytest.raises(InputError, match="--insecure"):
        Metrics("0.0.0.0:0")


@pytest.fixture
def notices(tmp_path, monkeypatch):
    """Stands in for systemd: a function that gives the next notice."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(200)
        monkeypatch.setenv("NOTIFY_SOCKET", manager.getsockname())
        yield lambda: set(manager.recv(1000).decode().splitlines())


def test_systemd_hears_of_each_status(notices):
    for state, more in (
        ("starting", set()),
        ("no_device", {"READY=1"}),
        ("ok", {"READY=1"}),
        ("stopped", {"STOPPING=1"}),
    ):
        notify_systemd(estimate())
        notify_systemd(status(state=state))
        assert notices() == {"WATCHDOG=1", f"STATUS={state}"} | more


def test_the_service_as_it_is_deployed(notices, tmp_path):
    """Keys, zones and metrics from a config file, under a service manager."""
    (room_public, _), (_, wall_secret) = create_keys(tmp_path / "room"), create_keys(tmp_path / "allowed" / "wall")
    endpoint, port = f"ipc://{tmp_path}/s", free_port()
    (tmp_path / "room.toml").write_text(
        f'bind = "{endpoint}"\nmetrics = "127.0.0.1:{port}"\nkey = "room.key_secret"\nallow = ["allowed"]\n'
        '[[zones]]\nname = "lectern"\nfrom_deg = 340\nto_deg = 100\n'
    )
    recording = write_wav(tmp_path / "scene.wav", one_talker(load_array("triangle")))
    with (
        running("run", "--config", tmp_path / "room.toml", "--file", recording, "--mode", "paper") as service,
        subscribe(endpoint, key=wall_secret, server_key=room_public) as messages,
        subscribe(endpoint) as keyless,
    ):
        while "READY=1" not in notices():
            pass
        assert next(message for message in messages if message.type == "status").zones[0].name == "lectern"
        values = wait_until(
            lambda: (values := scrape(port))["count"] >= 0 and values["processing_seconds_sum"] and values
        )
        assert values["state"] == "ok"
        assert keyless.receive(0.1) is None
        assert service.end() == 0


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_a_unit_is_valid_and_hardened(unit):
    analyze = program("systemd-analyze")
    verdict = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert verdict.returncode == 0 and unit.name not in verdict.stderr, verdict.stderr
    subprocess.run([analyze, "security", "--offline=true", "--threshold=25", unit], capture_output=True, check=True)
