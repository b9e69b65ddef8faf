"""A connection to an MQTT broker that comes back by itself."""

import logging
import os
import random
import secrets
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from srccount_rt.errors import InputError
from srccount_rt.messages import MOST_MESSAGE_BYTES
from srccount_rt.transport.addresses import is_loopback, parse_address

log = logging.getLogger(__name__)

TOPIC_ROOT = "srccount"
PASSWORD_VARIABLE = "SRCCOUNT_MQTT_PASSWORD"
MOST_PASSWORD_CHARACTERS = 16_000  # MQTT allows 65,535 bytes
KEEPALIVE_S = 10  # a broker sends the last will after one and a half of these
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 5.0
MOST_READ_AT_ONCE = 5000
CONFIRM_S = 10.0  # a broker refuses in silence at QoS 0, so each topic goes at QoS 1 this often
LAST_CONFIRM_S = 1.0
LOGIN_REFUSALS = ("Not authorized", "Bad user name or password", "Banned")


class Broker:
    """Where a broker is, and how to log in. It also speaks for all connections in the log."""

    def __init__(
        self,
        address: str,
        username: str | None = None,
        password_file: Path | None = None,
        tls: bool = False,
        ca_file: Path | None = None,
    ) -> None:
        self.tls = _tls_context(ca_file) if tls or ca_file else None
        self.address = parse_address(address, "--broker", default_port=8883 if self.tls else 1883)
        if self.address.host == "*" or not self.address.port:
            raise InputError(f"--broker {address}: give the broker's own host and port, such as 127.0.0.1:1883.")
        if password_file and not username:
            raise InputError("--password-file needs --username.")
        self.username = username
        self.password = _read_password(password_file) if username else None
        if self.password and not self.tls and not is_loopback(self.address.host):
            log.warning("The password goes to %s unencrypted. Add --tls or --ca-file.", self.address)
        self._reached = False
        self._reported: set[str] = set()
        self._refused: set[tuple[str, str]] = set()

    def check(self) -> None:
        """Try once, so that a wrong password or certificate is an error at the start. Absence is only logged."""
        probe = Connection(self, topics=(), on_message=lambda _: None)
        while not (probe.connected or probe.failures):
            probe.pump()
            time.sleep(0.01)
        probe.close()

    def report_failure(self, cause: str, curable_by_waiting: bool) -> None:
        if not (curable_by_waiting or self._reached):
            raise InputError(f"The broker at {self.address} {cause}.")
        if cause not in self._reported:
            self._reported.add(cause)
            log.warning("The broker at %s %s. Retrying.", self.address, cause)

    def report_refusal(self, action: str, topic: str, reason: ReasonCode) -> None:
        """Once for a room, and once for all of Home Assistant's topics."""
        ours = topic.startswith(f"{TOPIC_ROOT}/")
        branch = topic.rpartition("/")[0] if ours else topic.partition("/")[0]
        if (action, branch) not in self._refused:
            self._refused.add((action, branch))
            cure = f"Allow {branch}/# in its ACL" + ("" if ours else ", or add --no-discovery")
            log.warning("The broker at %s refuses to let us %s %s (%s). %s.", self.address, action, topic, reason, cure)

    def report_success(self) -> None:
        if self._reported:
            log.warning("Connected to the broker at %s.", self.address)
        self._reached = True
        self._reported.clear()


def _tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"--ca-file {ca_file}: {cause}. Give the certificate of the broker's authority.") from None


def _read_password(file: Path | None) -> str | None:
    if file is None:
        return os.environ.get(PASSWORD_VARIABLE)
    try:
        with file.open(encoding="utf-8-sig") as stream:
            return stream.readline(MOST_PASSWORD_CHARACTERS).rstrip("\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"--password-file {file}: {cause}. Give a file with the password on its first line.") from None


def _send_without_delay(_client: Client, _data: Any, opened: Any) -> None:
    """Otherwise a message that follows another closely waits up to 40 ms for the broker's acknowledgement."""
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)


