"""Causes in the framework itself: it is absent, cut off, or asks for the impossible."""

from collections.abc import Iterator
from ipaddress import ip_address, ip_network

from framework.diagnosis.case import Case
from framework.diagnosis.tally import cap_allows_none
from framework.model.cluster import Cluster, Framework
from framework.model.diagnosis import Cause
from framework.model.resources import UNRESERVED

_FLAPS = 3  # Fewer subscriptions than this are ordinary restarts.
_SHORT_LIFE = 5.0
_LATELY = 600.0
_DOCKER_BRIDGE = ip_network("172.17.0.0/16")


def subscription_causes(case: Case) -> Iterator[Cause]:
    cluster, framework = case.cluster, case.framework
    if not case.expected or cluster.frameworks is None:
        return
    if unreachable := _unreachable(case):
        yield unreachable
    if framework is None:
        form, subject = _refusal(case)
        certain = not cluster.authorization
        yield Cause(code="not_registered", form=form, subject=subject, certain=certain)
    elif framework.completed:
        ago = case.now - framework.unregistered if framework.unregistered else None
        yield Cause(code="not_registered", form="removed", subject=framework.id, offered=ago)
    elif framework.recovered:
        yield Cause(code="framework_inactive", form="recovered")
    elif framework.active is False:
        yield Cause(code="framework_inactive", form="" if framework.connected else "disconnected")
    elif framework.roles == ():
        yield Cause(code="bad_settings", form="no_role")


def settings_causes(case: Case) -> Iterator[Cause]:
    job = case.job
    if case.live is None and _role_refused(case):
        yield Cause(code="bad_settings", form="role", subject=job.role, offered=_roles(case))
    for group in job.groups:
        if cap_allows_none(group, job.policy):
            cap, cores = group.max_cores, group.cores or 1
            yield Cause(
                code="bad_settings", form="cap", group=group.name, needed=cores, offered=cap
            )


def _role_refused(case: Case) -> bool:
    allowed = case.cluster.flags.roles if case.cluster.flags else None
    return allowed is not None and case.job.role not in (UNRESERVED, *allowed)


def _roles(case: Case) -> str:
    return ", ".join(case.cluster.flags.roles or ()) if case.cluster.flags else ""


def _refusal(case: Case) -> tuple[str, str]:
    """The master's flag that is likeliest to have turned a subscription away."""
    flags = case.cluster.flags
    if flags and flags.authenticate_http_frameworks:
        return "authentication", "--authenticate_http_frameworks"
    if flags and flags.authenticate_frameworks:
        return "authentication", "--authenticate_frameworks"
    if flags and not flags.root_submissions:
        return "root", ""
    return "", ""


def _unreachable(case: Case) -> Cause | None:
    framework = case.framework
    if framework is None:
        return None
    address = (framework.pid or "").rpartition("@")[2]
    flaps = max(_short_lives(case, framework), _resubscriptions(framework))
    cut_off = framework.active is False and not framework.completed and not framework.tasks
    private = _is_private(address, case.cluster)
    if flaps < _FLAPS and not (cut_off and private):
        return None
    form = "private" if private else "flapping"
    return Cause(
        code="scheduler_unreachable", form=form, certain=False, subject=address, count=flaps
    )


def _resubscriptions(framework: Framework) -> int:
    """How often it has subscribed, if it is still doing so."""
    if not (framework.resubscribed or (framework.recent and framework.recent.subscribes)):
        return 0
    return framework.counters.subscribes if framework.counters else _FLAPS


def _short_lives(case: Case, framework: Framework) -> int:
    """Namesakes that lately came and went with nothing done, unless it has since settled."""
    if framework.active and not framework.completed:
        age = case.now - (framework.registered or 0)
        if framework.tasks or age > _SHORT_LIFE or not framework.pid:
            return 0
    return sum(
        each.name == framework.name
        and not (each.tasks or each.past_tasks)
        and case.now - (each.registered or 0) < _LATELY
        and (each.completed or each.active is False)
        and (each.unregistered or 0) - (each.registered or 0) < _SHORT_LIFE
        for each in case.cluster.frameworks or ()
    )


def _is_private(address: str, cluster: Cluster) -> bool:
    """Whether the address means something only on the scheduler's own machine."""
    agents = (agent.address or "" for agent in cluster.agents[:20])
    return _is_local(address) and not any(map(_is_local, agents))


def _is_local(address: str) -> bool:
    try:
        ip = ip_address(address.rpartition(":")[0].strip("[]"))
    except ValueError:
        return False
    return ip.is_loopback or ip.is_unspecified or ip in _DOCKER_BRIDGE
