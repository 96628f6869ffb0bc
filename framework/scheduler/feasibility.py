"""Whether a gang could ever form."""

from collections.abc import Sequence

from msgspec.structs import replace

from framework.model.job import Job
from framework.model.placement import Standing
from framework.model.resources import Offer
from framework.offers.placement import place
from framework.scheduler.gang import gang_minimum


def members_if_short(job: Job, idle: Sequence[Offer], standing: Standing) -> int | None:
    """How many members an idle cluster would hold, if too few. None if the gang could form."""
    minimums = {each.name: gang_minimum(each, job) for each in job.groups if job.in_gang(each)}
    groups = [
        job.group(name)
        if minimum is None
        else replace(job.group(name), count=minimum, min_executors=0)
        for name, minimum in minimums.items()
    ]
    # Placement is greedy, so a verdict of "never" waits until both of its ways have failed.
    largest_first = sorted(groups, key=lambda group: (-(group.cores or 0), -group.memory))
    attempts = (replace(job, groups=(*groups,)), replace(job, groups=(*largest_first,), pack=True))
    most = 0
    for attempt in attempts:
        placement = place(attempt, idle, standing, explain=False)
        if not placement.wanting:
            return None
        most = max(most, len(placement.launches))
    return most
