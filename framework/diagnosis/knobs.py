"""The settings that a fix may change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest
from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from framework.diagnosis.case import Case
from framework.model.cluster import may_use
from framework.model.diagnosis import Cause
from framework.model.job import Constraint, Group, Job
from framework.model.resources import UNRESERVED
from framework.offers.sizing import memory_needed

SPARK_LEAST_HEAP = 450  # Spark refuses to start with less.
LEAST_CPUS, LEAST_MEMORY = 0.01, 32  # The least that Mesos offers.
_MOST_ROLES = 3


class Switch(Struct, frozen=True):
    """A setting with one other value worth trying."""

    field: str
    group: str | None
    value: str
    risky: bool = False


class Dial(Struct, frozen=True):
    """A figure of a group. `values` lead away from the present one, the smallest change first."""

    field: str
    group: str
    values: Sequence[float]
    risky: bool = False
    monotone: bool = True  # A later value never starts less than an earlier one.
    shared_with: tuple[str, ...] = ()  # The groups that take the figure from the same setting.

    def turn(self, job: Job, value: float) -> Job:
        def turned(group: Group) -> Group:
            if group.name != self.group and group.name not in self.shared_with:
                return group
            if self.field == "overhead":
                return replace(group, overhead=replace(group.overhead, fixed=value))
            return replace(group, **{self.field: value})

        return replace(job, groups=tuple(map(turned, job.groups)))

    def down_to(self, floor: float) -> "Dial":
        """For a dial that goes down in steps of one. It keeps at least one value."""
        return replace(self, values=self.values[: max(1, int(self.values[0] - floor) + 1)])

    def text(self, value: float) -> str:
        return f"{value:.10g}m" if self.field == "memory" else f"{value:.10g}"


def dials(case: Case, group: Group, most_cpus: float) -> Iterator[Dial]:
    """In the order in which a combined fix tries to do without them."""
    if case.size_from == "nowhere":
        return
    policy = case.job.policy
    if group.max_per_host:
        most = int(most_cpus / min(group.cores or 1, 1))
        yield Dial("max_per_host", group.name, range(group.max_per_host + 1, most + 1))

    present = most_cpus if group.cores is None else group.cores
    cores: list[float] = [*range(int(min(present - 1e-6, most_cpus)), 0, -1)]
    if 0.1 <= most_cpus < min(present, 1) and not case.spark:
        cores.append(most_cpus)
    if group.cores or group.count:
        # Under a cap, narrower executors are more of them, and need more memory in all.
        yield Dial("cores", group.name, cores, monotone=group.max_cores is None)

    least = SPARK_LEAST_HEAP if case.spark else LEAST_MEMORY
    yield Dial("memory", group.name, range(group.memory - 1, least - 1, -1))
    overhead = memory_needed(group, policy) - group.memory - group.worker_memory
    yield Dial("overhead", group.name, range(ceil(overhead) - 1, -1, -1), risky=True)


def switches(case: Case, causes: Sequence[Cause]) -> list[Switch]:
    found = [switch for cause in causes for switch in _switches_for(case, cause)]
    if case.job.policy.fine_grained:
        found.append(Switch("coarse", None, "true"))
    return list(dict.fromkeys(found))


def other_roles(case: Case) -> list[Switch]:
    """Those with the most memory reserved."""
    reserved: dict[str, float] = defaultdict(float)
    for agent in case.cluster.agents:
        for resource in agent.total:
            if resource.name == "mem" and not may_use(case.job.role, resource.role):
                reserved[resource.role] += resource.amount
    roles = nlargest(_MOST_ROLES, reserved, key=reserved.__getitem__)
    return [Switch("role", None, role, risky=True) for role in roles]


def _switches_for(case: Case, cause: Cause) -> Iterator[Switch]:
    if cause.code in ("reserved", "quota_headroom") and cause.form != "spared":
        for party in cause.parties[:_MOST_ROLES]:
            yield Switch("role", None, party.name, risky=True)
    elif cause.code == "quota_limit" or (cause.code, cause.form) == ("bad_settings", "role"):
        yield Switch("role", None, UNRESERVED, risky=True)
    elif cause.group is None:
        return
    elif (cause.code, cause.form) == ("bad_settings", "cap"):
        yield Switch("max_cores", cause.group, f"{cause.needed:.10g}")
    elif cause.code == "gpu_capability" and (case.spark or case.ours):
        yield Switch("max_gpus", cause.group, "1", risky=True)
    elif cause.code == "ports" and cause.subject == "port":
        yield Switch("fixed_ports", cause.group, "")
    elif cause.code == "constraint":
        yield from _constraint_switches(case.job.group(cause.group), cause)


def _constraint_switches(group: Group, cause: Cause) -> Iterator[Switch]:
    failing = next(each for each in group.constraints if str(each) == cause.needed)

    def switch(successor: Constraint | None, risky: bool) -> Switch:
        rules = (successor if each is failing else each for each in group.constraints)
        return Switch("constraints", group.name, ";".join(map(str, filter(None, rules))), risky)

    if isinstance(near := cause.offered, str) and not set(near) & set(":;,{["):
        if cause.form == "missing":
            yield switch(replace(failing, attribute=near), not _same(near, [failing.attribute]))
        elif failing.operator in ("SPARK", "IS", "CLUSTER"):
            mended = tuple(near if _same(near, [each]) else each for each in failing.values)
            slip = mended != failing.values
            yield switch(replace(failing, values=mended if slip else (near,)), not slip)
    yield switch(None, risky=True)
    if len(group.constraints) > 1:
        yield Switch("constraints", group.name, "", risky=True)


def _same(seen: str, typed: Sequence[str]) -> bool:
    """Whether one of them differs only by case or space, and so is surely what was meant."""
    return seen.casefold() in (text.strip().casefold() for text in typed)
