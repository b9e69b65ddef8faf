"""srccount loopback"""

import signal

import click

from srccount_rt.cli.options import raw_option


@click.command()
@click.argument("file")
@click.option("--name", default="srccount", show_default=True, help="The input will be NAME.monitor.")
@click.option("--once", is_flag=True, help="Play the file once and exit, instead of repeating it until stopped.")
@raw_option
def command(file: str, name: str, once: bool, raw: str | None) -> None:
    """Make a virtual input with the channels and rate of FILE, and play FILE into it.

    It needs PulseAudio or PipeWire. Nothing is heard, and the input is removed at the end. The file begins once
    something records from the input, or after eight seconds.
    """
    from srccount_rt.capture.recording import Recording
    from srccount_rt.commissioning.loopback import play, virtual_input, wait_for_listener

    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)  # clean up when the terminal closes, too
    with Recording(file, raw=raw) as recording, virtual_input(name, recording.channels, recording.rate_hz) as source:
        click.echo(f"Playing {recording.name}; Ctrl-C stops. In another terminal:", err=True)
        click.echo(f"srccount run --device {source.name}")
        wait_for_listener(source)
        play(recording, source, None if once or recording.frames is None else lambda: Recording(file, raw=raw))
