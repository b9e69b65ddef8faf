"""From samples to STFT frames that can be trusted."""
