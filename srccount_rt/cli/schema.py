"""`srccount schema`"""

import json

import click

from srccount_rt.readers.schema import json_schema


@click.command()
def command() -> None:
    """Print the JSON Schema of the messages and events."""
    click.echo(json.dumps(json_schema(), indent=2))
