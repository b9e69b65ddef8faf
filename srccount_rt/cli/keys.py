"""`srccount keys`"""

from pathlib import Path

import click

from srccount_rt._util.text import printable
from srccount_rt.transport.keys import create_keys


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME...", type=click.Path(dir_okay=False, path_type=Path))
def command(names: tuple[Path, ...]) -> None:
    """Make a pair of keys for each service or reader: NAME.key, which is public, and NAME.key_secret.

    NAME may start with a folder. Only you can read the files, and none is ever replaced.

    \b
      srccount keys boardroom wall
      srccount run --key boardroom.key_secret --allow wall.key
      srccount watch --key wall.key_secret --server-key boardroom.key
    """
    for name in names:
        for file in create_keys(name):
            click.echo(printable(file))
