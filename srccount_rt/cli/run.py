"""srccount run"""

import logging
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from srccount_rt.cli.network_options import publisher_options
from srccount_rt.cli.options import array_option, config_option, mode_option, raw_option
from srccount_rt.config import load_config
from srccount_rt.messages import DEFAULT_ENDPOINT

logger = logging.getLogger(__name__)


@click.command()
@click.option("--device", metavar="NAME|INDEX", help="An input from `srccount devices`. [default: the system's]")
@click.option("--file", metavar="FILE", help="Replay a recording at real speed instead, and then exit.")
@raw_option
@click.option(
    "--playback-device",
    metavar="NAME|INDEX",
    help="A second input with what the room's loudspeaker plays, such as the monitor of the output.",
)
@array_option
@config_option
@click.option("--room", metavar="NAME", help="The name in every message and topic. [default: room]")
@click.option("--bind", metavar="ENDPOINT", help=f"Where to publish. [default: {DEFAULT_ENDPOINT}]")
@click.option("--voices", "voices_endpoint", metavar="ENDPOINT", help="Also publish each talker's audio, there.")
@mode_option
@click.option("--metrics", metavar="HOST:PORT", help="Serve Prometheus metrics there, at /metrics.")
@publisher_options
def command(
    file: str | None, raw: str | None, voices_endpoint: str | None, config_path: Path | None, **flags: Any
) -> None:
    """Count the talkers at a microphone array, and publish them until stopped."""
    if file is not None and (flags["device"] or flags["playback_device"]):
        raise click.UsageError("--file takes the place of --device and --playback-device. Give one or the other.")
    if raw and file is None:
        raise click.UsageError("--raw describes a file. Give one with --file, or leave it out.")
    from srccount_rt.service.supervisor import Service
    from srccount_rt.transport.publisher import Publisher
    from srccount_rt.transport.security import load_security

    config = load_config(config_path, **flags)
    _log_to_standard_error()
    with ExitStack() as stack:
        security = load_security(config.key, config.allow)
        publisher = stack.enter_context(Publisher(config.bind, security=security, insecure=config.insecure))
        metrics = None
        if config.metrics:
            from srccount_rt.service.metrics import Metrics

            metrics = stack.enter_context(Metrics(config.metrics, room=config.room, insecure=config.insecure))
        voices = None
        if voices_endpoint is not None:
            from srccount_rt.service.voices import LiveVoices
            from srccount_rt.transport.voices import VoicePublisher

            outlet = stack.enter_context(VoicePublisher(voices_endpoint, security=security, insecure=config.insecure))
            voices = LiveVoices(outlet)
            logger.info("Sending each talker's audio on %s", outlet.endpoint)
        service = Service(config, publisher, file=file, raw=raw, metrics=metrics, voices=voices)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: service.stop())
        logger.info("Publishing on %s", publisher.endpoint)
        service.run()
    os._exit(0)  # an orderly exit would pull LLVM from under a worker that is still compiling


def _log_to_standard_error() -> None:
    """Through a descriptor of its own: number 2 is pointed at nothing while PortAudio probes devices."""
    stream = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace")
    logging.basicConfig(stream=stream, format="%(message)s", force=True)
    logging.getLogger("srccount_rt").setLevel(logging.INFO)
