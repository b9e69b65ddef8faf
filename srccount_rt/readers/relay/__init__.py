"""Messages in the protocols of control systems."""
