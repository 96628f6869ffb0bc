"""Which of the agents' obstacles to mend first, and which fix to try first."""

from collections.abc import Iterable

from framework.diagnosis.accounting import Finding
from framework.model.cluster import Cluster
from framework.model.diagnosis import CODES, UNFIT, Cause, Fix


def rules_out(cause: Cause) -> bool:
    """Whether its agents would not do even when idle. A user's own predicates are of this kind."""
    return cause.code in UNFIT or cause.code not in CODES


def rank(causes: Iterable[tuple[Cause, Finding]], cluster: Cluster) -> list[Cause]:
    def key(entry: tuple[Cause, Finding]) -> tuple[int, ...]:
        cause, finding = entry
        order = CODES.index(cause.code) if cause.code in CODES else len(CODES)
        everywhere = len(cause.agents) == len(cluster.agents)
        return _tier(cause, finding, everywhere), -finding.alone, -len(cause.agents), order

    return [cause for cause, _ in sorted(causes, key=key)]


def fix_order(fix: Fix) -> tuple[float, ...]:
    """Safe ones; then those that meet the whole target; then the fewest changes."""
    share = min(1, fix.executors_possible / max(1, fix.executors_wanted))
    return fix.risky, share < 1, len(fix.changes) + len(fix.actions), -share


def _tier(cause: Cause, finding: Finding, everywhere: bool) -> int:
    if cause.code == "agent_excluded":
        return 3  # A consequence of failures.
    if not rules_out(cause):
        return 0 if finding.withholds else 2
    if cause.form == "full" and cause.code not in ("host_limit", "ports"):
        return 4  # The agent does all that it can.
    if cause.code == "constraint" and cause.form == "" and not everywhere:
        return 2  # Some agents meet it, so it is probably meant.
    return 1
