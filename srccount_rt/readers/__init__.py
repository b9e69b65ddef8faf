"""What only consumes messages. Nothing here loads numba or PortAudio."""
