"""The flags that `run` and `watch` share for their pages."""

from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]


def web_options(*, required: bool) -> Callable[[Command], Command]:
    """Hands the command `web` and `web_names`."""
    address = click.option(
        "--web",
        metavar="[HOST:]PORT",
        required=required,
        help="Serve a page, /metrics and /health. HOST is 127.0.0.1 unless given.",
    )
    names = click.option(
        "--web-name",
        "web_names",
        metavar="NAME",
        multiple=True,
        help="Another host name by which the page is reached; may be repeated.",
    )
    return lambda command: address(names(command))
