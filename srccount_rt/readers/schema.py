"""The JSON Schema of messages and events, generated from their types."""

from typing import Any

import msgspec

from srccount_rt.events import Event
from srccount_rt.messages import Message

_OPTIONAL = {
    *("zones", "areas", "array", "arrays", "version", "device", "channel_levels_db", "playback_channels"),
    *("sending_audio", "far_end", "elevation_deg", "position_m", "position_spread_m"),
}


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Message | Event)
    del schema["discriminator"]  # from OpenAPI; strict JSON Schema validators refuse it
    for definition in schema["$defs"].values():
        # A default only spares the sender typing: every field goes out. Older services and logs lack the later ones.
        definition["required"] = [name for name in definition["properties"] if name not in _OPTIONAL]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "srccount message or event", **schema}
