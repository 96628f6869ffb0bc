"""Which framework a person means, and what can be told of it from the master alone."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from framework.model.cluster import Cluster, Framework, Task
from framework.model.errors import BadInput
from framework.model.resources import Amounts

_MOST_LISTED = 10


def find_framework(cluster: Cluster, wanted: str) -> Framework | None:
    """By id, or else by name: the live one, or the last that was removed."""
    if found := cluster.framework(wanted):
        return found
    namesakes = [each for each in cluster.frameworks or () if each.name == wanted]
    live = [each for each in namesakes if not each.completed]
    # A scheduler that the master cannot reach subscribes anew each time that it retries.
    retries = len({each.pid for each in live}) == 1 and all(each.pid for each in live)
    if len(live) > 1 and not retries:
        raise BadInput(f"{len(live)} frameworks are named {wanted!r}. Give an id:{_listed(live)}")
    if namesakes:
        return max(live or namesakes, key=lambda each: each.registered or 0)
    if near := _nearly_named(cluster.live_frameworks, wanted):
        raise BadInput(f"No framework is named {wanted!r}. Did you mean:{_listed(near)}")
    return None


def _nearly_named(frameworks: Iterable[Framework], wanted: str) -> list[Framework]:
    from difflib import SequenceMatcher

    typed = wanted.strip().casefold()
    return [
        each
        for each in frameworks
        if typed in each.name.casefold()
        or (len(typed) > 7 and typed in each.id)
        or SequenceMatcher(None, typed, each.name.casefold()).ratio() >= 0.8
    ]


def _listed(frameworks: Sequence[Framework]) -> str:
    lines = [f"\n  {each.id}  {each.name!r}" for each in frameworks[:_MOST_LISTED]]
    more = len(frameworks) - _MOST_LISTED
    return "".join(lines) + (f"\n  and {more} more" if more > 0 else "")


def is_spark(cluster: Cluster, name: str, framework: Framework | None) -> bool | None:
    """None where nothing shows either way."""
    if framework and framework.offerwise:
        return False
    if re.search(r"(?<![a-z])(py)?spark(?![a-z])|^PySparkShell$", name, re.I):
        return True
    if framework and re.search(r":40[45]\d/?$", framework.webui_url or ""):
        return True  # Its UI tries the ports from 4040 up.
    kin = [each for each in cluster.frameworks or () if each.name == name]
    if tasks := [task for each in kin for task in (each.tasks or each.past_tasks)[:3]]:
        return all(
            task.id.isdigit() and task.name in (f"{name} {task.id}", f"Task {task.id}")
            for task in tasks
        )
    return False if re.match(r"marathon|chronos|aurora|metronome|singularity", name, re.I) else None


class Size(Struct, frozen=True):
    amounts: Amounts
    source: Literal["tasks", "namesake"]


def size_of(cluster: Cluster, name: str, framework: Framework | None) -> Size | None:
    """That of its latest task, or else of the latest that a removed namesake ran."""
    if framework and (amounts := _latest_size(framework)):
        return Size(amounts, "tasks")
    namesakes = [each for each in cluster.frameworks or () if each.completed and each.name == name]
    for namesake in sorted(namesakes, key=lambda each: -(each.registered or 0)):
        if amounts := _latest_size(namesake):
            return Size(amounts, "namesake")
    return None


def _latest_size(framework: Framework) -> Amounts | None:
    tasks: Sequence[Task] = framework.tasks or framework.past_tasks[::-1]
    latest = max(tasks, key=lambda task: task.started or 0, default=None)
    if latest is None:
        return None
    beside = [
        resource
        for executor in framework.executors
        if (executor.id, executor.agent_id) == (latest.executor_id, latest.agent_id)
        for resource in executor.resources
    ]
    amounts = Amounts.of([*latest.resources, *beside])
    return amounts if amounts.cpus and amounts.mem else None
