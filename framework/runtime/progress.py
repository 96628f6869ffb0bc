"""Watches the loop's steps, and says what has changed."""

from collections.abc import Callable

from framework.model import events, intents
from framework.model.executors import Executor
from framework.model.placement import Reason
from framework.runtime.loop import Step
from framework.wording.progress import executor_lines, notice_line, shortfall, waiting_lines
from framework.wording.text import plain

WAIT_BEFORE_SAYING = 1.5  # More than one round of offers.
SPACING = 5.0


class Progress:
    """Other threads may read its public fields, and call `waiting_now`."""

    def __init__(self, say: Callable[[str], None], known: list[Executor]) -> None:
        self.last_offer_at: float | None = None
        self.waiting_since: float | None = None  # Or since the last launch, if that is later.
        self.subscribed = False
        self._say = say
        self._shown = {each.id: _look(each) for each in known if each.alive}
        self._troubles: set[str] = set()
        self._reasons: dict[str, tuple[Reason, ...]] = {}  # The latest, by agent.
        self._short = ""
        self._said: object = None
        self._next_look = 0.0

    def __call__(self, step: Step) -> None:
        for event in step.events:
            self._hear(event, step.now)
        for intent in step.intents:
            if isinstance(intent, intents.Save):
                self._show([each for each in intent.executors if self._is_news(each)])
            elif isinstance(intent, intents.Notice):
                self._say(notice_line(intent))
            elif isinstance(intent, intents.RecordAnswers):
                self._reasons = self._reasons | {
                    answer.offers[0].agent_id: answer.reasons for answer in intent.answers
                }
            elif isinstance(intent, intents.Accept):
                self.waiting_since = None
        self._mind_the_wait(step)

    def waiting_now(self, now: float) -> list[str]:
        since = self.waiting_since
        if since is None or not self._short:
            return []
        silence = now - (self.last_offer_at or since)
        return waiting_lines(self._short, silence, bool(self.last_offer_at), self._reasons.values())

    def _hear(self, event: events.Event, now: float) -> None:
        if isinstance(event, events.Offered):
            self.last_offer_at = now
        elif isinstance(event, events.Subscribed):
            self.subscribed, self._troubles = True, set()
            self._say(plain(f"Subscribed to {event.master} as {event.framework_id}."))
        elif isinstance(event, events.Disconnected):
            self.subscribed = False
            if event.why and event.why not in self._troubles:
                self._troubles.add(event.why)
                self._say(plain(f"Not connected: {event.why.rstrip('.')}. Trying again."))

    def _is_news(self, executor: Executor) -> bool:
        before = self._shown.pop(executor.id, None)
        if executor.alive:
            self._shown[executor.id] = _look(executor)
        return before != _look(executor) and (executor.alive or before is not None)

    def _show(self, executors: list[Executor]) -> None:
        for line in executor_lines(executors):
            self._say(line)

    def _mind_the_wait(self, step: Step) -> None:
        scheduler = step.scheduler
        if not scheduler.waiting or not self.subscribed:
            self.waiting_since, self._short = None, ""
            if not scheduler.waiting:
                self._reasons, self._said = {}, None
            return
        self.waiting_since = self.waiting_since or step.now
        if step.now < max(self.waiting_since + WAIT_BEFORE_SAYING, self._next_look):
            return
        books = scheduler.books
        have = [*books.alive.values(), *books.finished.values()]
        self._short = shortfall(books.job, scheduler.waiting, have)
        codes = {(each.group, each.code) for reasons in self._reasons.values() for each in reasons}
        self._next_look = step.now + SPACING
        backing_off = scheduler.waiting <= scheduler.failures.backing_off()
        if (self._short, codes) != self._said and not backing_off:
            self._said = (self._short, codes)
            for line in self.waiting_now(step.now):
                self._say(line)


def _look(executor: Executor) -> tuple[str, bool]:
    return executor.state, executor.doubted_since is not None
