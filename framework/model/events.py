"""Everything that can happen to a job. The scheduler changes through these alone."""

from collections.abc import Sequence

from msgspec import Struct

from framework.model.executors import Outcome
from framework.model.resources import Offer, Window


class Event(Struct, frozen=True):
    pass


class Subscribed(Event, frozen=True):
    framework_id: str
    master: str = ""


class Disconnected(Event, frozen=True):
    why: str = ""


class Removed(Event, frozen=True):
    """The master no longer has the framework, at our wish or not."""


class Offered(Event, frozen=True):
    offers: Sequence[Offer]


class Rescinded(Event, frozen=True):
    offer_id: str


class InverseOffered(Event, frozen=True):
    offer_id: str
    agent_id: str | None
    window: Window


class Report(Struct, frozen=True):
    """What the supervisor adds to a status. Answers to reconciliation have none."""

    phase: str | None = None
    failure: str | None = None
    pause_failed: str | None = None


class Update(Event, frozen=True):
    task_id: str
    state: str
    agent_id: str | None = None
    reason: str | None = None
    message: str = ""
    uuid: str | None = None  # Only an update that has one is acknowledged.
    report: Report = Report()


class ExecutorExited(Event, frozen=True):
    executor_id: str


class SupervisorAnswered(Event, frozen=True):
    executor_id: str


class AgentLost(Event, frozen=True):
    agent_id: str


class Listed(Event, frozen=True):
    """The master's answer to `ListExecutors`: the only sight there is of a paused executor."""

    asked_at: float
    executors: dict[str, str]  # Ours: executor id to agent id.
    agents: frozenset[str]  # Connected.
    draining: frozenset[str] = frozenset()


class GangCannotFit(Event, frozen=True):
    possible: int  # The members that an idle cluster would hold.


class Scale(Event, frozen=True):
    group: str
    count: int


class Retire(Event, frozen=True):
    """Ends these executors, and lowers their groups' targets so that none is replaced."""

    executor_ids: Sequence[str]


class Pause(Event, frozen=True):
    group: str


class Unpause(Event, frozen=True):
    group: str


class Stop(Event, frozen=True):
    outcome: Outcome = "stopped"
    at_once: bool = False  # Without waiting out the grace period.
