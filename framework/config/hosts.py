"""`--hosts 15x16c32g`: equal hosts, by what each advertises."""

import re
from collections.abc import Iterable

from msgspec import Struct

from framework.config.units import parse_number, parse_size
from framework.model.errors import BadInput
from framework.model.resources import fixed

MAX_HOSTS = 100_000

_SPEC = re.compile(r"(?:([0-9]{1,9}) ?[x×*] ?)?([0-9.]+) ?c ?([0-9.]+ ?[a-z]*)")


class HostSpec(Struct, frozen=True):
    count: int
    cpus: float
    mem: int  # MiB.


def parse_hosts(specs: Iterable[str]) -> list[HostSpec]:
    """Each spec is one kind of host, or several with commas between."""
    hosts = [_parse(part.strip()) for spec in specs for part in spec.split(",")]
    if (total := sum(host.count for host in hosts)) > MAX_HOSTS:
        raise BadInput(f"--hosts describes {total:,} hosts; the limit is {MAX_HOSTS:,}.")
    return hosts


def _parse(spec: str) -> HostSpec:
    match = _SPEC.fullmatch(spec.lower())
    if match is None:
        raise BadInput(f"--hosts is {spec!r}: write count, cpus and memory, such as 15x16c32g.")
    try:
        host = HostSpec(int(match[1] or 1), fixed(parse_number(match[2])), parse_size(match[3]))
    except ValueError as error:
        raise BadInput(f"--hosts is {spec!r}: {error}.") from None
    if min(host.count, host.cpus, host.mem) <= 0:
        raise BadInput(f"--hosts is {spec!r}: count, cpus and memory must all be more than zero.")
    return host
