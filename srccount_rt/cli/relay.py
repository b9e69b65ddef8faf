"""`srccount relay`"""

import time
from contextlib import ExitStack, closing
from pathlib import Path

import click

from srccount_rt.cli.network_options import hold_option, passing_on_options, split_keys
from srccount_rt.events import EventDetector
from srccount_rt.messages import DEFAULT_ENDPOINT
from srccount_rt.readers.sources import Feed
from srccount_rt.transport.addresses import check_not_a_source, destination, listening_address

SERVE_S = 0.1


@click.command()
@click.option("--tcp", metavar="HOST:PORT", help="Listen there, and give JSON lines to whoever connects.")
@click.option("--udp", metavar="HOST:PORT", multiple=True, help="Send each JSON line there as a datagram.")
@click.option("--osc", metavar="HOST:PORT", multiple=True, help="Send OSC there, over UDP.")
@click.option("--odas", metavar="HOST:PORT", multiple=True, help="Connect there, and send ODAS's tracked sources.")
@click.option("--bind", metavar="ENDPOINT", help="Publish on ZeroMQ, as the service does.")
@click.option("--speed", default=1.0, show_default=True, metavar="FACTOR", help="Play logs this many times as fast.")
@hold_option
@passing_on_options
def command(
    endpoints: tuple[str, ...],
    tcp: str | None,
    udp: tuple[str, ...],
    osc: tuple[str, ...],
    odas: tuple[str, ...],
    bind: str | None,
    speed: float,
    hold_s: float,
    key: Path | None,
    server_key: tuple[Path, ...],
    allow: tuple[Path, ...],
    insecure: bool,
) -> None:
    """Pass messages and events on to control systems, or replay a log.

    SOURCE is an endpoint or a log, and tcp://127.0.0.1:5556 unless given.
    """
    if not (tcp or udp or osc or odas or bind):
        raise click.UsageError("say where to: give --tcp, --udp, --osc, --odas or --bind.")
    if allow and not bind:
        raise click.UsageError("--allow is for --bind. The other protocols have no encryption.")
    if bind:
        check_not_a_source(bind, endpoints or [DEFAULT_ENDPOINT])
    from srccount_rt.readers.relay import formats
    from srccount_rt.readers.relay.outputs import FIRST_RECEIVER_S, Caller, Datagrams, LineServer, Output, Republisher
    from srccount_rt.transport.publisher import Publisher

    detector, (reading_key, security) = EventDetector(hold_s), split_keys(key, server_key, allow)
    with Feed(endpoints, key=reading_key, server_key=server_key, speed=speed) as feed, ExitStack() as stack:
        outputs: list[Output] = []

        def add(output: Output) -> None:
            outputs.append(stack.enter_context(closing(output)))

        for text in udp:
            add(Datagrams(destination(text, "--udp"), formats.json_lines))
        for text in osc:
            add(Datagrams(destination(text, "--osc"), formats.osc))
        for text in odas:
            add(Caller(destination(text, "--odas"), formats.OdasTracks()))
        if tcp:
            add(server := LineServer(listening_address(tcp, "--tcp", insecure), detector))
            click.echo(f"Listening on {server.address}", err=True)
        if bind:
            publisher = Publisher(bind, security=security, insecure=insecure)
            add(Republisher(publisher, ends=feed.only_logs))
            click.echo(f"Publishing on {publisher.endpoint}", err=True)
        deadline = time.monotonic() + FIRST_RECEIVER_S * feed.only_logs
        for output in outputs:
            output.wait_for_receiver(max(0.0, deadline - time.monotonic()))
        for batch in feed.batches(detector, pump=lambda: SERVE_S):
            for output in outputs:
                output.send(batch)
