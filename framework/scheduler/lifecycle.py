"""What a task's status means for its executor. Updates may come twice, late or out of order."""

from math import inf

from framework.model.events import Update
from framework.model.executors import Executor, ExecutorState, executor_id_of
from framework.model.intents import Kill, Notice, Resubscribe, Shutdown
from framework.offers.demand import Demand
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
        self._returned: dict[str, Update] = {}  # Of this step: written off, and heard from.

    def apply(self, update: Update) -> None:
        executor = self._books.alive.get(executor_id_of(update.task_id))
        if executor is None:
            self._of_no_executor(update)
        elif update.task_id != executor.task_id:
            return  # About a task that a pause has already ended.
        elif not executor.has_task:
            if not executor.confirmed and update.state in _ALIVE:  # A resume thought lost.
                self._progress(self._books.put(executor, resuming=True), update)
        elif update.state in _ALIVE:
            self._progress(executor, update)
        elif update.state in _ENDED:
            self._task_ended(executor, update)
        else:
            self.doubt(executor, update.message)

    def forget(self) -> None:
        """The framework is gone, and nothing of it can return."""
        self.strays, self._returned = {}, {}

    def readmit(self) -> None:
        """One that returns stays if its place is still free, and is a stray if not."""
        books, returned, self._returned = self._books, self._returned, {}
        demands = books.demands(books.job) if returned else {}
        for task_id, update in returned.items():
            each = books.written_off[task_id]
            demand = demands[each.group]
            if update.state == "TASK_RUNNING" and not books.stopping and _fits_back(each, demand):
                demand.count(each.agent_id, each.hostname, each.attributes, each.cpus)
                books.put(each, state="running", confirmed=True, ending=None, message="")
            else:
                self.strays[task_id] = Kill(task_id, each.agent_id)
                books.put(each, ending=None)
                books.ask(Notice("stray", task_id))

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
            else:
                books.ask(Notice("pause_failed", f"{executor.id} ({executor.message})"))

    def _task_ended(self, executor: Executor, update: Update) -> None:
        books, state = self._books, _ENDED[update.state]
        reconciled = update.reason == "REASON_RECONCILIATION"
        if reconciled and executor.supervised and state in ("finished", "failed"):
            return  # Only the agent's own update, which follows, tells a pause or a failure's kind.
        if update.reason == "REASON_INVALID_OFFERS" and executor.confirmed:
            return  # The answer to a launch that arrived twice.
        recent = executor.changed_at >= books.subscribed_at  # Subscribing takes offers back.
        if reconciled and state == "lost" and recent and not executor.confirmed:
            books.ask(Resubscribe())  # The launch was lost, so its offer may still be out.
        if update.report.phase == "paused":
            self._paused(books.put(executor, confirmed=True))
        elif state == "lost" and executor.resuming:
            self._paused(executor)  # The resume failed. A listing tells if the supervisor lives.
        elif update.reason == "REASON_EXECUTOR_TERMINATED" and _never_began(executor, state):
            why = "the supervisor did not start. It needs python3, 3.8 or later: see its stderr."
            self.close(executor, state, "init_failed", f"init_failed: {why}")
        else:
            self.close(executor, state, update.report.failure or update.reason, update.message)

    def _paused(self, executor: Executor) -> None:
        books = self._books
        pause = "asked" if executor.group in books.ledger.paused else None
        books.put(executor, state="paused", pause=pause, resuming=False, doubted_since=None)
        books.note(has_paused=True)
        books.wants_revive = True

    def _of_no_executor(self, update: Update) -> None:
        books, task_id = self._books, update.task_id
        written_off = books.written_off.get(task_id)
        if update.state in _ALIVE and written_off:
            self._returned[task_id] = update
        elif update.state in _ALIVE:
            self.strays[task_id] = Kill(task_id, update.agent_id)
        else:
            self.strays.pop(task_id, None)
            self._returned.pop(task_id, None)
            if written_off and update.state in _ENDED:
                books.put(written_off, ending=None)
        if update.report.phase == "paused" and update.agent_id:
            # It has no task left to kill. If this call is lost, a listing finds it.
            books.ask(Shutdown(executor_id_of(task_id), update.agent_id))
            books.note(has_paused=True)


def _never_began(executor: Executor, state: ExecutorState) -> bool:
    return executor.supervised and executor.state == "staging" and state == "failed"


def _fits_back(returned: Executor, demand: Demand) -> bool:
    group = demand.group
    plain = not returned.supervised and group.cores is not None and not group.constraints
    has_room = demand.per_agent.get(returned.agent_id, 0) < (group.max_per_host or inf)
    return plain and has_room and not demand.target_reached()
