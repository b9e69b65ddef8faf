"""From that map to talkers, with their seats and zones."""
