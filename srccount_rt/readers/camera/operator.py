"""Runs the director on a feed, and the camera on its shots."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import closing

from srccount_rt._util.text import printable, suggestion
from srccount_rt.camera_config import Camera
from srccount_rt.events import Event, EventDetector
from srccount_rt.messages import Message, Status
from srccount_rt.readers.camera.commands import Commands
from srccount_rt.readers.camera.director import Director, Shot
from srccount_rt.readers.camera.visca import Visca
from srccount_rt.readers.sources import Feed
from srccount_rt.transport.logs import LogClock

log = logging.getLogger(__name__)

LAST_SHOT_S = 2.0  # for the camera to take the last shot of a log


def shots(
    batches: Iterable[list[Message | Event]], detector: EventDetector, camera: Camera, room_name: str
) -> Iterator[Shot | None]:
    """The opening shot, and then the new one or None for each batch.

    Of several rooms it follows the one of this name, or else the first that it hears.
    """
    director, clock, zones_checked = Director(camera), LogClock(), False
    yield director.shot
    for batch in batches:
        room = detector.rooms.get(room_name) or next(iter(detector.rooms.values()), None)
        own = [item for item in batch if room and item.room == room.name]
        for item in own:
            if not isinstance(item, Event):
                clock.advance(item)
            if isinstance(item, Status) and not zones_checked:
                zones_checked = True
                _check_presets(camera, item)
        yield director.direct(room, clock.now) if room and own else None


def operate(feed: Feed, detector: EventDetector, camera: Camera, room_name: str) -> None:
    """Run until interrupted, or until the feed ends. The camera is then left as it is."""
    commands = Commands(camera)
    with closing(Visca(camera.visca or "")) as visca:
        for shot in shots(feed.batches(detector, pump=visca.pump), detector, camera, room_name):
            if shot:
                visca.show(commands.packets(shot), again=not shot.follow)
        deadline = time.monotonic() + LAST_SHOT_S
        while not visca.settled and time.monotonic() < deadline:
            time.sleep(visca.pump())


def _check_presets(camera: Camera, status: Status) -> None:
    names = [zone.name for zone in status.zones] + [area.name for area in status.areas]
    for name in sorted(camera.presets.keys() - set(names)):
        cure = suggestion(name, names) if names else "It has no zones: give it the config with them."
        log.warning("`presets` has %r, but the room has no such zone. %s", name, printable(cure))
