"""From STFT frames to a map of where voices come from."""
