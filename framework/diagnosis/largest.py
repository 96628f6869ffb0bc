"""The largest executor that would fit."""

from bisect import bisect_right
from collections.abc import Sequence

from msgspec.structs import replace

from framework.model.diagnosis import Largest
from framework.model.job import Group, Job
from framework.model.policy import Policy
from framework.model.resources import Offer
from framework.offers.placement import pools_of
from framework.offers.sizing import cpus_needed, memory_needed


def largest_executor(job: Job, offers: Sequence[Offer]) -> Largest | None:
    group = job.groups[0]
    pools = [pool for pool in pools_of(job, offers) if pool.cpus >= cpus_needed(group, job.policy)]
    best = max(pools, key=lambda pool: (pool.mem, pool.cpus), default=None)
    if best is None:
        return None
    heap = largest_heap(group, job.policy, best.mem)
    return Largest(best.offer.agent_id, best.cpus, best.mem, heap) if heap > 0 else None


def largest_heap(group: Group, policy: Policy, mem: float) -> int:
    """The largest heap that, with its overhead, needs no more than `mem`."""
    heaps = range(1, int(mem) + 1)
    return bisect_right(heaps, mem, key=lambda h: memory_needed(replace(group, memory=h), policy))
