"""`srccount mqtt`"""

from pathlib import Path
from typing import Any

import click

from srccount_rt.cli.network_options import broker_options, hold_option, reader_options
from srccount_rt.events import EventDetector
from srccount_rt.readers.sources import Feed


@click.command()
@click.option("--broker", "address", default="127.0.0.1", show_default=True, metavar="HOST[:PORT]", help="The broker.")
@broker_options
@click.option("--discovery/--no-discovery", default=True, help="Announce each room to Home Assistant, or don't.")
@hold_option
@reader_options
def command(
    endpoints: tuple[str, ...],
    discovery: bool,
    hold_s: float,
    key: Path | None,
    server_key: tuple[Path, ...],
    **broker_settings: Any,
) -> None:
    """Bridge rooms to an MQTT broker, under srccount/ROOM/.

    SOURCE is an endpoint or a log, and tcp://127.0.0.1:5556 unless given. The port is 1883, or 8883 with TLS.
    """
    from srccount_rt.readers.mqtt.bridge import bridge
    from srccount_rt.readers.mqtt.broker import Broker

    broker, detector = Broker(**broker_settings), EventDetector(hold_s)
    with Feed(endpoints, key=key, server_key=server_key) as messages:
        broker.check()
        bridge(messages, broker, detector, discovery)
