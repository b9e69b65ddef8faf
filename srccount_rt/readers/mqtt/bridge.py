"""Copies rooms to an MQTT broker, each through a connection of its own, so that each has a last will."""

import time
from collections import deque

import msgspec
from paho.mqtt.client import MQTTMessage

from srccount_rt.events import Event, EventDetector, Room
from srccount_rt.messages import Estimate, Message
from srccount_rt.readers.mqtt import home_assistant
from srccount_rt.readers.mqtt.broker import TOPIC_ROOT, Broker, Connection
from srccount_rt.readers.sources import Feed

PUMP_S = 0.1
MOST_QUEUED_EVENTS = 100
ONLINE, OFFLINE = b"online", b"offline"


class _RoomBridge:
    """While the broker is away, it keeps the newest payload of each retained topic and the latest events."""

    def __init__(self, room: Room, broker: Broker, discovery: bool) -> None:
        self._room = room
        self._root = f"{TOPIC_ROOT}/{room.name}"
        self._availability = f"{self._root}/availability"
        self._discovery = home_assistant.discovery(room.name, self._root) if discovery else {}
        self._retained = dict(self._discovery)
        self._unsent: dict[str, bytes] = {}
        self._events: deque[bytes] = deque(maxlen=MOST_QUEUED_EVENTS)
        self._estimate: Estimate | None = None
        self._online = False
        self._announce = False  # whether the availability is still to be sent
        topics = [self._availability, *([home_assistant.BIRTH_TOPIC] if discovery else [])]
        self._connection = Connection(broker, topics, self._heard, self._send_again, (self._availability, OFFLINE))

    def add(self, item: Message | Event) -> None:
        if isinstance(item, Event):
            self._events.append(msgspec.json.encode(item))
            return
        if isinstance(item, Estimate):
            self._estimate = item
        self._retain(item.type, msgspec.json.encode(item))
        self._flush()

    def refresh(self) -> None:
        """Bring the retained topics in line with what is known of the room."""
        room = self._room
        if room.estimate is None and self._estimate:
            # The broker would go on handing out the last count. Readers that saw this `seq` skip it.
            self._retain(
                "estimate", msgspec.json.encode(msgspec.structs.replace(self._estimate, count=None, sources=()))
            )
            self._estimate = None
        self._retain("summary", home_assistant.summary(room))
        online = not room.stale and not (room.status and room.status.state == "stopped")
        self._announce |= online != self._online
        self._online = online
        self._flush()

    def pump(self) -> None:
        self._connection.pump()
        self.refresh()

    def close(self) -> None:
        for event in self._room.go_stale():
            self.add(event)
        self.refresh()
        self._connection.close()

    def _retain(self, name: str, payload: bytes) -> None:
        topic = f"{self._root}/{name}"
        if self._retained.get(topic) != payload:
            self._retained[topic] = self._unsent[topic] = payload

    def _flush(self) -> None:
        send = self._connection.send
        for topic, payload in list(self._unsent.items()):
            if not send(topic, payload, retain=True):
                return
            del self._unsent[topic]
        # After the rest, so that `online` never vouches for what an earlier run left on the broker.
        if self._announce and send(self._availability, ONLINE if self._online else OFFLINE, retain=True):
            self._announce = False
        while self._events and send(f"{self._root}/event", self._events[0], retain=False):
            self._events.popleft()

    def _send_again(self) -> None:
        """A broker that restarted may have lost what was retained."""
        self._unsent, self._announce = dict(self._retained), True

    def _heard(self, message: MQTTMessage) -> None:
        if message.topic == self._availability:
            # The will of an earlier connection can come after this one said `online`. A retained one is old news.
            self._announce |= self._online and message.payload != ONLINE and not message.retain
        elif message.payload == ONLINE:  # Home Assistant has started
            self._unsent |= self._discovery


def bridge(messages: Feed, broker: Broker, detector: EventDetector, discovery: bool) -> None:
    """Run until interrupted or the feed ends, and leave every room offline."""
    bridges: dict[str, _RoomBridge] = {}
    pump_at = 0.0
    try:
        while not messages.ended:
            items = detector.update(messages.receive_all(PUMP_S))
            for name in {item.room for item in items} & detector.rooms.keys() - bridges.keys():
                bridges[name] = _RoomBridge(detector.rooms[name], broker, discovery)
            for item in items:
                if item.room in bridges:
                    bridges[item.room].add(item)
            for name in {item.room for item in items if not isinstance(item, Estimate)} & bridges.keys():
                bridges[name].refresh()
            if time.monotonic() >= pump_at:
                pump_at = time.monotonic() + PUMP_S
                for name in bridges.keys() - detector.rooms.keys():  # forgotten, past the limit on rooms
                    bridges.pop(name).close()
                for room_bridge in bridges.values():
                    room_bridge.pump()
    finally:
        for room_bridge in bridges.values():
            room_bridge.close()
