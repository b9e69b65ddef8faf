"""`srccount report`"""

import math
import sys
from datetime import date, datetime, timedelta

import click

from srccount_rt.cli.options import NumberRange
from srccount_rt.errors import InputError

FORMATS = ("table", "json", "csv", "html", "zones")

meeting_gap_option = click.option(
    "--meeting-gap",
    "gap_s",
    type=NumberRange(0.05, 720),
    callback=lambda _context, _option, minutes: minutes and 60 * minutes,
    metavar="MINUTES",
    help="A meeting ends after this long without speech. [default: 10]",
)


def _moment(text: str) -> datetime:
    """Local time, unless it says otherwise."""
    days_ago = {"today": 0, "yesterday": 1}.get(text.lower())
    try:
        moment = datetime.fromisoformat(text if days_ago is None else str(date.today() - timedelta(days_ago)))
        (moment + timedelta(1)).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is no time. Write today, yesterday, 2027-03-01 or 2027-03-01T14:30.") from None
    return moment


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(FORMATS),
    default="table",
    show_default=True,
    help="`html` is one page with timelines. `zones` is a zone for each seat, for a config file.",
)
@click.option("--room", "rooms", multiple=True, metavar="NAME", help="Only this room. May be repeated.")
@click.option("--day", type=_moment, metavar="DATE", help="Only this day: today, yesterday or 2027-03-01.")
@click.option("--since", type=_moment, metavar="TIME", help="Only meetings that began at this time or later.")
@click.option("--until", type=_moment, metavar="TIME", help="Only meetings that began before this time.")
@meeting_gap_option
def command(
    files: tuple[str, ...],
    output_format: str,
    rooms: tuple[str, ...],
    day: datetime | None,
    since: datetime | None,
    until: datetime | None,
    gap_s: float | None,
) -> None:
    """List meetings, with the turns and talk time of each seat.

    FILE is a log from `watch --json` or `analyze --format jsonl`, - for a log on standard input, or a history from
    `web --history`.
    """
    from srccount_rt.readers.meetings.history import Query
    from srccount_rt.reports import meetings, meetings_page, seat_zones
    from srccount_rt.reports.gather import gather

    if day:
        if since or until:
            raise InputError("Give either --day, or --since and --until, not both.")
        since = day.replace(hour=0, minute=0, second=0, microsecond=0)
        until = since + timedelta(1)
    span = since.timestamp() if since else -math.inf, until.timestamp() if until else math.inf
    if span[0] >= span[1]:
        raise InputError("--until must be later than --since. For one whole day, use --day.")
    found = gather(files, Query(rooms, *span, with_turns=output_format in ("html", "zones")), gap_s)
    if output_format == "table":
        sys.stdout.write(meetings.as_table(found))
    else:
        writers = {
            "json": meetings.as_json,
            "csv": meetings.as_csv,
            "html": meetings_page.as_html,
            "zones": seat_zones.as_zones,
        }
        sys.stdout.buffer.write(writers[output_format](found).encode())
