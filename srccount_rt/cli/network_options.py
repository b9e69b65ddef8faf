"""Options that the commands on both ends of a socket share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from srccount_rt.client import KeyFile
from srccount_rt.events import HOLD_S

if TYPE_CHECKING:
    from srccount_rt.transport.security import Security

_PATH = click.Path(path_type=Path)


def _key_option(command: Callable, whose: str) -> Callable:
    return click.option("--key", type=_PATH, metavar="FILE", help=f"{whose} own .key_secret file.")(command)


insecure_option = click.option(
    "--insecure", is_flag=True, help="Allow listening beyond this machine without encryption."
)
_allow_option = click.option(
    "--allow", type=_PATH, multiple=True, help="A reader's .key file, or a folder of them. May be repeated."
)


def publisher_options(command: Callable) -> Callable:
    """Adds `key`, `allow` and `insecure`."""
    return _key_option(_allow_option(insecure_option(command)), "Encrypt with the service's")


def reader_options(command: Callable) -> Callable:
    """Adds `endpoints`, `key` and `server_key`: the arguments of `sources.Feed`."""
    server_key = click.option(
        "--server-key",
        type=_PATH,
        metavar="FILE",
        multiple=True,
        help="The service's .key file: one for all endpoints, or one for each.",
    )
    endpoints = click.argument("endpoints", nargs=-1, metavar="[SOURCE]...")
    return endpoints(_key_option(server_key(command), "For encrypted services: this reader's"))


def passing_on_options(command: Callable) -> Callable:
    """The options of a reader that also publishes. Its one `key` serves both ends: see `split_keys`."""
    return reader_options(_allow_option(insecure_option(command)))


def split_keys(
    key: KeyFile | None, server_key: Sequence[KeyFile], allow: Sequence[KeyFile]
) -> "tuple[KeyFile | None, Security | None]":
    """The key to subscribe with, if there are server keys, and the security to publish with, if any are allowed."""
    from srccount_rt.transport.security import load_security

    if key and not (server_key or allow):
        raise click.UsageError("--key needs --server-key to read an encrypted service, or --allow to publish with it.")
    return key if server_key else None, load_security(key, allow) if allow else None


def broker_options(command: Callable) -> Callable:
    """Adds the arguments of `broker.Broker`, other than its address."""
    options = [
        click.option("--username", metavar="NAME", help="Log in to the broker."),
        click.option("--password-file", type=_PATH, metavar="FILE", help="Or set SRCCOUNT_MQTT_PASSWORD."),
        click.option("--tls", is_flag=True, help="Use TLS, and trust this machine's certificate authorities."),
        click.option("--ca-file", type=_PATH, metavar="FILE", help="Use TLS, and trust this authority."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


hold_option = click.option(
    "--hold",
    "hold_s",
    default=HOLD_S,
    show_default=True,
    metavar="SECONDS",
    help="How long someone must have the floor to become the main talker.",
)
