"""What a job may use of one offer, or of one agent's merged offers, as launches use it up."""

from collections.abc import Sequence

from framework.model.job import Job
from framework.model.placement import Launch, Share
from framework.model.resources import UNRESERVED, Offer, Resource, fixed


def usable(resource: Resource, job: Job) -> bool:
    """Whether the job may take a resource that it has been offered."""
    if resource.revocable or resource.shared:
        return False
    if resource.volume or resource.indivisible:
        return job.use_volumes
    if not resource.dynamic or job.use_others_reservations or not job.policy.spares_reservations:
        return True
    if resource.principal is None:
        return not resource.labelled
    return resource.principal == job.principal


class Pool:
    """A predicate reads `offer`, `cpus`, `mem`, `disk`, `gpus` and `amount()`, and changes none."""

    __slots__ = (
        "_job",
        "_ports",
        "_scalars",
        "cpus",
        "disk",
        "gpus",
        "launches",
        "mem",
        "offer",
        "offers",
        "resources",
    )

    def __init__(self, offers: Sequence[Offer], job: Job) -> None:
        self.offers = offers
        self.offer = offers[0]
        self.launches: list[Launch] = []
        self._job = job
        # Most pools never launch anything, so these two are made on first use.
        self._scalars: dict[str, list[Share]] | None = None
        self._ports: list[tuple[Resource, int, int]] | None = None

        listed: Sequence[Resource] = self.offer.resources
        if len(offers) > 1:
            listed = [resource for offer in offers for resource in offer.resources]
        if not job.policy.sums_repeated_names:
            listed = list({resource.name: resource for resource in reversed(listed)}.values())
        self.resources = listed

        cpus = mem = disk = gpus = 0.0
        for resource in listed:
            special = resource.dynamic or resource.revocable or resource.volume
            if (special or resource.indivisible) and not usable(resource, job):
                continue
            name = resource.name
            if name == "cpus":
                cpus += resource.amount
            elif name == "mem":
                mem += resource.amount
            elif name == "disk":
                disk += resource.amount
            elif name == "gpus":
                gpus += resource.amount
        if job.policy.rounds_scalars and (cpus % 1 or mem % 1 or disk % 1):
            cpus, mem, disk = fixed(cpus), fixed(mem), fixed(disk)
        self.cpus, self.mem, self.disk, self.gpus = cpus, mem, disk, gpus

    def amount(self, name: str) -> float:
        """What is left of any scalar resource."""
        return fixed(sum(left for _, left in self._entries(name)))

    def reserved(self, name: str) -> float:
        return fixed(sum(left for entry, left in self._entries(name) if entry.role != UNRESERVED))

    def port_count(self) -> int:
        return sum(last - first + 1 for _, first, last in self._port_ranges())

    def has_port(self, port: int) -> bool:
        return any(first <= port <= last for _, first, last in self._port_ranges())

    def take(self, name: str, amount: float, shares: list[Share]) -> None:
        """Moves an amount of cpus, mem, disk or gpus into `shares`."""
        entries = self._entries(name)
        rounds = self._job.policy.rounds_scalars
        remaining = 0.0
        for index, (resource, left) in enumerate(entries):
            if amount > 0 and left > 0:
                whole = left <= amount or resource.volume or resource.indivisible
                part = left if whole else amount
                shares.append((resource, part))
                amount, left = amount - part, left - part
                if rounds and (amount % 1 or left % 1):
                    amount, left = fixed(amount), fixed(left)
                entries[index] = (resource, left)
            remaining += left
        setattr(self, name, fixed(remaining) if rounds else remaining)

    def take_ports(self, named: Sequence[int], count: int, shares: list[Share]) -> tuple[int, ...]:
        """Moves the named ports, then the first `count` others, into `shares`."""
        ports = [self._take_port(port, shares) for port in named]
        ports += [self._take_port(self._port_ranges()[0][1], shares) for _ in range(count)]
        if named and self._job.policy.launch_drops_ports:
            self._ports = []
        return tuple(ports)

    def _take_port(self, port: int, shares: list[Share]) -> int:
        ranges = self._port_ranges()
        index = next(i for i, (_, first, last) in enumerate(ranges) if first <= port <= last)
        resource, first, last = ranges[index]
        halves = ((resource, first, port - 1), (resource, port + 1, last))
        ranges[index : index + 1] = [half for half in halves if half[1] <= half[2]]
        shares.append((resource, port))
        return port

    def _in_order_of_use(self) -> list[Resource]:
        resources = [resource for resource in self.resources if usable(resource, self._job)]
        if self._job.policy.reserved_first:
            resources.sort(key=lambda resource: resource.role == UNRESERVED)
        return resources

    def _entries(self, name: str) -> list[Share]:
        if self._scalars is None:
            self._scalars = {}
            for resource in self._in_order_of_use():
                self._scalars.setdefault(resource.name, []).append((resource, resource.amount))
        return self._scalars.get(name, [])

    def _port_ranges(self) -> list[tuple[Resource, int, int]]:
        if self._ports is None:
            self._ports = [
                (resource, first, last)
                for resource in self._in_order_of_use()
                if resource.name == "ports"
                for first, last in resource.ranges
            ]
        return self._ports
