"""Messages on a ZeroMQ socket: addresses, keys and the schema."""