class Connection:
    """One MQTT session, driven by `pump`, which never blocks.

    paho's own loop would take a thread and three descriptors for each room, and fails past descriptor 1023.
    """

    def __init__(
        self,
        broker: Broker,
        topics: Sequence[str],
        on_message: Callable[[MQTTMessage], None],
        on_connect: Callable[[], None] = lambda: None,
        will: tuple[str, bytes] | None = None,
    ) -> None:
        self.connected = False
        self.confirms = True
        self.failures = 0  # since the last success
        self.client: Client | None = None  # None while there is no socket
        self._broker, self._topics, self._will = broker, topics, will
        self._on_message, self._on_connect = on_message, on_connect
        self._dialling: threading.Thread | None = None
        self._dialled: Client | OSError | None = None
        self._refusal: ReasonCode | None = None
        self._retry_at = self._sent_at = 0.0
        self._received = 0
        self._confirm_at: dict[str, float] = {}  # by topic
        self._unconfirmed: dict[int, str] = {}  # topics, by packet id
        self._refused: set[str] = set()

    def pump(self) -> None:
        """Connect, read, write and keep alive, as far as can be done at once."""
        if self.client:
            self._exchange(self.client)
        elif self._dialling is None and time.monotonic() >= self._retry_at:
            self._dialling = threading.Thread(target=self._dial, args=[self._new_client()], daemon=True)
            self._dialling.start()
        elif self._dialling and not self._dialling.is_alive():
            self._dialling = None
            if isinstance(self._dialled, Client):
                self.client = self._dialled
            elif isinstance(self._dialled, ssl.SSLCertVerificationError):
                self._fail(f"is not trusted ({self._dialled.verify_message}). Check --ca-file and the host", False)
            else:
                self._fail(f"can't be reached ({getattr(self._dialled, 'strerror', None) or self._dialled})")

    def send(self, topic: str, payload: bytes, retain: bool) -> bool:
        """Publish, unless the broker is away or hasn't yet taken the last message: paho's queue has no bound."""
        if not (self.connected and self.client) or self.client.want_write():
            return False
        confirm = (
            self.confirms
            and time.monotonic() >= self._confirm_at.get(topic, 0.0)
            and topic not in self._unconfirmed.values()
        )
        sent = self.client.publish(topic, payload, qos=int(confirm), retain=retain)
        if confirm:
            self._sent_at = time.monotonic()
            self._confirm_at[topic], self._unconfirmed[sent.mid] = time.monotonic() + CONFIRM_S, topic
        return not sent.rc

    def close(self, with_will: bool = True) -> None:
        # Closing a socket with data unread, or still to come, throws away what was just written to it.
        if self.client:
            self._exchange(self.client)
        while self.client and self._unconfirmed and time.monotonic() < self._sent_at + LAST_CONFIRM_S:
            time.sleep(0.002)
            self._exchange(self.client)
        if self.client:
            # With its own reason the broker sends the will, even if the last messages were not delivered.
            reason = "Disconnect with will message" if with_will else "Normal disconnection"
            self.client.disconnect(ReasonCode(PacketTypes.DISCONNECT, reason))

    def _new_client(self) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, f"srccount{secrets.token_hex(7)}", protocol=MQTTv5)
        client.on_connect, client.on_message = self._answered, self._heard
        client.on_publish, client.on_subscribe = self._confirmed, self._subscribed
        client.on_socket_open = _send_without_delay
        client.username_pw_set(self._broker.username, self._broker.password)
        if self._broker.tls:
            client.tls_set_context(self._broker.tls)
        if self._will:
            client.will_set(*self._will, qos=1, retain=True)
        return client

    def _dial(self, client: Client) -> None:
        """Looking up the name, connecting and the TLS handshake all block, so they get a thread."""
        limits = Properties(PacketTypes.CONNECT)
        limits.MaximumPacketSize = MOST_MESSAGE_BYTES + 1024  # the broker keeps anything larger from us
        try:
            client.connect(*self._broker.address, keepalive=KEEPALIVE_S, properties=limits)
            self._dialled = client
        except OSError as error:
            self._dialled = error

    def _exchange(self, client: Client) -> None:
        for _ in range(MOST_READ_AT_ONCE):
            received = self._received
            client.loop_read()  # one packet
            if self._received == received:
                break
        if client.want_write():
            client.loop_write()
        client.loop_misc()
        if client.socket():
            return
        if self._refusal is not None and str(self._refusal) in LOGIN_REFUSALS:
            self._fail(f"refused the login. Check --username, and --password-file or {PASSWORD_VARIABLE}", False)
        elif self._refusal is not None:
            self._fail(f"refused the connection ({self._refusal})")
        else:
            self._fail("went away" if self.connected else "didn't answer in MQTT 5. If it expects TLS, add --tls")

    def _answered(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._refusal = reason
            return
        self.connected, self.failures = True, 0
        self._confirm_at, self._unconfirmed = {}, {}
        self._broker.report_success()
        if self._topics:
            client.subscribe([(topic, SubscribeOptions(noLocal=True)) for topic in self._topics])
        self._on_connect()

    def _subscribed(self, _client: Client, _data: Any, _id: int, reasons: list[ReasonCode], _properties: Any) -> None:
        self._received += 1
        for topic, reason in zip(self._topics, reasons, strict=False):
            if reason.is_failure:
                self._broker.report_refusal("read", topic, reason)

    def _confirmed(self, _client: Client, _data: Any, packet_id: int, reason: ReasonCode, _properties: Any) -> None:
        if (topic := self._unconfirmed.pop(packet_id, None)) is None:
            return
        self._received += 1
        if reason.is_failure:
            self._refused.add(topic)
            self._broker.report_refusal("publish", topic, reason)
        elif topic in self._refused:  # the ACL has been mended, so begin again
            self._refused, self._confirm_at = set(), {}
            self._on_connect()

    def _heard(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        self._received += 1
        self._on_message(message)

    def _fail(self, cause: str, curable_by_waiting: bool = True) -> None:
        wait_s = min(FIRST_RETRY_S * 2 ** min(self.failures, 10), LONGEST_RETRY_S)
        self._retry_at = time.monotonic() + wait_s * random.uniform(0.5, 1)  # so that a fleet doesn't return as one
        self.client, self.connected, self._refusal = None, False, None
        self.failures += 1
        self._broker.report_failure(cause, curable_by_waiting)
