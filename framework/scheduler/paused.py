"""Keeping sight of paused executors, which have no task for Mesos to report on."""

from framework.model.events import Listed
from framework.model.executors import Executor
from framework.model.intents import ListExecutors, Shutdown, Tell
from framework.scheduler.books import Books
from framework.scheduler.lifecycle import Lifecycle

LIST_EVERY = 15.0
LIST_WHEN_UNSURE = 3.0
LIST_WHEN_NONE_IS_PAUSED = 300.0  # One that was written off may come back with its agent.


class PausedWatch:
    def __init__(self, books: Books, lifecycle: Lifecycle) -> None:
        self._books, self._lifecycle = books, lifecycle
        self._listed_at: float | None = None

    def restart(self) -> None:
        self._listed_at = None

    def paused(self) -> list[Executor]:
        return [each for each in self._books.alive.values() if not each.has_task]

    def settle(self) -> None:
        books, paused = self._books, self.paused()
        unsure = any(each.ending or each.doubted_since is not None for each in paused)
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
        executor = self._books.alive.get(executor_id)
        if executor and not executor.has_task:
            self._books.put(executor, doubted_since=None)

    def agent_lost(self, agent_id: str) -> None:
        for executor in self.paused():
            if executor.agent_id == agent_id and executor.doubted_since is None:
                self._books.put(executor, doubted_since=self._books.now)

    def listed(self, listing: Listed) -> None:
        books = self._books
        for executor_id, agent_id in listing.executors.items():
            if executor_id not in books.alive:
                books.ask(Shutdown(executor_id, agent_id))
        for executor in self.paused():
            if executor.changed_at < listing.asked_at:
                self._compare(executor, listing)

    def _compare(self, executor: Executor, listing: Listed) -> None:
        books, since = self._books, executor.doubted_since
        if executor.agent_id not in listing.agents:
            self._lifecycle.doubt(executor, "Its agent is unreachable.")
        elif executor.id in listing.executors:
            executor = books.put(executor, doubted_since=None)
            if executor.agent_id in listing.draining:
                books.end(executor, "maintenance")  # Draining neither kills it nor waits for it.
        elif since is not None and listing.asked_at - since >= LIST_WHEN_UNSURE - 1:
            self._lifecycle.close(executor, "lost", None, "It died while paused.")
        else:
            # ACLs hide executors without saying so: absence counts once a ping goes unanswered.
            books.put(executor, doubted_since=since or books.now)
            books.ask(Tell(executor.id, executor.agent_id, {"type": "ping"}))
