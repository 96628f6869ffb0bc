"""What a task's status means for its executor. Updates may come twice, late or out of order."""

from framework.model.events import Update
from framework.model.executors import Executor, ExecutorState, executor_id_of
from framework.model.intents import Kill, Notice, Resubscribe, Shutdown
from framework.scheduler.books import Books
from framework.scheduler.failures import Failures

_ALIVE: dict[str, ExecutorState] = {
    "TASK_STAGING": "staging",
    "TASK_STARTING": "staging",
    "TASK_RUNNING": "running",
    "TASK_KILLING": "staging",  # Says that it is alive, and nothing of its progress.
}
_ENDED: dict[str, ExecutorState] = {
    "TASK_FINISHED": "finished",
    "TASK_FAILED": "failed",
    "TASK_ERROR": "failed",
    "TASK_KILLED": "killed",
    "TASK_LOST": "lost",
    "TASK_DROPPED": "lost",
    "TASK_GONE": "lost",
    "TASK_GONE_BY_OPERATOR": "lost",
}
_SUPERVISOR_PHASES: dict[str | None, ExecutorState] = {
    "initializing": "initializing",
    "holding": "holding",
}
# An executor only moves forward through these, so a late update changes nothing.
_PROGRESS = ("staging", "initializing", "holding", "running")


class Lifecycle:
    def __init__(self, books: Books, failures: Failures) -> None:
        self._books, self._failures = books, failures
        self.strays: dict[str, Kill] = {}  # Tasks that should not exist, until they are gone.

    def apply(self, update: Update) -> None:
        executor = self._books.alive.get(executor_id_of(update.task_id))
        if executor is None:
            self._of_no_executor(update)
        elif update.task_id != executor.task_id or not executor.has_task:
            return  # About a task that a pause has already ended.
        elif update.state in _ALIVE:
            self._progress(executor, update)
        elif update.state in _ENDED:
            self._task_ended(executor, update)
        else:
            self.doubt(executor, update.message)

    def doubt(self, executor: Executor, message: str) -> None:
        """Only a fresh word from the master writes an executor off, never the clock alone."""
        books = self._books
        if executor.doubted_since is None:
            books.put(executor, doubted_since=books.now)
        elif books.now - executor.doubted_since >= books.submitted.unreachable_timeout:
            ending = executor.ending or "unreachable"
            self.close(books.put(executor, ending=ending), "lost", None, message)

    def close(
        self, executor: Executor, state: ExecutorState, reason: str | None, message: str
    ) -> None:
        books, group = self._books, self._books.job.group(executor.group)
        if executor.ending and state != "lost":
            state = "killed"
        elif state == "finished" and not group.finishes:
            state, message = "failed", f"The worker exited unasked. {message}"
        elif state == "finished" and group.count is None and group.max_cores is None:
            # "All that fit" has no share to use up, so its target becomes what it has now.
            books.set_target(group.name, len(books.members(group.name)))
        if executor.supervised and (state == "lost" or executor.state == "paused"):
            books.ask(Shutdown(executor.id, executor.agent_id))  # It may live on with no task.
        ended = books.put(executor, state=state, reason=reason, message=message, doubted_since=None)
        if ended.at_fault:
            self._failures.record(ended)
        elif state == "finished":
            self._failures.forgive(group.name)
        books.wants_revive = True

    def _progress(self, executor: Executor, update: Update) -> None:
        books = self._books
        executor = books.put(executor, confirmed=True, doubted_since=None)
        state = _SUPERVISOR_PHASES.get(update.report.phase) or _ALIVE[update.state]
        if executor.resuming:
            if state == "running":
                books.put(executor, state=state, resuming=False)
        elif _PROGRESS.index(state) > _PROGRESS.index(executor.state):
            books.put(executor, state=state, started_at=books.now if state == "running" else None)
        elif update.report.pause_failed and executor.pause:
            preempted = executor.pause == "preempted"
            executor = books.put(executor, pause=None, message=update.report.pause_failed)
            if preempted:
                books.end(executor, "freeze_failed")

    def _task_ended(self, executor: Executor, update: Update) -> None:
        books, state = self._books, _ENDED[update.state]
        if state == "finished" and executor.supervised and update.report.phase != "finished":
            # Reconciliation cannot tell a pause from an exit. The agent's own update follows.
            if update.report.phase == "paused":
                self._paused(executor)
            return
        if state == "lost" and not executor.confirmed and update.reason == "REASON_RECONCILIATION":
            books.ask(Resubscribe())  # The launch was lost, so its offer may still be out.
        if state == "lost" and executor.resuming:
            self._paused(executor)  # The resume failed. A listing tells if the supervisor lives.
        else:
            self.close(executor, state, update.report.failure or update.reason, update.message)

    def _paused(self, executor: Executor) -> None:
        pause = "asked" if executor.pause == "asked" else None
        self._books.put(executor, state="paused", pause=pause, resuming=False, doubted_since=None)
        self._books.note(has_paused=True)
        self._books.wants_revive = True

    def _of_no_executor(self, update: Update) -> None:
        books = self._books
        returned = books.written_off.get(update.task_id)
        if update.state not in _ALIVE:
            self.strays.pop(update.task_id, None)
            if returned and update.state in _ENDED:
                books.put(returned, ending=None)
        elif returned and self._has_room_for(returned, update):
            books.put(returned, state="running", ending=None, message="")
        elif update.task_id not in self.strays:
            self.strays[update.task_id] = Kill(update.task_id, update.agent_id)
            if returned:
                books.put(returned, ending=None)
                books.ask(Notice("stray", update.task_id))

    def _has_room_for(self, returned: Executor, update: Update) -> bool:
        books = self._books
        group = books.job.group(returned.group)
        plain = not returned.supervised and group.cores is not None and not group.constraints
        running = update.state == "TASK_RUNNING" and update.task_id not in self.strays
        return plain and running and not books.stopping and group.name in books.wanting()
