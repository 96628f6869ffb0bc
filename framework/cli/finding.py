"""The flags that find a job's journal."""

import functools
from collections.abc import Callable
from typing import Any

import click
from msgspec import Struct

from framework.journal import home
from framework.journal.reader import LOCAL, Reader


class Which(Struct, frozen=True):
    name: str | None
    state_dir: str | None
    master: str | None

    @property
    def cluster(self) -> str | None:
        from framework.mesos.masters import cluster_key

        return self.master if self.master in (None, LOCAL) else cluster_key(self.master or "")

    def reader(self) -> Reader:
        return Reader(home.find(self.name, self.state_dir, self.cluster))


def which_job(command: Callable[..., Any]) -> Callable[..., Any]:
    """Hands the command one `which: Which`."""

    @click.option("--name", help="The job's name. Not needed if there is only one.")
    @click.option("--state-dir", metavar="DIR", help="The job's state folder, if it was given one.")
    @click.option("--master", metavar="URL", help="Its cluster, if the name is used on several.")
    @functools.wraps(command)
    def with_which(name: str | None, state_dir: str | None, master: str | None, **rest: Any) -> Any:
        return command(which=Which(name, state_dir, master), **rest)

    return with_which
