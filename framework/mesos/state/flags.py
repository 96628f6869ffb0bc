"""The master's flags. Only those that bear on offers are kept: others can hold credentials."""

import re
from collections.abc import Mapping
from typing import Any

from framework.model.cluster import DEFAULT_MINIMUMS, Flags, Minimums

_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "ms": 1e-3,
    "secs": 1,
    "mins": 60,
    "hrs": 3600,
    "days": 86400,
    "weeks": 604800,
}


def read_flags(published: Mapping[str, Any]) -> Flags:
    flags = {name: str(value) for name, value in published.items()}
    get = flags.get

    def on(name: str, default: str = "false") -> bool:
        return get(name, default).lower() == "true"

    minimums, most = get("min_allocatable_resources"), get("max_executors_per_agent")
    return Flags(
        allocation_interval=_seconds(get("allocation_interval")) or 1.0,
        offer_timeout=_seconds(get("offer_timeout")),
        minimums=DEFAULT_MINIMUMS if minimums is None else _minimums(minimums),
        filter_gpu_resources=on("filter_gpu_resources", "true"),
        whitelist=None if get("whitelist") in ("*", "") else get("whitelist"),
        roles=tuple(flags["roles"].split(",")) if get("roles") else None,
        root_submissions=on("root_submissions", "true"),
        authenticate_frameworks=on("authenticate_frameworks") or on("authenticate"),
        authenticate_http_frameworks=on("authenticate_http_frameworks"),
        role_sorter=get("role_sorter") or get("user_sorter") or "drf",
        framework_sorter=get("framework_sorter") or "drf",
        max_executors_per_agent=int(most) if most else None,
    )


def authorizes(published: Mapping[str, Any]) -> bool:
    return "acls" in published or published.get("authorizers", "local") != "local"


def _seconds(text: str | None) -> float | None:
    if not text:
        return None
    match = re.fullmatch(rf"([0-9.e+-]+)({'|'.join(_SECONDS)})", text)
    if match is None:
        raise ValueError(f"a flag has the duration {text[:40]!r}")
    return float(match[1]) * _SECONDS[match[2]]


def _minimums(text: str) -> Minimums:
    def quantities(alternative: str) -> dict[str, float]:
        pairs = (entry.partition(":") for entry in alternative.split(";") if entry.strip())
        return {name.strip(): float(amount) for name, _, amount in pairs}

    return tuple(quantities(alternative) for alternative in text.split("|") if alternative.strip())
