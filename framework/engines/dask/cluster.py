"""A `distributed` cluster: the Dask scheduler in this process, its workers as Mesos executors."""

import asyncio
import atexit
import math
import sys
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, Self

from dask.utils import parse_bytes, parse_timedelta
from distributed import Scheduler, Security
from distributed.core import Status, rpc
from distributed.deploy import Cluster
from distributed.exceptions import WorkerStartTimeoutError
from distributed.utils import NoOpAwaitable

from framework.engines.dask.job import Workers, configure
from framework.journal.reader import LOCAL
from framework.runtime.supervision import address_towards

MIB = 2**20
_WORKER_SECURITY = (
    "require_encryption",
    "tls_ca_file",
    "tls_ciphers",
    "tls_worker_cert",
    "tls_worker_key",
)


class MesosCluster(Cluster):  # type: ignore[misc]
    """Each worker has `cores` threads and a limit of `memory`. docs/dask.md has the rest."""

    def __init__(
        self,
        master: str,
        n_workers: int = 0,
        cores: float = 1,
        memory: str | int = "1g",
        *,
        name: str | None = None,
        conf: Mapping[str, str | int | float] | None = None,
        env: Mapping[str, str] | None = None,
        python: str = sys.executable,
        hosts: Sequence[str] = (),
        host: str | None = None,
        scheduler_port: int = 0,
        dashboard_address: str | None = None,
        security: Any = None,
        worker_options: Mapping[str, Any] | None = None,
        asynchronous: bool = False,
        loop: Any = None,
    ) -> None:
        settings = {
            "spark.app.name": name or "dask",
            "spark.executor.instances": n_workers,
            "spark.executor.cores": cores,
            "spark.executor.memory": memory if isinstance(memory, str) else f"{memory // MIB}m",
            **{f"spark.executorEnv.{variable}": value for variable, value in (env or {}).items()},
            **(conf or {}),
        }
        self._configured = configure(python, {key: str(value) for key, value in settings.items()})
        self._master, self._hosts, self._target = master, hosts, n_workers
        self._worker_options = dict(worker_options or {})
        self._workers: Workers | None = None
        self.scheduler: Any = None
        self.security = Security.temporary() if security is True else security or Security()
        host = host or ("127.0.0.1" if master == LOCAL else address_towards(master))
        self._scheduler_options = {
            "host": host,
            "port": scheduler_port,
            "protocol": "tls" if self.security.require_encryption else "tcp",
            "dashboard": dashboard_address is not None,
            "dashboard_address": dashboard_address or f"{host}:0",
        }
        self._changing = asyncio.Lock()
        super().__init__(asynchronous=asynchronous, loop=loop, name=name)
        if not self.called_from_running_loop:
            self._loop_runner.start()
            atexit.register(self.close)
            try:
                self.sync(self._start)
            except BaseException:
                self.close()
                raise

    def __await__(self) -> Generator[Any, None, Self]:
        async def started() -> Self:
            await self._start()
            return self

        return started().__await__()

    @property
    def plan(self) -> set[str]:
        """Executors, and a placeholder for each that awaits an offer: `adapt` counts both."""
        alive = self._workers.alive if self._workers else ()
        return {*alive, *(f"pending-{index}" for index in range(self._target - len(alive)))}

    requested = plan

    def scale(self, n: int = 0, memory: str | None = None, cores: int | None = None) -> Any:
        """To at least `n` workers, `memory` and `cores`. Those that go hand their data on first."""
        group = self._configured.job.groups[0]
        self._target = max(
            n,
            math.ceil(parse_bytes(memory or 0) / (group.memory * MIB)),
            math.ceil((cores or 0) / (group.cores or 1)),
        )
        self.loop.add_callback(self._reach_target)
        return NoOpAwaitable() if self.asynchronous else None

    async def scale_down(self, workers: Iterable[str]) -> None:
        """For `adapt`, which has retired them in Dask already."""
        leaving = self.plan.intersection(workers)
        self._target = max(0, self._target - len(leaving))
        await self._reach_target(leaving)

    def close(self, timeout: float | None = None) -> Any:
        closing = super().close(timeout)
        atexit.unregister(self.close)
        if not self.asynchronous:
            self._loop_runner.stop()
        return closing

    async def _start(self) -> None:
        async with self._changing:
            if self.scheduler is not None:
                return
            self.scheduler = await Scheduler(security=self.security, **self._scheduler_options)
            given = {
                "scheduler": self.scheduler.address,
                "security": {field: getattr(self.security, field) for field in _WORKER_SECURITY},
                "options": self._worker_options,
            }
            try:
                self._workers = await asyncio.to_thread(
                    Workers, self._configured, self._master, self._hosts, given
                )
            except BaseException:
                await self.scheduler.close()
                raise
            connection_args = self.security.get_connection_args("client")
            self.scheduler_comm = rpc(self.scheduler.address, connection_args=connection_args)
            await super()._start()

    async def _close(self) -> None:
        async with self._changing:
            workers, self._workers = self._workers, None
            if workers:
                self.status = Status.closing
                workers.begin_to_stop()  # First, so that none that exits is replaced.
                await self.scheduler.close()
                await asyncio.to_thread(workers.stop)
            await super()._close()

    async def _reach_target(self, leaving: Iterable[str] = ()) -> None:
        async with self._changing:
            if self._workers is None:
                return
            alive, handle, target = self._workers.alive, self._workers.handle, self._target
            going = [name for name in alive if name in leaving]
            staying = [name for name in alive if name not in going]
            if (surplus := len(staying) - target) > 0:
                going += await self._retire(staying, surplus)
            if going:
                await asyncio.to_thread(handle.retire, going)
            await asyncio.to_thread(handle.scale, target)

    async def _retire(self, names: list[str], count: int) -> list[str]:
        """Those that never arrived go first, then those that hold the least."""
        held = {worker.name: worker.nbytes for worker in self.scheduler.workers.values()}
        going = sorted(names, key=lambda name: held.get(name, -1))[:count]
        await self.scheduler.retire_workers(names=going, close_workers=True)
        return going

    async def _wait_for_workers(self, n_workers: int = 0, timeout: Any = None) -> None:
        began, patience = self.loop.time(), parse_timedelta(timeout) or math.inf
        while self._workers and (running := len(self.scheduler.running)) < n_workers:
            self._workers.raise_if_none_will_come()
            if self.loop.time() - began > patience:
                error = WorkerStartTimeoutError(running, n_workers, timeout)
                error.add_note(self._workers.why_waiting())
                raise error
            await asyncio.sleep(0.1)
