"""Listen to the talkers of a service that was started with `--voices`. This loads no NumPy.

with subscribe_voices("tcp://127.0.0.1:5557") as voices:
    for voice in voices:    # or: async with ..., async for ...
        print(voice.id, voice.time, len(voice.pcm))
"""

from collections.abc import Sequence
from typing import Any

from srccount_rt.client import KeyFile, Subscription, links_to
from srccount_rt.transport.voices import HEARTBEAT, VoiceMessage, decode_voice


class VoiceSubscription(Subscription):
    """Gives each `VoiceMessage` of one service. `lost` counts those dropped because it was read too slowly."""

    lost = 0
    _last: VoiceMessage | None = None

    def _admit(self, frames: list[bytes], now: float) -> list[Any]:
        if frames == HEARTBEAT:
            return []
        last, self._last = self._last, (voice := decode_voice(frames))
        if last and last.run_id == voice.run_id:
            self.lost += max(0, voice.seq - last.seq - 1)
        return [voice]


def subscribe_voices(
    endpoint: str, *, key: KeyFile | None = None, server_key: KeyFile | Sequence[KeyFile] = ()
) -> VoiceSubscription:
    """The keys are as for `subscribe`."""
    return VoiceSubscription(links_to([endpoint], key, server_key))
