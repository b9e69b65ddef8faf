"""Copies rooms to an MQTT broker, each through a connection of its own, so that each has a last will."""

import time
from collections import deque
from collections.abc import Collection
from contextlib import suppress

import msgspec
from paho.mqtt.client import MQTTMessage

from srccount_rt.events import Event, EventDetector, Room
from srccount_rt.messages import Estimate, MalformedMessage, Message, Status, decode_json
from srccount_rt.readers.mqtt import home_assistant
from srccount_rt.readers.mqtt.broker import TOPIC_ROOT, Broker, Connection
from srccount_rt.readers.mqtt.rivals import Rivals
from srccount_rt.readers.sources import Feed
from srccount_rt.transport.run_filter import CLASH

PUMP_S, LAST_SEND_S = 0.1, 3.0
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
        self._rivals = Rivals(room.name)
        topics = [f"{self._root}/{name}" for name in ("status", "availability", "duplicate")]  # retained, in this order
        topics += [home_assistant.BIRTH_TOPIC] * discovery
        self._connection = Connection(broker, topics, self._heard, self._connected, (self._availability, OFFLINE))

    @property
    def is_behind(self) -> bool:
        return bool(self._unsent or self._events)

    def add(self, item: Message | Event) -> None:
        if isinstance(item, Event):
            self._events.append(msgspec.json.encode(item))
            return
        if isinstance(item, Estimate):
            self._estimate = item
        elif self._rivals.clashes(time.monotonic()) and CLASH not in item.problems:
            item = msgspec.structs.replace(item, problems=(*item.problems, CLASH))
        if isinstance(item, Status) and item.state != "stopped" and self._stands_by():
            self._connection.send(f"{self._root}/duplicate", item.run_id.encode(), retain=False)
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
        if self._stands_by() or self._rivals.has_twin(time.monotonic()):
            # The room lives on through the other bridge. A twin may be leaving too; if not, it undoes our will.
            self._connection.close(with_will=not self._stands_by())
            return
        self._connection.confirms = False  # a fleet must not wait for a frozen broker room by room
        for event in self._room.go_stale():
            self.add(event)
        self.refresh()
        self._connection.close()

    def _retain(self, name: str, payload: bytes) -> None:
        topic = f"{self._root}/{name}"
        if self._retained.get(topic) != payload:
            self._retained[topic] = self._unsent[topic] = payload

    def _flush(self) -> None:
        if self._stands_by():
            self._events.clear()
            self._send_again()  # when its turn comes
        if not self._rivals.may_publish(self._room.run_id, time.monotonic()):
            return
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

    def _stands_by(self) -> bool:
        return self._rivals.stands_by(self._room.run_id, time.monotonic())

    def _connected(self) -> None:
        self._rivals.connected(time.monotonic())
        self._send_again()

    def _send_again(self) -> None:
        """A broker that restarted may have lost what was retained, and another bridge may have written over it."""
        self._unsent, self._announce = dict(self._retained), True

    def _heard(self, message: MQTTMessage) -> None:
        """The broker sends us only what others publish."""
        name, now = message.topic.removeprefix(f"{self._root}/"), time.monotonic()
        if name == "status":
            with suppress(MalformedMessage):
                status = decode_json(f"{self._room.name}/status".encode(), bytes(message.payload))
                if isinstance(status, Status) and status.state != "stopped":
                    self._rivals.heard_status(status.run_id, self._room.run_id, self._online, message.retain, now)
                if status.run_id != self._room.run_id and self._online and not message.retain:
                    self._send_again()
        elif name == "duplicate":
            if self._online and message.payload != self._room.run_id.encode():
                self._rivals.heard_duplicate(now)
        elif name == "availability":
            if message.payload != ONLINE:  # another bridge has gone, or the will of an earlier connection came late
                self._rivals.heard_offline(message.retain)
                if self._online:
                    self._send_again()
        elif message.payload == ONLINE:  # Home Assistant has started
            self._unsent |= self._discovery


def _deliver(bridges: Collection[_RoomBridge]) -> None:
    """A short log may end before the broker has answered."""
    deadline = time.monotonic() + LAST_SEND_S
    while any(room_bridge.is_behind for room_bridge in bridges) and time.monotonic() < deadline:
        time.sleep(PUMP_S)
        for room_bridge in bridges:
            room_bridge.pump()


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
        _deliver(bridges.values())
    finally:
        for room_bridge in bridges.values():
            room_bridge.close()
