"""Two readings of one master, made into one Cluster."""

from msgspec.structs import replace

from framework.model.cluster import Cluster, Framework


def combined(earlier: Cluster, later: Cluster, *, apart: bool) -> Cluster:
    """The later reading, with what only the earlier one says.

    If they were taken `apart`, it also tells which offers stayed out and who subscribed again.
    """
    before = {framework.id: framework for framework in earlier.frameworks or ()}
    out = {offer.id for framework in before.values() for offer in framework.offers}

    def compared(framework: Framework) -> Framework:
        known = before.get(framework.id)
        if known and known.pid and later.source == "v1_state":  # That API has no pids.
            framework = replace(framework, pid=known.pid)
        if not apart or framework.completed:
            return framework
        offers = tuple(replace(offer, held=offer.id in out) for offer in framework.offers)
        return replace(framework, offers=offers, resubscribed=known and _moved(known, framework))

    return replace(
        later,
        frameworks=later.frameworks and tuple(map(compared, later.frameworks)),
        **{
            field: getattr(earlier, field)
            for field in (
                "name",
                "version",
                "region",
                "elected",
                "unreachable_agents",
                "flags",
                "authorization",
            )
            if getattr(later, field) is None
        },
    )


def _moved(earlier: Framework, later: Framework) -> bool:
    # One API counts nanoseconds and the other seconds: the same moment can differ by a rounding.
    return (later.reregistered or 0) - (earlier.reregistered or 0) > 0.001
