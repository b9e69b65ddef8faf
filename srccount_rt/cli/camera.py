"""`srccount camera`"""

from pathlib import Path

import click
import msgspec

from srccount_rt.cli.network_options import hold_option, reader_options
from srccount_rt.config import load_config
from srccount_rt.errors import InputError
from srccount_rt.events import EventDetector
from srccount_rt.readers.camera.operator import operate, shots
from srccount_rt.readers.sources import Feed
from srccount_rt.transport.addresses import local_endpoint


@click.command()
@click.option(
    "--config",
    "config_path",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The room's config file, with a [camera] table.",
)
@click.option("--print", "only_print", is_flag=True, help="Send nothing, and print each shot as a line of JSON.")
@hold_option
@reader_options
def command(
    endpoints: tuple[str, ...],
    config_path: Path,
    only_print: bool,
    hold_s: float,
    key: Path | None,
    server_key: tuple[Path, ...],
) -> None:
    """Point a PTZ camera at whoever has the floor, by VISCA over IP.

    SOURCE is an endpoint or a log, and the config's `bind` unless given.
    """
    config, detector = load_config(config_path), EventDetector(hold_s)
    camera = config.camera
    if camera is None:
        raise InputError(f"{config_path} has no [camera] table. Add one with `visca`, `at` and `facing_deg`.")
    if not (only_print or camera.visca):
        raise InputError(f'{config_path}: [camera] needs the camera\'s address, such as visca = "192.168.0.100".')
    with Feed(endpoints or [local_endpoint(config.bind)], key=key, server_key=server_key) as feed:
        if only_print:
            for shot in shots(feed.batches(detector, paced=False), detector, camera, config.room):
                if shot:
                    click.echo(msgspec.json.encode(shot))
        else:
            operate(feed, detector, camera, config.room)
