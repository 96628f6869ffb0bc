"""A master and its agents inside this process, for trials and for tests of any framework."""

import asyncio
import tempfile
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from framework.local.agent_routes import serve_agent
from framework.local.host import Host, resources_of
from framework.local.master import Master
from framework.local.master_routes import serve_master
from framework.local.records import Agent, State
from framework.local.scheduler_api import Interception, SchedulerApi
from framework.local.server import ACCEPTED, LOOPBACK, Response, Server
from framework.model.errors import BadInput

T = TypeVar("T")

# Each listening port takes a file descriptor, so further agents share these.
AGENT_PORTS = 128
# The blocks of ports that hosts advertise. They end below those that the kernel hands out.
PORT_BLOCKS = range(10_000, 32_700, 100)


class LocalCluster:
    """Serves at `address` inside a `with` block, and then ends every process that it started.

    Sandboxes go in `work_dir`, or else in a temporary folder that is removed at the end.
    With `run_commands=False` a valid task is TASK_RUNNING until it is killed, and has no process.
    """

    def __init__(
        self,
        hosts: Iterable[Host],
        work_dir: str | PathLike[str] | None = None,
        *,
        port: int = 0,
        heartbeat_seconds: float = 15,
        resend_seconds: float = 10,
        run_commands: bool = True,
    ) -> None:
        self._hosts, self._work_dir, self._port = list(hosts), work_dir, port
        self._settings = (heartbeat_seconds, resend_seconds, run_commands)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            work_dir = self._work_dir or stack.enter_context(
                tempfile.TemporaryDirectory(prefix="offerwise-local-", ignore_cleanup_errors=True)
            )
            self._loop = stack.enter_context(_background_loop())
            self._await(self._prepare(Path(work_dir).resolve()))
            stack.callback(lambda: self._await(self._close()))
            self._await(self._open())
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self._master.state.port}"

    @property
    def work_dir(self) -> Path:
        return self._master.state.work_dir

    @property
    def agent_ids(self) -> list[str]:
        return self._do(lambda: list(self._master.state.agents))

    def calls(self, kind: str | None = None) -> list[dict[str, Any]]:
        """The latest 10,000 scheduler calls, oldest first, or those of one kind among them."""
        return self._do(lambda: [c for c in self._api.calls if kind in (None, c["type"])])

    def add_agent(self, host: Host) -> str:
        """Gives the new agent's id."""
        return self._await(self._add_agent(host))

    def remove_agent(self, agent_id: str) -> None:
        """The agent and its tasks are gone for good."""
        self._do(lambda: self._master.remove_agent(self._master.state.agents[agent_id]))

    def rescind_offers(self) -> None:
        agents = self._master.state.agents.values()
        offers = (offer for agent in agents for offer in agent.offers.values())
        self._do(lambda: self._master.allocator.rescind(offers))

    def drop_streams(self) -> None:
        """Hangs up on every scheduler, which starts its failover timeout."""

        def drop() -> None:
            for framework in self._master.state.frameworks.values():
                if framework.stream:
                    self._master.disconnect(framework)

        self._do(drop)

    @contextmanager
    def silence(self) -> Iterator[None]:
        """Connections stay open, but answers, events and heartbeats wait for the block's end."""
        self._do(self._server.awake.clear)
        try:
            yield
        finally:
            self._do(self._server.awake.set)

    def fail_calls(self, status: int, count: int = 1, kind: str | None = None) -> None:
        """The next scheduler calls, of one kind if it is given, get this status and no more."""
        interception = Interception(Response(status, "Failed on purpose"), count, kind)
        self._do(lambda: self._api.interceptions.append(interception))

    def drop_calls(self, count: int = 1, kind: str | None = None) -> None:
        """The next scheduler calls are accepted, and then lost."""
        self._do(lambda: self._api.interceptions.append(Interception(ACCEPTED, count, kind)))

    def _await(self, work: Coroutine[None, None, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _do(self, work: Callable[[], T]) -> T:
        async def on_the_loop() -> T:
            return work()

        return self._await(on_the_loop())

    async def _prepare(self, work_dir: Path) -> None:
        self._master = Master(State(work_dir), *self._settings)
        self._api = SchedulerApi(self._master)
        self._server = Server()
        self._agent_ports: list[tuple[int, list[Agent]]] = []
        self._adding = asyncio.Lock()

    async def _open(self) -> None:
        try:
            self.work_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            routes = partial(serve_master, self._master, self._api)
            self._master.state.port = await self._server.listen(routes, self._port)
        except OSError as error:
            raise BadInput(f"The local cluster cannot start: {error}") from error
        for host in self._hosts:
            await self._add_agent(host)

    async def _close(self) -> None:
        await self._server.close()
        await self._master.runner.close()

    async def _add_agent(self, host: Host) -> str:
        state = self._master.state
        async with self._adding:
            number = len(state.agents) + len(state.gone_agents)
            if number < AGENT_PORTS:
                listed: list[Agent] = []
                port = await self._server.listen(partial(serve_agent, self._master, listed))
                self._agent_ports.append((port, listed))
            port, listed = self._agent_ports[number % AGENT_PORTS]
            # Starting from the master's port makes clusters that run side by side differ.
            first = PORT_BLOCKS[(state.port + number) % len(PORT_BLOCKS)]
            resources = resources_of(host, ((first, first + PORT_BLOCKS.step - 1),))
            hostname = host.hostname or f"node{number + 1}"
            agent_id = f"{state.id}-S{number}"
            listed.append(Agent(agent_id, hostname, port, host.attributes, resources, resources))
            self._master.add_agent(listed[-1])
        return agent_id


@contextmanager
def _background_loop() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="local-cluster", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
