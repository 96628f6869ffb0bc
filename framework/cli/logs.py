"""`offerwise logs`."""

import codecs
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from framework.cli.finding import Which, which_job
from framework.cli.job_options import access_options
from framework.cli.output import warn
from framework.config import JobRequest
from framework.journal.reader import LOCAL, Reader
from framework.model.errors import BadInput, OfferwiseError
from framework.model.executors import Executor
from framework.runtime.handle import access_of
from framework.wording.text import plain_lines

POLL = 0.5
MOST_AT_ONCE = 100
Read = Callable[[str, int], bytes]  # A file's name and an offset, to the next piece of it.


@click.command()
@click.argument("executor", required=False)
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the executors end.")
@which_job
@access_options
def logs(which: Which, request: JobRequest, executor: str | None, follow: bool) -> None:
    """Print an executor's stdout and stderr, from its sandbox.

    EXECUTOR is an id, or its start, such as main-3. With none, each line of every live executor
    is printed behind its id; if none is alive, those of the last to end.

    \b
    Example:
      offerwise logs --name etl main-3 --follow
    """
    reader = which.reader()
    chosen = _choose(reader.executors(), executor)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        tails = []
        for each in chosen:
            prefix = f"{each.id}: " if len(chosen) > 1 else ""
            try:
                read = _open(stack, reader, request, each)
            except OfferwiseError as error:
                if len(chosen) == 1:
                    raise
                warn(f"{prefix}{error}")
                continue
            tails += [_Tail(read, name, prefix) for name in ("stdout", "stderr")]
        if not tails:
            raise OfferwiseError("No sandbox could be read.")
        while True:
            more = follow and any(
                each.alive and each.id in {c.id for c in chosen} for each in reader.executors()
            )
            for tail in tails:
                tail.catch_up(last=not more)
            if not more:
                return
            time.sleep(POLL)


def _choose(executors: list[Executor], name: str | None) -> list[Executor]:
    if not executors:
        raise OfferwiseError("The job has launched no executor. `offerwise why` tells why.")
    if name is None:
        chosen = [each for each in executors if each.alive] or executors[-1:]
    else:
        chosen = [each for each in executors if f"{each.id}-".startswith(f"{name}-")]
    if not chosen or len(chosen) > MOST_AT_ONCE:
        problem = (
            f"More than {MOST_AT_ONCE} executors match"
            if chosen
            else f"There is no executor {name}"
        )
        raise BadInput(
            f"{problem}. The latest are {', '.join(each.id for each in executors[-5:])}."
        )
    return chosen


def _open(stack: ExitStack, reader: Reader, request: JobRequest, executor: Executor) -> Read:
    if reader.identity.cluster == LOCAL:  # Its agents end with the run, and its sandboxes stay.
        sandboxes = (reader.path.parent / "local").glob(f"**/executors/{executor.id}/runs/*")
        if (directory := next(sandboxes, None)) is None:
            raise OfferwiseError(f"{executor.id} has no sandbox.")
        return lambda name, offset: _read_file(directory / name, offset)

    from framework.mesos.sandbox import Sandbox

    if executor.address is None or reader.framework_id is None:
        raise OfferwiseError(f"The master gave no address for {executor.hostname}.")
    access = access_of(reader, request)
    return stack.enter_context(
        Sandbox(access, executor.address, reader.framework_id, executor.id)
    ).read


def _read_file(path: Path, offset: int) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        return file.read(1 << 20)
    return b""


class _Tail:
    def __init__(self, read: Read, name: str, prefix: str) -> None:
        self._read, self._name, self._prefix = read, name, prefix
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._offset, self._unfinished = 0, ""

    def catch_up(self, *, last: bool) -> None:
        while piece := self._read(self._name, self._offset):
            self._offset += len(piece)
            *lines, self._unfinished = (self._unfinished + self._decode(piece)).split("\n")
            self._print(lines)
        if last and self._unfinished:
            self._print([self._unfinished])

    def _print(self, lines: list[str]) -> None:
        text = "".join(f"{self._prefix}{line}\n" for line in lines)
        stream = sys.stderr if self._name == "stderr" else sys.stdout
        stream.write(plain_lines(text) if stream.isatty() else text)
        stream.flush()
