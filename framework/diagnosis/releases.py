"""Where another Spark release would answer differently."""

from framework.diagnosis.tally import Tally, targets, total
from framework.diagnosis.trial import Trials
from framework.model.job import Job
from framework.offers.sizing import cpus_needed, memory_needed


def other_releases(trials: Trials, present: Tally) -> dict[str, int]:
    """By policy, the executors that it would start, where none, some or all differs from ours."""
    case = trials.case
    if not (case.editor and case.job.policy.spark_release and case.size_from == "settings"):
        return {}

    def answer(job: Job, counts: Tally) -> tuple[bool, bool]:
        met = all(target.met(counts[name]) for name, target in targets(case, job).items())
        return total(counts) > 0, met

    ours = answer(case.job, present)
    tried = {_rules(case.job): present}
    differing = {}
    for job in case.editor.releases():
        if (rules := _rules(job)) not in tried:
            tried[rules] = trials.tally(job)
        if answer(job, tried[rules]) != ours:
            differing[job.policy.name] = total(tried[rules])
    return differing


def _rules(job: Job) -> object:
    """Releases with the same rules for this job place it alike."""
    policy = job.policy
    return tuple(
        (
            cpus_needed(group, policy),
            memory_needed(group, policy),
            group.cores is not None and policy.one_per_host,
            bool(policy.fine_grained),
            policy.sums_repeated_names,
            group.cores,
            group.constraints,
            group.fixed_ports,
            group.max_gpus,
            job.role,
        )
        for group in job.groups
    )
