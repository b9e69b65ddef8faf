"""`srccount demo`"""

import sys
from contextlib import ExitStack, closing
from functools import partial

import click

from srccount_rt.cli.options import NumberRange, mode_option
from srccount_rt.config import load_config


@click.command()
@click.option("--web", is_flag=True, help="Also show the meeting on a web page.")
@click.option("--listen", metavar="HOST:PORT", default="127.0.0.1:8080", show_default=True, help="The page's address.")
@click.option(
    "--duration",
    "duration_s",
    type=NumberRange(1, 3600),
    metavar="S",
    help="Seconds. The meeting starts again every 30. [default: 30, or 120 with --web]",
)
@click.option(
    "--bind", metavar="ENDPOINT", default="tcp://127.0.0.1:*", help="Where to publish. [default: a free port]"
)
@mode_option
def command(web: bool, listen: str, duration_s: float | None, bind: str, mode: str | None) -> None:
    """Play a simulated meeting through the real service and socket, and show the truth beside the estimate.

    Three people and a fan sit around three microphones 2 cm apart, in a reverberant room. No sound is played.
    """
    from rich.live import Live

    from srccount_rt._util.jit import announce_compiling
    from srccount_rt.pipeline import warm_up
    from srccount_rt.simulation import demo
    from srccount_rt.simulation.meeting import MEETING_S, ZONES, meeting
    from srccount_rt.transport.addresses import is_loopback, parse_address, tcp_address
    from srccount_rt.transport.publisher import Publisher

    for address in (tcp_address(bind), parse_address(listen, "--listen")):
        if address and not is_loopback(address.host):
            raise click.UsageError(f"the demo stays on this machine, so it can't listen on {address}. Use 127.0.0.1.")
    say = partial(click.echo, err=True)
    config = load_config(room="demo", mode=mode, zones=ZONES)
    scene = meeting(duration_s or MEETING_S * (4 if web else 1))  # a browser takes a while to open
    estimates = []
    with ExitStack() as stack:
        publisher = stack.enter_context(Publisher(bind))
        if web:
            from srccount_rt.readers.web.server import page_in_background

            say(f"Open {stack.enter_context(page_in_background(publisher.endpoint, listen))}")
        say(f"Simulating three people and a fan. Publishing on {publisher.endpoint}")
        announce_compiling(say)
        warm_up(config.mode)
        live = stack.enter_context(Live(auto_refresh=False)) if sys.stdout.isatty() else None
        if not live:
            click.echo(demo.LOG_HEADING)
        logged_s = 0
        for estimate in stack.enter_context(closing(demo.play(scene, config, publisher))):
            estimates.append(estimate)
            if live:
                live.update(demo.view(scene, estimate), refresh=True)
            elif estimate.stream_time >= logged_s + 1:
                logged_s = int(estimate.stream_time)
                click.echo(demo.log_line(scene, estimate))
    click.echo(f"\n{demo.verdict(scene, estimates)}")
