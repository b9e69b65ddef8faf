"""Keeps the room's own loudspeaker out of the count, given a copy of what it plays. See docs/calls.md."""

from srccount_rt.frontend.echo_mask.mask import BAD_PLAYBACK_REFERENCE, Echo, EchoMask

__all__ = ["BAD_PLAYBACK_REFERENCE", "Echo", "EchoMask"]
