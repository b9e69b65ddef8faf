"""srccount loopback"""

import signal

import click


@click.command()
@click.argument("file")
@click.option("--name", default="srccount", show_default=True, help="The input will be NAME.monitor.")
@click.option("--once", is_flag=True, help="Play the file once and exit, instead of repeating it until stopped.")
def command(file: str, name: str, once: bool) -> None:
    """Make a virtual input with the channels and rate of FILE, and play FILE into it.

    It needs PulseAudio or PipeWire. Nothing is heard, and the input is removed at the end.
    """
    from srccount_rt.capture.recording import Recording
    from srccount_rt.commissioning.loopback import play, virtual_input

    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)  # clean up when the terminal closes, too
    with Recording(file) as recording, virtual_input(name, recording.channels, recording.rate_hz) as source:
        click.echo(f"Playing {recording.name}; Ctrl-C stops. In another terminal:", err=True)
        click.echo(f"srccount run --device {source.name}")
        play(recording, file, source, repeat=not once and recording.frames is not None)
