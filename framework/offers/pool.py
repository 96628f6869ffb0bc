"""What a job may use of one offer, or of one agent's merged offers, as launches use it up."""

from collections.abc import Sequence

from msgspec import Struct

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


class _Rest(Struct, gc=False):
    """What is left of each entry, in the order of use."""

    scalars: dict[str, list[Share]]
    ports: list[tuple[Resource, int, int]]


class Pool:
    """A predicate reads `offer`, `cpus`, `mem`, `disk`, `gpus` and `amount()`, and changes none."""

    __slots__ = ("_job", "_rest", "cpus", "disk", "gpus", "launches", "mem", "offer", "offers")

    def __init__(self, offers: Sequence[Offer], job: Job) -> None:
        self.offers = offers
        self.offer = offer = offers[0]
        self.launches: tuple[Launch, ...] = ()
        self._job = job
        self._rest: _Rest | None = None  # Made on first use: most pools never launch anything.

        plain = len(offers) == 1 and job.policy.sums_repeated_names
        listed = offer.resources if plain else self._listed()
        cpus = mem = disk = gpus = 0.0
        for each in listed:
            guarded = each.dynamic or each.revocable or each.volume or each.indivisible
            if guarded and not usable(each, job):
                continue
            name = each.name
            if name == "cpus":
                cpus = self._sum(cpus, each.amount) if cpus else each.amount
            elif name == "mem":
                mem = self._sum(mem, each.amount) if mem else each.amount
            elif name == "disk":
                disk = self._sum(disk, each.amount) if disk else each.amount
            elif name == "gpus":
                gpus += each.amount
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

    def take(self, name: str, amount: float, shares: list[Share]) -> float:
        """Moves an amount of a scalar into `shares`, and returns how much of it is left."""
        entries = (self._rest or self._sort_out()).scalars.get(name, [])
        rounds = self._job.policy.rounds_scalars
        remaining = 0.0
        for index, (resource, left) in enumerate(entries):
            if amount > 0 and left > 0:
                whole = left <= amount or resource.volume or resource.indivisible
                part = left if whole else amount
                shares.append((resource, part))
                amount, left = amount - part, left - part
                if rounds and (amount or left % 1):
                    amount, left = fixed(amount), fixed(left)
                entries[index] = (resource, left)
            remaining = self._sum(remaining, left) if remaining else left
        return remaining

    def take_ports(self, named: Sequence[int], count: int, shares: list[Share]) -> tuple[int, ...]:
        """Moves the named ports, then the first `count` others, into `shares`."""
        ports = [self._take_port(port, shares) for port in named]
        ports += [self._take_port(self._port_ranges()[0][1], shares) for _ in range(count)]
        if named and self._job.policy.launch_drops_ports:
            self._port_ranges().clear()
        return tuple(ports)

    def _take_port(self, port: int, shares: list[Share]) -> int:
        ranges = self._port_ranges()
        index = next(i for i, (_, first, last) in enumerate(ranges) if first <= port <= last)
        resource, first, last = ranges[index]
        halves = ((resource, first, port - 1), (resource, port + 1, last))
        ranges[index : index + 1] = [half for half in halves if half[1] <= half[2]]
        shares.append((resource, port))
        return port

    def _sum(self, one: float, other: float) -> float:
        return fixed(one + other) if self._job.policy.rounds_scalars else one + other

    def _listed(self) -> list[Resource]:
        listed = [resource for offer in self.offers for resource in offer.resources]
        if self._job.policy.sums_repeated_names:
            return listed
        return list({resource.name: resource for resource in reversed(listed)}.values())

    def _sort_out(self) -> _Rest:
        job, self._rest = self._job, _Rest({}, [])
        resources = [each for each in self._listed() if usable(each, job)]
        if job.policy.reserved_first:
            resources.sort(key=lambda resource: resource.role == UNRESERVED)
        for each in resources:
            if not each.ranges:
                self._rest.scalars.setdefault(each.name, []).append((each, each.amount))
            elif each.name == "ports":
                self._rest.ports += [(each, first, last) for first, last in each.ranges]
        return self._rest

    def _entries(self, name: str) -> list[Share]:
        return (self._rest or self._sort_out()).scalars.get(name, [])

    def _port_ranges(self) -> list[tuple[Resource, int, int]]:
        return (self._rest or self._sort_out()).ports
