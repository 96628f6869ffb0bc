"""Pausing by hand, and keeping sight of paused executors: Mesos has no task to report on."""

from collections.abc import Collection

from framework.model.events import Listed
from framework.model.executors import Executor
from framework.model.intents import ListExecutors, Shutdown, Tell
from framework.scheduler.books import Books
from framework.scheduler.lifecycle import Lifecycle

LIST_EVERY = 15.0
LIST_WHEN_UNSURE = 3.0
LIST_WHEN_NONE_IS_PAUSED = 300.0  # One that was written off may come back with its agent.
# ACLs hide executors without saying so: absence counts only while pings go unanswered.
ABSENCES_OF_THE_DEAD = 3


def pause(books: Books, group: str) -> None:
    members = books.members(group)
    size = len(members) + sum(each.group == group for each in books.finished.values())
    books.note(paused={group: size, **books.ledger.paused})
    for executor in members:
        if executor.pausable:
            books.put(executor, pause="asked")


def unpause(books: Books, group: str) -> None:
    books.note(paused={name: size for name, size in books.ledger.paused.items() if name != group})
    for executor in books.members(group):
        if executor.pause == "asked":
            books.put(executor, pause=None)


class PausedWatch:
    def __init__(self, books: Books, lifecycle: Lifecycle) -> None:
        self._books, self._lifecycle = books, lifecycle
        self._listed_at: float | None = None
        self._absences: dict[str, int] = {}  # By executor id: the listings in a row without it.

    def restart(self) -> None:
        self._listed_at = None

    def paused(self) -> list[Executor]:
        if not self._books.ledger.has_paused:
            return []
        return [each for each in self._books.alive.values() if not each.has_task]

    def settle(self) -> None:
        books, paused = self._books, self.paused()
        unsure = self._absences or any(
            each.ending or each.doubted_since is not None for each in paused
        )
        interval = (
            LIST_WHEN_UNSURE if unsure else LIST_EVERY if paused else LIST_WHEN_NONE_IS_PAUSED
        )
        due = self._listed_at is None or books.now - self._listed_at >= interval
        if due and books.ledger.has_paused:
            self._listed_at = books.now
            books.ask(ListExecutors())

    def exited(self, executor_id: str) -> None:
        executor = self._books.alive.get(executor_id)
        if executor and not executor.has_task:
            self._lifecycle.close(executor, "failed", None, "It died while paused.")

    def answered(self, executor_id: str) -> None:
        self._absences.pop(executor_id, None)
        executor = self._books.alive.get(executor_id)
        if executor and not executor.has_task:
            self._books.put(executor, doubted_since=None)

    def agents_lost(self, agent_ids: Collection[str]) -> None:
        for executor in self.paused():
            if executor.agent_id in agent_ids and executor.doubted_since is None:
                self._books.put(executor, doubted_since=self._books.now)

    def listed(self, listing: Listed) -> None:
        books = self._books
        for executor_id, agent_id in listing.executors.items():
            if executor_id not in books.alive:
                books.ask(Shutdown(executor_id, agent_id))
        absences, self._absences = self._absences, {}
        for executor in self.paused():
            if executor.changed_at < listing.asked_at:
                self._compare(executor, listing, absences.get(executor.id, 0))

    def _compare(self, executor: Executor, listing: Listed, absences: int) -> None:
        books = self._books
        if executor.agent_id not in listing.agents:
            self._lifecycle.doubt(executor, "Its agent is unreachable.")
            return
        if executor.id in listing.executors:
            executor = books.put(executor, doubted_since=None)
        elif absences + 1 < ABSENCES_OF_THE_DEAD:
            self._absences[executor.id] = absences + 1
            books.ask(Tell(executor.id, executor.agent_id, {"type": "ping"}))
        else:
            self._lifecycle.close(executor, "lost", None, "It died while paused.")
            return
        if executor.agent_id in listing.draining:
            books.end(executor, "maintenance")  # Draining neither kills it nor waits for it.
