"""Back-off for a group that fails, exclusion for a host that fails, and when to give up."""

from collections import defaultdict

from msgspec import Struct

from framework.model.executors import Executor
from framework.model.intents import Notice
from framework.scheduler.books import Books

FIRST_DELAY = 0.25
LONGEST_DELAY = 60.0
HEALTHY_AFTER = 300.0  # A failure after this long starts a new streak.
FAILURES_TO_EXCLUDE = 3
AMNESTY_AFTER = 3.0


class _Streak(Struct, frozen=True):
    rounds: int
    at: float

    @property
    def retry_at(self) -> float:
        return self.at + min(LONGEST_DELAY, FIRST_DELAY * 2.0 ** min(self.rounds - 1, 20))


class Failures:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._streaks: dict[str, _Streak] = {}
        self._times_by_agent: dict[str, list[float]] = defaultdict(list)
        self._failed_at: float | None = None
        self.excluded: dict[str, float] = {}

    def record(self, executor: Executor) -> None:
        now, streak = self._books.now, self._streaks.get(executor.group)
        was_healthy = executor.started_at is not None and now - executor.started_at > HEALTHY_AFTER
        if streak is None or was_healthy or executor.launched_at - streak.at > HEALTHY_AFTER:
            streak = _Streak(1, now)
        elif executor.launched_at >= streak.at:
            streak = _Streak(streak.rounds + 1, now)
        # Otherwise it was launched beside one that has failed already: they are one round.
        self._streaks[executor.group], self._failed_at = streak, now
        if not was_healthy:
            self._blame_host(executor)

    def forgive(self, group: str) -> None:
        self._streaks.pop(group, None)

    def backing_off(self) -> set[str]:
        now = self._books.now
        return {group for group, streak in self._streaks.items() if now < streak.retry_at}

    def hopeless(self, wanting: set[str]) -> bool:
        """A failure has just left nothing at work, and a group has used up its tries."""
        books = self._books
        rounds = (streak.rounds for group, streak in self._streaks.items() if group in wanting)
        return (
            self._failed_at == books.now
            and max(rounds, default=0) >= books.submitted.max_failures
            and all(executor.state == "holding" for executor in books.alive.values())
        )

    def settle(self) -> None:
        books = self._books
        excluded = {agent: until for agent, until in self.excluded.items() if until > books.now}
        # With nothing running and no other host to try, the fault is more likely the job's.
        last_retry = max((streak.retry_at for streak in self._streaks.values()), default=0)
        if not books.alive and books.now > last_retry + AMNESTY_AFTER:
            for agent in excluded:
                del self._times_by_agent[agent][:]
            excluded = {}
        books.wants_revive |= len(excluded) < len(self.excluded)
        self.excluded = excluded

    def _blame_host(self, executor: Executor) -> None:
        now, period = self._books.now, self._books.submitted.exclusion
        times = self._times_by_agent[executor.agent_id]
        times[:] = [*(at for at in times if now - at < max(period, HEALTHY_AFTER)), now]
        # As with rounds, executors that were launched together and fail together count once.
        if len(times) > 1 and executor.launched_at < times[-2]:
            times.pop()
        if len(times) >= FAILURES_TO_EXCLUDE and executor.agent_id not in self.excluded:
            self.excluded[executor.agent_id] = now + period
            self._books.ask(Notice("excluded", executor.hostname, period))
