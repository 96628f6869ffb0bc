"""Clusters that no master describes: a list of offers, or hosts given by their size."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from framework.mesos.state.decoding import unwired
from framework.model.arithmetic import add
from framework.model.cluster import Agent, Cluster, Source
from framework.model.resources import Offer, Resource

# What an agent advertises unless told otherwise, and a disk that is no obstacle.
_PORTS = Resource("ports", ranges=((31000, 32000),))
_DISK = Resource("disk", float(1 << 20))


def cluster_of_offers(offers: Sequence[Offer], source: Source, origin: str) -> Cluster:
    offers = [replace(offer, resources=unwired(offer.resources)) for offer in offers]
    by_agent: dict[str, list[Offer]] = {}
    for offer in offers:
        by_agent.setdefault(offer.agent_id, []).append(offer)
    agents = (
        Agent(
            agent_id,
            first.hostname,
            add(*(offer.resources for offer in (first, *others))),
            attributes=first.attributes,
            address=first.address,
            maintenance=first.maintenance,
        )
        for agent_id, (first, *others) in by_agent.items()
    )
    return Cluster(source=source, origin=origin, agents=tuple(agents), offers=tuple(offers))


def cluster_of_hosts(kinds: Iterable[tuple[int, float, float]]) -> Cluster:
    """Each kind is a count, cpus and memory. The hosts are `node1`, `node2` and so on."""
    totals = []
    for count, cpus, mem in kinds:
        totals += [(Resource("cpus", cpus), Resource("mem", float(mem)), _DISK, _PORTS)] * count
    agents = [Agent(f"a{n}", f"node{n}", total) for n, total in enumerate(totals, 1)]
    return Cluster(source="hosts", origin="--hosts", agents=tuple(agents))
