"""The fields that we read of the operator API's messages."""

from msgspec import Raw, Struct, field

from framework.mesos.state.decoding import ABSENT, Drain
from framework.mesos.state.holders import OfferConstraints, TaskFields
from framework.model.resources import UNRESERVED


class Id(Struct, gc=False):
    value: str


class Time(Struct, gc=False):
    nanoseconds: float  # jq and JavaScript print a number this large with an exponent.


class Capability(Struct, gc=False):
    type: str = "UNKNOWN"


class _Allocation(Struct, gc=False):
    role: str | None = None


class Allocated(Struct, gc=False):
    allocation_info: _Allocation | None = None


class _AgentInfo(Struct, gc=False):
    id: Id
    hostname: str
    resources: Raw = ABSENT
    attributes: Raw = ABSENT
    domain: Raw = ABSENT


class AgentEntry(Struct, gc=False):
    agent_info: _AgentInfo
    active: bool = True
    deactivated: bool | None = None
    drain_info: Drain | None = None
    version: str | None = None
    pid: str | None = None
    capabilities: Raw = ABSENT
    total_resources: Raw = ABSENT
    allocated_resources: Raw = ABSENT
    offered_resources: Raw = ABSENT


class TaskEntry(TaskFields, kw_only=True, gc=False):
    task_id: Id
    framework_id: Id
    agent_id: Id
    executor_id: Id | None = None
    resources: Raw = ABSENT


class _ExecutorInfo(Struct, gc=False):
    executor_id: Id
    framework_id: Id
    resources: Raw = ABSENT


class _ExecutorEntry(Struct, gc=False):
    executor_info: _ExecutorInfo
    agent_id: Id


class OfferEntry(Struct, gc=False):
    id: Id
    agent_id: Id
    resources: Raw = ABSENT
    allocation_info: _Allocation | None = None


class _Quantities(Struct):
    quantities: dict[str, dict[str, float]] = {}


class _Alternatives(Struct):
    quantities: list[_Quantities] = []


class OfferFilters(Struct):
    min_allocatable_resources: _Alternatives | None = None


class FrameworkInfo(Struct):
    id: Id
    name: str = ""
    role: str = UNRESERVED
    roles: tuple[str, ...] = ()
    capabilities: list[Capability] = []
    hostname: str | None = None
    user: str | None = None
    principal: str | None = None
    webui_url: str | None = None
    failover_timeout: float = 0
    labels: Raw = Raw()
    offer_filters: dict[str, OfferFilters] = {}


class FrameworkEntry(Struct):
    framework_info: FrameworkInfo
    active: bool | None = None
    connected: bool | None = None
    recovered: bool = False
    registered_time: Time | None = None
    reregistered_time: Time | None = None
    unregistered_time: Time | None = None
    offers: list[OfferEntry] = []
    offer_constraints: OfferConstraints | None = None


class Agents(Struct):
    agents: list[AgentEntry] = []
    recovered_agents: list[_AgentInfo] = []


class Frameworks(Struct):
    frameworks: list[FrameworkEntry] = []
    completed_frameworks: list[FrameworkEntry] = []


class Executors(Struct):
    executors: list[_ExecutorEntry] = []


class Tasks(Struct):
    pending_tasks: list[TaskEntry] = []
    tasks: list[TaskEntry] = []
    unreachable_tasks: list[TaskEntry] = []
    completed_tasks: list[TaskEntry] = []


class State(Struct):
    get_agents: Agents = field(default_factory=Agents)
    get_frameworks: Frameworks = field(default_factory=Frameworks)
    get_executors: Executors = field(default_factory=Executors)
    get_tasks: Tasks = field(default_factory=Tasks)
