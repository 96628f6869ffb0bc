"""The cluster's end of a container: it starts a keeper process and hears how things went."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from framework.local.pool import Json

KEEPER = Path(__file__).with_name("keeper.py")


@dataclass(frozen=True)
class Launch:
    program: str
    arguments: list[str]
    environment: dict[str, str]
    uris: list[Json]


@dataclass(frozen=True)
class Outcome:
    status: int = signal.SIGKILL  # As wait(2) gives it.
    error: str | None = None  # Why the command was never started.


class Container:
    """Calls `on_end` once, after the last of its processes has gone."""

    def __init__(
        self,
        sandbox: Path,
        launch: Launch,
        on_start: Callable[[], None],
        on_end: Callable[[Outcome], None],
    ) -> None:
        self._sandbox, self._launch, self._on_start = sandbox, launch, on_start
        self._orders: asyncio.StreamWriter | None = None
        self._destroyed = False
        self.life = asyncio.create_task(self._live(on_end))

    def terminate(self) -> None:
        if self._orders is None:
            self.destroy()
        elif not self._destroyed:
            self._orders.write(b"%d\n" % signal.SIGTERM)

    def destroy(self) -> None:
        self._destroyed = True
        if self._orders:
            with suppress(OSError):
                self._orders.write_eof()

    async def _live(self, on_end: Callable[[Outcome], None]) -> None:
        try:
            outcome = await self._run()
        except OSError as error:
            outcome = Outcome(error=str(error))
        self._orders = None
        on_end(outcome)

    async def _run(self) -> Outcome:
        ours, theirs = socket.socketpair()
        news, orders = await asyncio.open_connection(sock=ours)
        try:
            with theirs:
                if self._destroyed:
                    return Outcome()
                keeper = self._start_keeper(theirs)
            self._orders = orders
            orders.write(f"{json.dumps(asdict(self._launch))}\n".encode())
            outcome = await self._listen(news)
        finally:
            orders.close()
        await asyncio.to_thread(keeper.wait)
        return outcome

    def _start_keeper(self, link: socket.socket) -> "subprocess.Popen[bytes]":
        self._sandbox.mkdir(parents=True)
        latest = self._sandbox.with_name("latest")
        latest.unlink(missing_ok=True)
        latest.symlink_to(self._sandbox.name)
        stdout, stderr = self._sandbox / "stdout", self._sandbox / "stderr"
        with stdout.open("ab") as out, stderr.open("ab") as err:
            return subprocess.Popen(
                [sys.executable, "-IS", KEEPER],
                stdin=link.fileno(),
                stdout=out,
                stderr=err,
                cwd=self._sandbox,
                start_new_session=True,  # Ctrl-C is for the scheduler, which ends its tasks.
            )

    async def _listen(self, news: asyncio.StreamReader) -> Outcome:
        with suppress(ConnectionError):
            async for line in news:
                if "pid" not in (message := json.loads(line)):
                    return Outcome(**message)
                self._on_start()
        return Outcome()
