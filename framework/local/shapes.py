"""The fields of Mesos's messages that a local cluster reads, and which of them are required.

A call is only checked against these, and then used as it came, so that executors get it whole.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Port = Annotated[int, Meta(ge=0, le=1 << 20)]
Number = Annotated[float, Meta(ge=-1e15, le=1e15)]


class Id(Struct):
    value: str


class Duration(Struct):
    nanoseconds: int


class KillPolicy(Struct):
    grace_period: Duration | None = None


class Scalar(Struct):
    value: Number


class Range(Struct):
    begin: Port
    end: Port


class Ranges(Struct):
    range: tuple[Range, ...] = ()


class Role(Struct):
    role: str = ""


class Resource(Struct):
    name: str
    type: Literal["SCALAR", "RANGES", "SET", "TEXT"]
    scalar: Scalar | None = None
    ranges: Ranges | None = None
    role: str = ""
    reservations: tuple[Role, ...] = ()
    allocation_info: Role | None = None


class SecretValue(Struct):
    data: bytes


class Secret(Struct):
    value: SecretValue | None = None


class Variable(Struct):
    name: str
    type: Literal["VALUE", "SECRET"] = "VALUE"
    value: str = ""
    secret: Secret | None = None


class Environment(Struct):
    variables: tuple[Variable, ...] = ()


class Uri(Struct):
    value: str
    output_file: str = ""


class Command(Struct):
    value: str = ""
    shell: bool = True
    arguments: tuple[str, ...] = ()
    user: str = ""
    uris: tuple[Uri, ...] = ()
    environment: Environment | None = None


class Parameter(Struct):
    key: str
    value: str


class Docker(Struct):
    image: str
    parameters: tuple[Parameter, ...] = ()


class Container(Struct):
    type: Literal["DOCKER", "MESOS"]
    docker: Docker | None = None


class Label(Struct):
    key: str
    value: str = ""


class Labels(Struct):
    labels: tuple[Label, ...] = ()


class Runnable(Struct, kw_only=True):
    resources: tuple[Resource, ...] = ()
    command: Command | None = None
    container: Container | None = None
    labels: Labels | None = None


class ExecutorInfo(Runnable):
    executor_id: Id
    framework_id: Id | None = None
    shutdown_grace_period: Duration | None = None


class TaskInfo(Runnable):
    name: str
    task_id: Id
    agent_id: Id
    executor: ExecutorInfo | None = None
    kill_policy: KillPolicy | None = None


class Capability(Struct):
    type: str = "UNKNOWN"


class FrameworkInfo(Struct):
    user: str
    name: str
    id: Id | None = None
    role: str = ""
    roles: tuple[str, ...] = ()
    failover_timeout: float = 0
    capabilities: tuple[Capability, ...] = ()


class Subscribe(Struct):
    framework_info: FrameworkInfo
    suppressed_roles: tuple[str, ...] = ()


class Launch(Struct):
    task_infos: tuple[TaskInfo, ...] = ()


class Operation(Struct):
    type: str = "UNKNOWN"
    launch: Launch | None = None


class Filters(Struct):
    refuse_seconds: float = 5


class Answer(Struct):
    offer_ids: tuple[Id, ...] = ()
    operations: tuple[Operation, ...] = ()
    filters: Filters | None = None


class Roles(Struct):
    roles: tuple[str, ...] = ()


class TaskAddress(Struct):
    task_id: Id
    agent_id: Id | None = None
    kill_policy: KillPolicy | None = None


class Reconcile(Struct):
    tasks: tuple[TaskAddress, ...] = ()


class Acknowledge(Struct):
    task_id: Id
    agent_id: Id
    uuid: bytes


class Shutdown(Struct):
    agent_id: Id
    executor_id: Id


class Data(Struct):
    data: bytes


class Message(Shutdown):
    data: bytes


class SchedulerCall(Struct):
    type: str
    framework_id: Id | None = None
    subscribe: Subscribe | None = None
    update_framework: Subscribe | None = None
    accept: Answer | None = None
    decline: Answer | None = None
    revive: Roles | None = None
    suppress: Roles | None = None
    kill: TaskAddress | None = None
    reconcile: Reconcile | None = None
    acknowledge: Acknowledge | None = None
    shutdown: Shutdown | None = None
    message: Message | None = None


class Status(Struct):
    task_id: Id
    state: str
    uuid: bytes


class Update(Struct):
    status: Status


class Resubscribe(Struct):
    unacknowledged_updates: tuple[Update, ...] = ()


class ExecutorCall(Struct):
    type: Literal["SUBSCRIBE", "UPDATE", "MESSAGE", "HEARTBEAT"]
    framework_id: Id
    executor_id: Id
    subscribe: Resubscribe | None = None
    update: Update | None = None
    message: Data | None = None


class Quota(Struct):
    role: str
    limits: dict[str, Scalar] = {}


class UpdateQuota(Struct):
    quota_configs: tuple[Quota, ...] = ()


class Teardown(Struct):
    framework_id: Id


class AgentAddress(Struct):
    agent_id: Id


class OperatorCall(Struct):
    type: str
    teardown: Teardown | None = None
    update_quota: UpdateQuota | None = None
    mark_agent_gone: AgentAddress | None = None
