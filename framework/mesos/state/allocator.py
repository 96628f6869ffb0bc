"""What the smaller endpoints add to the state: metrics, quota, maintenance, suppression."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from framework.mesos.resources import read_window
from framework.mesos.state.decoding import ResourceMessage, Unavailability, Value, read_resources
from framework.model.arithmetic import quantities
from framework.model.cluster import AbsentAgent, Agent, Cluster, Counters, Framework, Role

Metrics = dict[str, float]

_KEPT = re.compile(
    r"allocator/mesos/(?:allocation_run|event_queue)"
    r"|master/(?:task_\w+/source_|tasks_|slaves_|frameworks_|uptime_secs|dropped_messages"
    r"|messages_(?:authenticate|(?:re)?register_framework))"
)
_COUNTERS = {
    "sent": "offers/sent",
    "accepted": "offers/accepted",
    "declined": "offers/declined",
    "rescinded": "offers/rescinded",
    "revives": "calls/revive",
    "suppresses": "calls/suppress",
    "subscribes": "calls/subscribe",
    "operations": "operations",
    "updates": "events/update",
}


class _RoleQuota(Struct):
    guarantee: dict[str, Any] = {}
    limit: dict[str, float] | None = None  # From Mesos 1.9, as is the next.
    consumed: dict[str, float] | None = None


class _Role(Struct):
    name: str
    weight: float = 1
    quota: _RoleQuota | None = None


class Roles(Struct):
    roles: list[_Role]


class _QuotaInfo(Struct):
    role: str
    guarantee: list[ResourceMessage] = []


class _QuotaConfig(Struct):
    role: str
    guarantees: dict[str, Value[float]] = {}
    limits: dict[str, Value[float]] = {}


class Quota(Struct):
    infos: list[_QuotaInfo] = []
    configs: list[_QuotaConfig] = []  # From Mesos 1.9, which parted limits from guarantees.


class _Machine(Struct):
    hostname: str = ""
    ip: str = ""


class _Window(Struct):
    unavailability: Unavailability
    machine_ids: list[_Machine] = []


class Schedule(Struct):
    windows: list[_Window] = []


class MaintenanceStatus(Struct):
    down_machines: list[_Machine] = []


class _FrameworkDebug(Struct):
    suppressed_roles: frozenset[str] = frozenset()
    excluded_by_attribute_constraints: dict[str, frozenset[str]] = {}


class ConstraintsDebug(Struct):
    frameworks: dict[str, _FrameworkDebug]


def with_metrics(cluster: Cluster, metrics: Metrics, earlier: Metrics | None) -> Cluster:
    kept = {name: value for name, value in metrics.items() if _KEPT.match(name)}
    now, before = _by_framework(metrics), _by_framework(earlier or {})

    def counted(framework: Framework) -> Framework:
        if not (own := now.get(framework.id)):
            return framework
        counters, recent = _counters(own), None
        if framework.id in before:
            pairs = zip(astuple(counters), astuple(_counters(before[framework.id])), strict=True)
            recent = Counters(*(new - old for new, old in pairs))
        suppressed = (r for r in framework.roles or () if own.get(f"roles/{r}/suppressed"))
        return replace(
            framework, counters=counters, recent=recent, suppressed=frozenset(suppressed)
        )

    return replace(
        cluster,
        metrics=kept,
        growth=earlier and {name: value - earlier.get(name, 0) for name, value in kept.items()},
        frameworks=cluster.frameworks and tuple(map(counted, cluster.frameworks)),
    )


def with_debug(cluster: Cluster, debug: ConstraintsDebug) -> Cluster:
    def explained(framework: Framework) -> Framework:
        if (found := debug.frameworks.get(framework.id)) is None:
            return framework
        return replace(
            framework,
            suppressed=found.suppressed_roles,
            excluded_agents=found.excluded_by_attribute_constraints,
        )

    return replace(
        cluster, frameworks=cluster.frameworks and tuple(map(explained, cluster.frameworks))
    )


def read_roles(listed: Roles | None, quota: Quota | None, metrics: Metrics) -> tuple[Role, ...]:
    """ACLs filter the two endpoints by different rules, so either may know more."""
    fields: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for info in quota.infos if quota else ():
        guarantee = quantities(read_resources(info.guarantee))
        fields[info.role] |= {"guarantee": guarantee, "limit": guarantee}
    for config in quota.configs if quota else ():
        fields[config.role] |= {
            "guarantee": _values(config.guarantees),
            "limit": _values(config.limits),
        }
    for role in listed.roles if listed else ():
        fields[role.name]["weight"] = role.weight
        if role.quota and role.quota.limit is not None:
            fields[role.name] |= {
                "guarantee": role.quota.guarantee,
                "limit": role.quota.limit,
                "consumed": role.quota.consumed,
            }
    roles = []
    for name, known in sorted(fields.items()):
        filters = metrics.get(f"allocator/mesos/offer_filters/roles/{name}/active")
        share = metrics.get(f"allocator/mesos/roles/{name}/shares/dominant")
        roles.append(
            Role(name=name, share=share, filters=None if filters is None else int(filters), **known)
        )
    return tuple(roles)


def with_schedule(cluster: Cluster, schedule: Schedule) -> Cluster:
    """As in the master, a machine is an agent's only if both host name and address match."""
    windows = {
        (machine.hostname.lower(), machine.ip): read_window(dict(window.unavailability))
        for window in schedule.windows
        for machine in window.machine_ids
    }

    def scheduled(agent: Agent) -> Agent:
        window = windows.get((agent.hostname.lower(), (agent.address or "").rpartition(":")[0]))
        return replace(agent, maintenance=window) if window else agent

    return replace(cluster, agents=tuple(map(scheduled, cluster.agents))) if windows else cluster


def with_down_machines(cluster: Cluster, status: MaintenanceStatus) -> Cluster:
    down = (
        AbsentAgent("down", machine.hostname or machine.ip, ip=machine.ip or None)
        for machine in status.down_machines
    )
    return replace(cluster, absent_agents=(*cluster.absent_agents, *down))


def _by_framework(metrics: Metrics) -> dict[str, Metrics]:
    """From `master/frameworks/NAME/ID/METRIC`, where the name is percent-encoded."""
    frameworks: defaultdict[str, Metrics] = defaultdict(dict)
    for name, value in metrics.items():
        if name.startswith("master/frameworks/") and name.count("/") >= 4:
            *_, framework_id, metric = name.split("/", 4)
            frameworks[framework_id][metric] = value
    return frameworks


def _counters(metrics: Metrics) -> Counters:
    return Counters(**{field: int(metrics.get(name, 0)) for field, name in _COUNTERS.items()})


def _values(scalars: Mapping[str, Value[float]]) -> dict[str, float]:
    return {name: scalar["value"] for name, scalar in scalars.items()}
