"""`offerwise supervisor`."""

from typing import BinaryIO

import click


@click.command()
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.File("wb"),
    required=True,
    help="The file to write.",
)
def supervisor(output: BinaryIO) -> None:
    """Write the supervisor as one file, to serve where agents cannot call the scheduler back.

    \b
    Example:
      offerwise supervisor -o /srv/www/supervisor.pyz
      offerwise run --supervisor-uri https://files.example.com/supervisor.pyz ...
    """
    from framework.runtime.files import build_supervisor

    output.write(build_supervisor())
