"""What one agent of a local cluster advertises."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from framework.local.pool import Pool
from framework.model.errors import BadInput
from framework.model.resources import UNRESERVED, Ranges


@dataclass(frozen=True)
class Host:
    """Memory and disk are in MiB. As in an agent's --resources, `reserved` adds to the rest.

    Hosts share this machine's ports, so one that names none gets a hundred of its own.
    """

    cpus: float
    mem: float
    disk: float = 102_400
    gpus: int = 0
    ports: Sequence[tuple[int, int]] | None = None
    attributes: Mapping[str, str | float] = field(default_factory=dict)
    reserved: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    hostname: str | None = None

    def __post_init__(self) -> None:
        for (name, _), amount in self._amounts().items():
            if not isinstance(amount, int | float) or not 0 <= amount < math.inf:
                raise BadInput(f"A host's {name} must be a number, 0 or more, not {amount!r}.")
        for first, last in self.ports or ():
            if not 0 <= first <= last <= 65_535:
                raise BadInput(f"A host's ports must rise within 0-65535, unlike {first}-{last}.")

    def _amounts(self) -> dict[tuple[str, str], float]:
        unreserved = {"cpus": self.cpus, "mem": self.mem, "disk": self.disk, "gpus": self.gpus}
        return {
            (name, role): amount
            for role, amounts in {UNRESERVED: unreserved, **self.reserved}.items()
            for name, amount in amounts.items()
        }


def resources_of(host: Host, default_ports: Ranges) -> Pool:
    ports = default_ports if host.ports is None else host.ports
    return Pool.of(host._amounts(), {("ports", UNRESERVED): ports})
