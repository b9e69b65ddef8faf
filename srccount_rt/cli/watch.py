"""`srccount watch`"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from srccount_rt.cli.network_options import hold_option, reader_options
from srccount_rt.events import Event, EventDetector
from srccount_rt.messages import Message
from srccount_rt.readers.sources import Feed

REDRAW_SPACING_S = 0.05

Batches = Iterator[list[Message | Event]]


@click.command()
@click.option("--json", "print_messages", is_flag=True, help="Print each message as a line of JSON.")
@click.option("--events", "print_events", is_flag=True, help="Print each event as a line of JSON.")
@hold_option
@reader_options
def command(
    endpoints: tuple[str, ...],
    print_messages: bool,
    print_events: bool,
    hold_s: float,
    key: Path | None,
    server_key: tuple[Path, ...],
) -> None:
    """Show running services in the terminal: a compass for one room, a table for several.

    SOURCE is an endpoint or a log, and tcp://127.0.0.1:5556 unless given. Ctrl-C ends it.
    """
    detector = EventDetector(hold_s)
    with Feed(endpoints, key=key, server_key=server_key) as feed:
        if print_messages or print_events:
            _print_json(feed.batches(detector, paced=False), print_messages, print_events)
        elif sys.stdout.isatty():
            _draw(feed.batches(detector), detector)
        else:
            _print_changes(feed.batches(detector, paced=False), detector)


def _print_json(batches: Batches, print_messages: bool, print_events: bool) -> None:
    encoder = msgspec.json.Encoder()
    for batch in batches:
        wanted = [item for item in batch if (print_events if isinstance(item, Event) else print_messages)]
        sys.stdout.buffer.write(encoder.encode_lines(wanted))
        sys.stdout.buffer.flush()


def _print_changes(batches: Batches, detector: EventDetector) -> None:
    from srccount_rt.readers.terminal import room_line

    lines: set[str] = set()
    for batch in filter(None, batches):
        previous, lines = lines, set(map(room_line, detector.rooms.values()))
        for line in sorted(lines - previous):
            click.echo(f"{time.strftime('%H:%M:%S', time.localtime(batch[-1].time))} {line}")


def _draw(batches: Batches, detector: EventDetector) -> None:
    from rich.live import Live

    from srccount_rt.readers.terminal import overview, room_view

    with Live(auto_refresh=False) as live:
        for _ in filter(None, batches):
            first, *others = detector.rooms.values()
            live.update(overview([first, *others]) if others else room_view(first, live.console.width), refresh=True)
            time.sleep(REDRAW_SPACING_S)  # many rooms share one drawing
