"""A whole cluster: which frameworks look stuck, and what would hold up any job."""

from collections import Counter
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from framework.diagnosis.case import Case
from framework.diagnosis.diagnose import diagnose
from framework.diagnosis.knobs import LEAST_CPUS, LEAST_MEMORY
from framework.model.cluster import Cluster, Framework
from framework.model.diagnosis import Diagnosis, Fix, Stuck, Survey
from framework.model.job import Group, Job
from framework.model.resources import Amounts
from framework.offers.policies import EXACT

_CLUSTER_WIDE = ("no_agents", "allocator_paused", "agent_inactive", "hoarded", "quota_headroom")
_SMALLEST = Job(
    name="The cluster",
    policy=EXACT,
    groups=(Group(cores=LEAST_CPUS, memory=LEAST_MEMORY, max_per_host=1, max_gpus=1),),
)


def survey(cluster: Cluster, judge: Callable[[Framework], Diagnosis]) -> Survey:
    stuck = [
        Stuck(diagnosis, _since(framework))
        for framework in _suspects(cluster)
        if _looks_stuck(framework, diagnosis := judge(framework))
    ]
    return Survey(
        at=cluster.time or 0,
        frameworks=None if cluster.frameworks is None else len(cluster.live_frameworks),
        stuck=tuple(sorted(stuck, key=lambda each: each.since or 0)),
        cluster=_for_any_job(cluster),
    )


def _for_any_job(cluster: Cluster) -> Diagnosis:
    found = diagnose(Case(cluster=cluster, job=_SMALLEST, size_from="nowhere"))
    causes = tuple(cause for cause in found.causes if cause.code in _CLUSTER_WIDE)
    # A guarantee cannot be sized for a job that is not there.
    fixes = tuple(fix for fix in found.fixes if not fix.risky and _mends(fix, _CLUSTER_WIDE))
    return replace(found, causes=causes, fixes=fixes, verdict=found.verdict if causes else "fits")


def _mends(fix: Fix, codes: tuple[str, ...]) -> bool:
    return all(action.code in codes for action in fix.actions)


def _suspects(cluster: Cluster) -> Iterator[Framework]:
    """Those worth a diagnosis: the rest are connected, busy or resting, and did not just fail."""
    live = cluster.live_frameworks
    for each in live:
        failed = each.past_tasks and each.past_tasks[-1].failed
        if failed or each.active is False or not (_is_running(each) or _is_resting(each)):
            yield each
    gone = [each for each in cluster.frameworks or () if each.completed]
    lives = Counter(each.name for each in gone)
    names = {each.name for each in live}
    latest = {each.name: each for each in sorted(gone, key=lambda each: each.registered or 0)}
    yield from (
        each
        for name, each in latest.items()
        if lives[name] > 2 and name not in names and not each.past_tasks
    )


def _is_running(framework: Framework) -> bool:
    return bool(framework.tasks or framework.executors) or framework.used != Amounts()


def _is_resting(framework: Framework) -> bool:
    """It wants no offers, and is ours or has had work before."""
    return bool(framework.suppressed and (framework.offerwise or framework.past_tasks))


def _looks_stuck(framework: Framework, diagnosis: Diagnosis) -> bool:
    first = diagnosis.causes[0].code if diagnosis.causes else None
    if framework.completed:
        return first == "scheduler_unreachable"
    if diagnosis.verdict == "failing" or framework.active is False:
        return True
    if _is_running(framework) or _is_resting(framework):
        return False
    # One whose last task ended well, and that now declines offers, is just idle.
    if framework.past_tasks and (first is None or first == "refuse_filter"):
        return False
    return diagnosis.verdict in ("blocked", "never") or diagnosis.declined > 0


def _since(framework: Framework) -> float | None:
    """When it last had something going well, or else first subscribed."""
    if framework.active is False and framework.unregistered:
        return framework.unregistered
    well = [task.updated for task in framework.past_tasks if task.updated and not task.failed]
    return max(well, default=framework.registered)
