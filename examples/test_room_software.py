"""Test room software against the real service, with a scripted room in place of an array.

    pytest examples/test_room_software.py

It needs a running PulseAudio or PipeWire server. Put your own code in place of `Camera`.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from srccount_rt.client import Subscription, subscribe
from srccount_rt.events import Event, events
from srccount_rt.messages import Message

SRCCOUNT = [sys.executable, "-m", "srccount_rt"]
SCENE = Path(__file__).parent / "scenes/short-call.toml"
PATIENCE_S = 180  # the very first start compiles
CONFIG = """
array = "room.array.toml"
zones = [
    { name = "window", from_deg = 30, to_deg = 135 },
    { name = "screen", from_deg = 135, to_deg = 225 },
    { name = "door", from_deg = 225, to_deg = 330 },
]
"""


class Camera:
    """The software under test. It shows the main talker's zone, and the whole room when there is none."""

    def __init__(self) -> None:
        self.shots: list[str] = []

    def handle(self, event: Event) -> None:
        if event.event == "main_talker_changed":
            self.shots.append(event.zone or "wide")


@contextmanager
def running(*arguments: Any, **options: Any) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([*SRCCOUNT, *arguments], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def for_a_while(subscription: Subscription) -> Iterator[Message]:
    deadline_s = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline_s:
        yield from subscription.receive_all(0.5)


@pytest.fixture
def room_events(tmp_path: Path) -> Iterator[Iterator[Event]]:
    """The events of the scene, which repeats, as the service hears it through a virtual input."""
    audio, config, name = tmp_path / "room.wav", tmp_path / "room.toml", f"scene{os.getpid()}"
    subprocess.run([*SRCCOUNT, "simulate", audio, "--scene", SCENE], check=True)
    config.write_text(CONFIG)
    options = ["--config", config, "--device", f"{name}.monitor", "--bind", "tcp://127.0.0.1:*"]
    with running("run", *options, stderr=subprocess.PIPE) as service:
        endpoint = next(line.split()[-1] for line in service.stderr if "Publishing on" in line)
        with subscribe(endpoint) as subscription:
            # The scene starts once the service is waiting for its device, so that none of it is missed.
            next(each for each in for_a_while(subscription) if each.type == "status" and each.state == "no_device")
            with running("loopback", audio, "--name", name):
                yield events(for_a_while(subscription))


def test_the_camera_follows_the_room_and_not_the_loudspeaker(room_events: Iterator[Event]) -> None:
    camera = Camera()
    for event in room_events:
        camera.handle(event)
        if event.count is None and {"window", "door"} <= set(camera.shots) and camera.shots[-1] == "wide":
            break  # muted, so the count is unknown
    else:
        pytest.fail(f"the scene never played to its end. The shots were {camera.shots}")
    assert [shot for shot in camera.shots if shot != "wide"][-2:] == ["window", "door"]
    assert "screen" not in camera.shots
