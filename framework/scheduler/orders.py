"""Calls that must take effect: each is repeated until the books show that it has."""

from collections.abc import Iterable, Iterator

from framework.model.executors import Executor
from framework.model.intents import Call, Kill, Shutdown, Teardown, Tell
from framework.scheduler.books import Books

REPEAT_AFTER = 3.0
# Beyond the grace period. TEARDOWN then ends whatever has not answered.
STOP_PATIENCE = 10.0
_AT_EASE = ("staging", "running")  # Most executors are, and need no order.


class Orders:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._sent_at: dict[tuple[str, str], float] = {}
        self._stopping_since: float | None = None
        self.in_a_hurry = False

    @property
    def busy(self) -> bool:
        return bool(self._sent_at)

    def restart(self) -> None:
        self._sent_at = {}

    def settle(self, strays: Iterable[Kill]) -> None:
        now, sent_at = self._books.now, {}
        for key, call in self._standing_orders(strays):
            at = self._sent_at.get(key)
            if at is None or now - at >= REPEAT_AFTER:
                self._books.ask(call)
                at = now
            sent_at[key] = at
        self._sent_at = sent_at

    def _standing_orders(self, strays: Iterable[Kill]) -> Iterator[tuple[tuple[str, str], Call]]:
        for kill in strays:
            yield (kill.task_id, "kill"), kill
        grace = 0 if self.in_a_hurry else self._books.submitted.grace_period
        members = [address for _, address in self._books.ledger.roster or ()]
        for executor in self._books.alive.values():
            at_ease = executor.state in _AT_EASE and not executor.ending and not executor.pause
            if not at_ease and (order := _order_for(executor, grace, members)):
                yield (executor.task_id, order[0]), order[1]
        if self._books.stopping and self._ready_to_leave():
            yield ("", "teardown"), Teardown()

    def _ready_to_leave(self) -> bool:
        books = self._books
        if self._stopping_since is None:
            self._stopping_since = books.now
        overdue = books.now - self._stopping_since > books.submitted.grace_period + STOP_PATIENCE
        unreachable = all(executor.doubted_since is not None for executor in books.alive.values())
        return self.in_a_hurry or overdue or unreachable


def _order_for(executor: Executor, grace: float, members: list[str]) -> tuple[str, Call] | None:
    if executor.ending and executor.has_task:
        return f"kill in {grace}", Kill(executor.task_id, executor.agent_id, grace)
    if executor.ending:
        return "shutdown", Shutdown(executor.id, executor.agent_id)
    if executor.state == "running" and executor.pause:
        return _tell(executor, "pause")
    if not executor.has_task and executor.doubted_since is not None:
        return _tell(executor, "ping")
    if executor.state != "holding":
        return None
    if executor.rank is None:
        return _tell(executor, "wait")
    return _tell(executor, "go", rank=executor.rank, members=members)


def _tell(executor: Executor, kind: str, **fields: object) -> tuple[str, Call]:
    message = {"type": kind, "task_id": executor.task_id, **fields}
    return kind, Tell(executor.id, executor.agent_id, message)
