"""Home Assistant's MQTT discovery: each room becomes a device with four entities."""

import hashlib
import re
from typing import Any

import msgspec

from srccount_rt.events import Room

DISCOVERY_PREFIX = "homeassistant"
BIRTH_TOPIC = f"{DISCOVERY_PREFIX}/status"

# A template that comes out as "None" makes its entity unknown. Talk is `sound`, not `occupancy`: listeners go unseen.
ENTITIES: dict[tuple[str, str], dict[str, Any]] = {
    ("sensor", "count"): {
        "name": "Talkers",
        "value_template": "{{ value_json.count }}",
        "state_class": "measurement",
        "icon": "mdi:account-voice",
    },
    ("binary_sensor", "conversation"): {
        "name": "Conversation",
        "value_template": "{{ none if value_json.count is none else 'ON' if value_json.count else 'OFF' }}",
        "device_class": "sound",
    },
    ("sensor", "main_zone"): {"name": "Main talker's zone", "value_template": "{{ value_json.main_zone }}"},
    ("sensor", "state"): {"name": "State", "value_template": "{{ value_json.state }}", "entity_category": "diagnostic"},
}


def summary(room: Room) -> bytes:
    """What the entities read. It changes seldom, so Home Assistant is spared ten messages a second."""
    state = room.status.state if room.status else None
    return msgspec.json.encode({"count": room.count, "state": state, "main_zone": room.main and room.main.zone})


def discovery(room: str, room_topic: str) -> dict[str, bytes]:
    """Payloads by topic."""
    # An id may hold only these characters; the hash keeps apart names that differ in others.
    node = f"srccount_{re.sub('[^A-Za-z0-9]+', '_', room)}_{hashlib.sha256(room.encode()).hexdigest()[:8]}"
    shared = {
        "state_topic": f"{room_topic}/summary",
        "availability_topic": f"{room_topic}/availability",
        "device": {"identifiers": [node], "name": room, "model": "srccount"},
        "origin": {"name": "srccount"},
    }
    return {
        f"{DISCOVERY_PREFIX}/{component}/{node}/{name}/config": msgspec.json.encode(
            entity | shared | {"unique_id": f"{node}_{name}"}
        )
        for (component, name), entity in ENTITIES.items()
    }
