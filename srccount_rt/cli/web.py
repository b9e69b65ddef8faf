"""`srccount web`"""

import signal
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click

from srccount_rt._util.text import printable
from srccount_rt.cli.network_options import broker_options, hold_option, insecure_option, reader_options
from srccount_rt.cli.options import NumberRange
from srccount_rt.cli.report import meeting_gap_option
from srccount_rt.errors import InputError
from srccount_rt.events import EventDetector


@click.command()
@click.option("--listen", default="127.0.0.1:8080", show_default=True, metavar="HOST:PORT", help="The page's address.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Also answer to this name, as a proxy may need.")
@insecure_option
@click.option(
    "--history",
    "history_path",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also keep turns and meetings, never audio, in this SQLite file.",
)
@click.option(
    "--keep-days",
    type=NumberRange(0, 36_500, min_open=True),
    metavar="DAYS",
    help="Delete older meetings. The history remembers this. [default: 90]",
)
@meeting_gap_option
@hold_option
@reader_options
@click.option("--broker", "address", metavar="HOST[:PORT]", help="Show every room on this MQTT broker instead.")
@broker_options
def command(
    endpoints: tuple[str, ...],
    listen: str,
    allow_host: tuple[str, ...],
    insecure: bool,
    history_path: Path | None,
    keep_days: float | None,
    gap_s: float | None,
    hold_s: float,
    key: Path | None,
    server_key: tuple[Path, ...],
    **broker_settings: Any,
) -> None:
    """Show one room or many on a live page. /events has the messages as server-sent events.

    SOURCE is an endpoint or a log, and tcp://127.0.0.1:5556 unless given.
    """
    if broker_settings["address"] and (endpoints or key or server_key):
        raise InputError("Give either --broker, or endpoints and their keys, not both.")
    if any(broker_settings.values()) and not broker_settings["address"]:
        raise InputError("--username, --password-file, --tls and --ca-file are for a broker. Add --broker.")
    if keep_days and not history_path:
        raise InputError("--keep-days is for a history. Add --history.")
    from srccount_rt.readers.meetings.history import History
    from srccount_rt.readers.meetings.meeting import GAP_S
    from srccount_rt.readers.sources import Feed
    from srccount_rt.readers.web.board import News
    from srccount_rt.readers.web.server import Page, read_sources

    detector = EventDetector(hold_s)
    with ExitStack() as stack:
        page = stack.enter_context(Page(listen, insecure=insecure, hosts=allow_host))
        if broker_settings["address"]:
            from srccount_rt.readers.mqtt.broker import Broker
            from srccount_rt.readers.mqtt.feed import BrokerFeed

            broker = Broker(**broker_settings)
            broker.check()
            rooms = stack.enter_context(closing(BrokerFeed(broker, detector)))

            def read() -> News:
                return News(rooms.read(), retained=rooms.take_retained(), fault=rooms.fault)
        else:
            feed = stack.enter_context(Feed(endpoints, key=key, server_key=server_key))

            def read() -> News:
                return read_sources(feed, detector)

        history = stack.enter_context(closing(History(history_path, keep_days))) if history_path else None
        signal.signal(signal.SIGTERM, lambda *_: page.stop.set())  # not midway through a turn that is to be saved
        click.echo(f"The page is at {page.url}", err=True)
        if history:
            click.echo(f"Keeping meetings in {printable(history.path)} for {history.keep_days:g} days.", err=True)
        page.serve(read, detector, history, gap_s or GAP_S)
