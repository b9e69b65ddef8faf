"""Messages on a ZeroMQ socket: addresses and keys."""
