"""`srccount fuse`"""

import sys
from contextlib import ExitStack, closing
from pathlib import Path

import click
import msgspec

from srccount_rt.cli.network_options import passing_on_options, split_keys
from srccount_rt.config import load_config
from srccount_rt.errors import InputError
from srccount_rt.messages import DEFAULT_ENDPOINT
from srccount_rt.readers.fuse.feeds import fuse_live, fuse_logs, paced
from srccount_rt.readers.fuse.room import MOST_ARRAYS
from srccount_rt.readers.sources import Feed, is_log
from srccount_rt.transport.addresses import check_not_a_source


@click.command()
@click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The fused room's name, endpoint, keys and zones.",
)
@click.option("--room", metavar="NAME", help="The fused room's name. [default: room]")
@click.option("--bind", metavar="ENDPOINT", help=f"Where to publish. [default: {DEFAULT_ENDPOINT}]")
@passing_on_options
def command(
    endpoints: tuple[str, ...],
    config_path: Path | None,
    room: str | None,
    bind: str | None,
    key: Path | None,
    server_key: tuple[Path, ...],
    allow: tuple[Path, ...],
    insecure: bool,
) -> None:
    """Make one room, with positions, of several arrays. Each array file needs `at`.

    SOURCE is an endpoint or a log. Given only logs, and no --bind, it prints JSON lines.
    """
    if not 0 < len(endpoints) <= MOST_ARRAYS or len(set(endpoints)) < len(endpoints):
        raise click.UsageError(f"give each array's endpoint or log once, for up to {MOST_ARRAYS} arrays.")
    allowed = tuple(map(str, allow))
    config = load_config(config_path, room=room, bind=bind, key=key and str(key), allow=allowed, insecure=insecure)
    live = [source for source in endpoints if not is_log(source)]
    if not (live or bind):
        encoder = msgspec.json.Encoder()
        sys.stdout.buffer.writelines(map(encoder.encode_lines, fuse_logs(endpoints, config)))
        return
    check_not_a_source(config.bind, live)
    if len(server_key) not in (0, 1, len(live)):
        raise InputError(f"{len(server_key)} server keys for {len(live)} endpoints. Give one, or one for each.")
    from srccount_rt.readers.relay.outputs import FIRST_RECEIVER_S, Republisher
    from srccount_rt.transport.publisher import Publisher

    reading_key, security = split_keys(config.key, server_key, config.allow)
    keys = {source: [server_key[n % len(server_key)]] for n, source in enumerate(live) if server_key}
    with ExitStack() as stack:
        if live:
            feeds = [Feed([source], key=reading_key, server_key=keys.get(source, ())) for source in endpoints]
            batches = fuse_live([stack.enter_context(feed) for feed in feeds], endpoints, config)
        else:
            batches = paced(fuse_logs(endpoints, config))
        publisher = Publisher(config.bind, security=security, insecure=config.insecure)
        output = stack.enter_context(closing(Republisher(publisher, ends=True)))
        click.echo(f"Publishing on {publisher.endpoint}", err=True)
        output.wait_for_receiver(0 if live else FIRST_RECEIVER_S)
        for batch in stack.enter_context(closing(batches)):
            output.send(batch)
