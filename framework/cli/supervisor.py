"""`offerwise supervisor`."""

from pathlib import Path

import click


@click.command()
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(path_type=Path, dir_okay=False, readable=False),
    required=True,
    help="The file to write.",
)
def supervisor(output: Path) -> None:
    """Write the supervisor as one file, to serve where agents cannot call the scheduler back.

    \b
    Example:
      offerwise supervisor -o /srv/www/supervisor.pyz
      offerwise run --supervisor-uri https://files.example.com/supervisor.pyz ...
    """
    from framework.mesos.state.snapshot import write_whole
    from framework.runtime.files import build_supervisor

    write_whole(output, build_supervisor())
