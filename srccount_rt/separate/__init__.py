"""Each talker's voice on its own. Nothing here is loaded unless it is asked for. See docs/voices.md."""
