"""Asking the master about tasks: on each subscription, when in doubt, and now and then."""

from framework.model.executors import Executor, executor_id_of
from framework.model.intents import Reconcile
from framework.scheduler.books import Books

EVERY = 300.0
FIRST_RETRY = 2.0
LONGEST_RETRY = 60.0
LAUNCH_PATIENCE = 10.0  # Silence after a launch is usual while files are fetched.


class Reconciliation:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._open: dict[str, tuple[float, float]] = {}  # Executor id: when to ask, next delay.
        self.due_at = 0.0

    @property
    def busy(self) -> bool:
        return bool(self._open)

    def restart(self) -> None:
        self._ask_about_all(unconfirmed_too=True)

    def heard_of(self, task_id: str) -> None:
        executor = self._books.alive.get(executor_id_of(task_id))
        if executor and executor.task_id == task_id and executor.doubted_since is None:
            self._open.pop(executor.id, None)

    def settle(self) -> None:
        books, now = self._books, self._books.now
        if now >= self.due_at:
            self._ask_about_all(unconfirmed_too=False)
        still_open, asked = {}, []
        after_launch = (now + LAUNCH_PATIENCE, FIRST_RETRY)
        for executor in books.alive.values():
            entry = self._open.get(executor.id)
            if entry is None and executor.doubted_since is not None:
                entry = (self._next_time(executor, FIRST_RETRY), FIRST_RETRY)
            elif entry is None and not executor.confirmed:
                entry = after_launch
            if entry is None or not executor.has_task:
                continue
            if now >= entry[0]:
                asked.append((executor.task_id, executor.agent_id))
                entry = (self._next_time(executor, entry[1]), min(2 * entry[1], LONGEST_RETRY))
            still_open[executor.id] = entry
        self._open = still_open
        if asked:
            books.ask(Reconcile(asked))

    def _ask_about_all(self, *, unconfirmed_too: bool) -> None:
        books = self._books
        books.ask(Reconcile())  # Shows tasks that we do not know of.
        self.due_at = books.now + EVERY
        for executor in books.alive.values():
            if executor.confirmed or unconfirmed_too:
                self._open[executor.id] = (books.now, FIRST_RETRY)

    def _next_time(self, executor: Executor, delay: float) -> float:
        now = self._books.now
        if executor.doubted_since is None:
            return now + delay
        write_off_at = executor.doubted_since + self._books.submitted.unreachable_timeout
        return min(now + delay, write_off_at) if write_off_at > now else now + delay
