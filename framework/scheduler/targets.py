"""Changing a group's target, and ending the executors that a lower one leaves over."""

from collections.abc import Iterable
from math import inf

from msgspec.structs import replace

from framework.model.executors import Executor
from framework.model.job import Group
from framework.offers.sizing import executor_limit, executors_wanted
from framework.scheduler.books import Books


def scale(books: Books, group: str, count: int) -> None:
    books.set_target(group, count)
    if group in books.ledger.paused:
        books.note(paused={**books.ledger.paused, group: count})
    books.wants_revive = True


def at_most(group: Group, count: int | None) -> Group:
    bounds = [bound for bound in (count, group.max_executors) if bound is not None]
    return group if count is None else replace(group, max_executors=min(bounds))


def retire(books: Books, executor_ids: Iterable[str]) -> None:
    for executor_id in executor_ids:
        executor = books.alive.get(executor_id)
        if executor and not executor.ending:
            group = books.job.group(executor.group)
            target = executors_wanted(group, books.job.policy)
            if target is None:
                target = len(books.members(group.name))
            books.set_target(group.name, max(0, target - 1))
            books.end(executor, "scale")


def end_surplus(books: Books) -> None:
    for group in books.job.groups:
        if not is_bounded(group):
            continue
        limit = executor_limit(group)
        members = books.members(group.name)
        counted = members + [each for each in books.finished.values() if each.group == group.name]
        extra = len(counted) - (inf if limit is None else limit)
        cap = inf if group.max_cores is None else group.max_cores
        extra_cores = sum(each.cpus for each in counted) - cap
        if extra <= 0 and extra_cores < 1e-4:
            continue
        for executor in sorted(members, key=_worth_keeping):
            if extra > 0 or extra_cores >= 1e-4:
                books.end(executor, "scale")
                extra, extra_cores = extra - 1, extra_cores - executor.cpus


def _worth_keeping(executor: Executor) -> tuple[bool, bool, int]:
    return executor.doubted_since is None, executor.state == "running", -executor.number


def is_bounded(group: Group) -> bool:
    return executor_limit(group) is not None or group.max_cores is not None


def all_finished(books: Books, wanting: set[str]) -> bool:
    """A target of 0 is not a finished one."""
    job = books.job
    worked = {each.group for each in books.finished.values()}
    return (
        not books.alive
        and not wanting
        and any(executors_wanted(job.group(name), job.policy) != 0 for name in worked)
    )
