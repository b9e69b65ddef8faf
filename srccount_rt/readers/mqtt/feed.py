"""Reads every room on an MQTT broker, as a subscription reads services."""

import select
import time

from paho.mqtt.client import MQTTMessage

from srccount_rt.client import DropLog
from srccount_rt.errors import InputError
from srccount_rt.events import STALE_S, Event, EventDetector
from srccount_rt.messages import MalformedMessage, Message, Status, check_room_name, decode_json
from srccount_rt.readers.mqtt.broker import TOPIC_ROOT, Broker, Connection
from srccount_rt.transport.run_filter import RunFilter

WAIT_S = 0.1
QUIET_S, ANSWER_S = 0.5, 2.0  # together less than it takes for a room to go stale
TOPICS = [f"{TOPIC_ROOT}/+/{name}" for name in ("availability", "status", "estimate")]  # retained ones come in order


class BrokerFeed:
    def __init__(self, broker: Broker, detector: EventDetector) -> None:
        self._detector = detector
        self._origin = str(broker.address)
        self._runs = RunFilter()
        self._dropped = DropLog()
        self._items: list[Message | Event] = []
        self._retained: list[Status] = []
        self._now = self._answered_at = 0.0
        self._asked_at: float | None = None
        self._connection = Connection(broker, TOPICS, self._heard, self._answered)

    def read(self) -> list[Message | Event]:
        """The messages that have come and their events, after a short wait."""
        socket = self._connection.client and self._connection.client.socket()
        if socket:
            select.select([socket], [], [], WAIT_S)
        else:
            time.sleep(WAIT_S)
        self._now = time.monotonic()
        self._connection.pump()
        self._ask_if_quiet()
        items, self._items = self._items, []
        return items + self._detector.update(self._runs.settle(self._now), self._now)

    @property
    def fault(self) -> str | None:
        """Why no room can be heard just now."""
        if self._connection.failures or (self._asked_at is not None and self._now - self._asked_at > ANSWER_S):
            return f"The broker at {self._origin} isn't answering, so nothing is known of the rooms."
        return None

    def take_retained(self) -> list[Status]:
        """The old statuses that have come since the last call: the last words of rooms that may be gone."""
        statuses, self._retained = self._retained, []
        return statuses

    def close(self) -> None:
        self._connection.close()

    def _ask_if_quiet(self) -> None:
        """MQTT's keep-alive takes 20 s to notice a frozen broker. Unsubscribing needs no rights, and is answered."""
        client = self._connection.client
        if client and self._connection.connected and self._asked_at is None and self._now - self._answered_at > QUIET_S:
            self._asked_at, client.on_unsubscribe = self._now, self._answered
            client.unsubscribe(f"{TOPIC_ROOT}/nothing")

    def _answered(self, *_: object) -> None:
        self._answered_at, self._asked_at = self._now, None

    def _heard(self, packet: MQTTMessage) -> None:
        self._answered()
        if not packet.payload:  # someone has cleared a retained topic
            return
        _, name, kind = packet.topic.split("/")
        try:
            if kind != "availability":
                self._admit(decode_json(f"{name}/{kind}".encode(), bytes(packet.payload)), packet.retain)
            elif packet.payload == b"offline":
                self._items += self._detector.room(check_room_name(name)).go_stale()
        except (MalformedMessage, InputError) as error:
            self._dropped.add(self._origin, error)

    def _admit(self, message: Message, retained: bool) -> None:
        room = self._detector.room(message.room)
        # A retained message may be days old. A room that is alive sends a new one within a second.
        if retained and (room.stale or abs(time.time() - message.time) > STALE_S):
            if isinstance(message, Status):
                self._retained.append(message)
            return
        for admitted in self._runs.admit(message, self._now):
            self._items += [admitted, *room.hear(admitted, self._now)]
