"""Two policies side by side, and the rules in which they differ."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from framework.model.job import Group, Job
from framework.model.placement import Placement
from framework.model.policy import Policy
from framework.offers import survey
from framework.offers.sizing import cpus_needed
from framework.wording.plan import amounts, cores_text, memory_text, policy_text, table, total
from framework.wording.text import counted, number

Describe = Callable[[Group, Policy], str]


class Difference(Struct, frozen=True):
    rule: str
    first: str
    second: str
    decides: bool  # Changing this rule alone changes what launches, under one of the two.


class _Rule(Struct, frozen=True):
    name: str
    describe: Describe
    policy_fields: tuple[str, ...]
    group_fields: tuple[str, ...] = ()


def _switch(name: str, field: str, on: str, off: str) -> _Rule:
    return _Rule(name, lambda _, policy: on if getattr(policy, field) else off, (field,))


def _cores(group: Group, policy: Policy) -> str:
    least = "" if group.cores else f", at least {number(cpus_needed(group, policy))}"
    return cores_text(group) + least + ("; one executor a host" if policy.one_per_host else "")


def _target(group: Group, _: Policy) -> str:
    limits = ((group.count, "executor"), (group.max_cores, "core"))
    return ", ".join(counted(n, noun) for n, noun in limits if n is not None) or "none"


def _extras(group: Group, _: Policy) -> str:
    gpus = group.gpus or group.max_gpus
    return f"{counted(gpus, 'gpu')}, {counted(len(group.fixed_ports), 'fixed port')}"


def _constraints(group: Group, policy: Policy) -> str:
    text = ";".join(map(str, group.constraints))
    return text + " (as Spark reads it)" * policy.literal_constraints if text else "none"


_RULES = (
    _Rule(
        "memory overhead",
        memory_text,
        ("overhead_formula", "overhead_factor", "overhead_minimum"),
        ("memory", "overhead", "worker_memory"),
    ),
    _Rule("cpus", _cores, ("fine_grained", "one_per_host"), ("cores", "executor_own_cpus")),
    _Rule("target", _target, (), ("count", "max_cores", "min_executors", "max_executors")),
    _Rule("gpus and ports", _extras, (), ("gpus", "max_gpus", "fixed_ports")),
    _Rule("constraints", _constraints, ("literal_constraints",), ("constraints",)),
    _Rule("predicates", lambda _, p: ", ".join(p.predicates), ("predicates", "thresholds")),
    _switch("one agent's offers", "merges_offers", "merged", "judged alone"),
    _switch("a repeated resource", "sums_repeated_names", "summed", "only the first counts"),
    _switch("others' reservations", "spares_reservations", "left alone", "used"),
    _switch("fractional sums", "rounds_scalars", "to three decimals", "binary"),
)


def differences(first: Job, second: Job, placed: Callable[[Job], Placement]) -> list[Difference]:
    def launched(job: Job) -> list[tuple[str, float, float, float]]:
        return sorted((e.offer.agent_id, e.cpus, e.mem, e.gpus) for e in placed(job).launches)

    sides = [(first, launched(first), second), (second, launched(second), first)]
    found = []
    for rule in _RULES:
        texts = [
            "; ".join(dict.fromkeys(rule.describe(group, job.policy) for group in job.groups))
            for job in (first, second)
        ]
        if texts[0] != texts[1]:
            decides = any(launched(_borrow(job, rule, other)) != own for job, own, other in sides)
            found.append(Difference(rule.name, texts[0], texts[1], decides))
    return found


def _borrow(job: Job, rule: _Rule, other: Job) -> Job:
    policy = replace(job.policy, **{f: getattr(other.policy, f) for f in rule.policy_fields})
    groups = (
        replace(own, **{field: getattr(theirs, field) for field in rule.group_fields})
        for own, theirs in zip(job.groups, other.groups, strict=True)
    )
    return replace(job, policy=policy, groups=tuple(groups))


def comparison_lines(
    jobs: Sequence[Job], placements: Sequence[Placement], found: Sequence[Difference]
) -> list[str]:
    deciding = [each for each in found if each.decides]
    if len({(len(each.launches), total(each)) for each in placements}) > 1:
        deciding = deciding or list(found)  # It takes several of them together.
    rows = [
        ("", *(policy_text(job.policy) for job in jobs)),
        ("executors", *(number(len(each.launches)) for each in placements)),
        ("in all", *(amounts(total(each)) for each in placements)),
        ("stranded", *(amounts(survey.stranded(each)) for each in placements)),
        *((each.rule, each.first, each.second) for each in deciding),
    ]
    verdict = "Both launch as much here."
    if deciding:
        rules = "The rule that differs" if len(deciding) == 1 else "The rules that differ"
        verdict = f"{rules}: {', '.join(each.rule for each in deciding)}."
    return [verdict, *table(rows)]
