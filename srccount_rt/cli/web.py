"""`srccount web`"""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from srccount_rt.cli.network_options import broker_options, hold_option, insecure_option, reader_options
from srccount_rt.client import subscribe
from srccount_rt.errors import InputError
from srccount_rt.events import EventDetector


@click.command()
@click.option("--listen", default="127.0.0.1:8080", show_default=True, metavar="HOST:PORT", help="The page's address.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Also answer to this name, as a proxy may need.")
@insecure_option
@hold_option
@reader_options
@click.option("--broker", "address", metavar="HOST[:PORT]", help="Show every room on this MQTT broker instead.")
@broker_options
def command(
    endpoints: tuple[str, ...],
    listen: str,
    allow_host: tuple[str, ...],
    insecure: bool,
    hold_s: float,
    key: Path | None,
    server_key: tuple[Path, ...],
    **broker_settings: Any,
) -> None:
    """Show one room or many on a live page. /events has the messages as server-sent events.

    ENDPOINT is tcp://127.0.0.1:5556 unless given.
    """
    if broker_settings["address"] and (endpoints or key or server_key):
        raise InputError("Give either --broker, or endpoints and their keys, not both.")
    if any(broker_settings.values()) and not broker_settings["address"]:
        raise InputError("--username, --password-file, --tls and --ca-file are for a broker. Add --broker.")
    from srccount_rt.readers.web.server import Page, subscription_feed

    detector = EventDetector(hold_s)
    with ExitStack() as stack:
        page = stack.enter_context(Page(listen, insecure=insecure, hosts=allow_host))
        if broker_settings["address"]:
            from srccount_rt.readers.mqtt.broker import Broker
            from srccount_rt.readers.mqtt.feed import BrokerFeed

            broker = Broker(**broker_settings)
            broker.check()
            read = stack.enter_context(closing(BrokerFeed(broker, detector))).read
        else:
            read = subscription_feed(
                stack.enter_context(subscribe(*endpoints, key=key, server_key=server_key)), detector
            )
        click.echo(f"The page is at {page.url}", err=True)
        page.serve(read, detector)
