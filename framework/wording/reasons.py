"""Why one offer was declined, in words."""

from collections.abc import Callable

from framework.model.placement import Reason
from framework.wording.text import counted, duration, json_number, mib, number, plain


def reason_text(reason: Reason) -> str:
    """The code and its figures: `memory: needs 4,505 MiB, offered 2,048 MiB`."""
    return plain(f"{reason.code}: {figures(reason)}")


def figures(reason: Reason) -> str:
    return plain(_FIGURES.get(reason.code, _any_shortage)(reason))


def reason_json(reason: Reason) -> dict[str, object]:
    amounts = {"needed": reason.needed, "offered": reason.offered}
    return {
        "code": reason.code,
        **{key: json_number(v) if isinstance(v, float) else v for key, v in amounts.items()},
        "group": reason.group,
        **({"subject": reason.subject} if reason.subject else {}),
    }


def _amounts(reason: Reason) -> tuple[float, float]:
    return float(reason.needed or 0), float(reason.offered or 0)


def _shortage(unit: Callable[[float], str]) -> Callable[[Reason], str]:
    return lambda reason: "needs {}, offered {}".format(*map(unit, _amounts(reason)))


def _overhead(reason: Reason) -> str:
    return f"{_shortage(mib)(reason)} (the heap alone would fit)"


def _ports(reason: Reason) -> str:
    if reason.subject == "port":
        return f"needs port {_amounts(reason)[0]:.0f}, which is not offered"
    return _shortage(lambda count: counted(count, "port"))(reason)


def _constraint(reason: Reason) -> str:
    if reason.offered is None:
        return f"needs {reason.needed}, and the host has no attribute {reason.subject}"
    return f"needs {reason.needed}, and the host has {reason.subject}:{reason.offered}"


def _target(reason: Reason) -> str:
    needed, left = _amounts(reason)
    if reason.subject == "cpus":
        return f"needs {counted(needed, 'cpu')}, and the cap leaves {number(left)}"
    return "the group has all its executors"


def _excluded(reason: Reason) -> str:
    if reason.needed is None:
        return "the host is being cleared for a guaranteed group"
    return f"executors failed here; it is tried again in {duration(_amounts(reason)[0])}"


def _maintenance(reason: Reason) -> str:
    wait = _amounts(reason)[1]
    return f"the host's window opens in {duration(wait)}" if wait else "the host's window is open"


def _any_shortage(reason: Reason) -> str:
    needed, offered = (
        "none" if value is None else value if isinstance(value, str) else number(value)
        for value in (reason.needed, reason.offered)
    )
    return f"needs {f'{reason.subject} ' if reason.subject else ''}{needed}, offered {offered}"


_FIGURES: dict[str, Callable[[Reason], str]] = {
    "cpus": _shortage(lambda count: counted(count, "cpu")),
    "memory": _shortage(mib),
    "memory_overhead": _overhead,
    "disk": _shortage(mib),
    "gpus": _shortage(lambda count: counted(count, "gpu")),
    "ports": _ports,
    "constraint": _constraint,
    "host_limit": lambda r: f"the host is at its limit of {counted(_amounts(r)[1], 'executor')}",
    "target_reached": _target,
    "agent_excluded": _excluded,
    "maintenance": _maintenance,
    "backing_off": lambda _: "the job is waiting before it tries again",
}
