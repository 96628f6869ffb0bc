"""One executor's failure, as `run` reports it."""

from framework.model.diagnosis import Failure
from framework.model.executors import Executor
from framework.wording.text import plain

STDERR_LINES = 8


def failure_lines(executor: Executor, failure: Failure, own_server: str | None) -> list[str]:
    message = failure.message.removeprefix(f"{failure.code}: ")
    first, *rest = message.splitlines() or [""]
    lines = [f"{executor.id} on {executor.hostname} failed, {failure.code}: {first}"]
    lines += [f"    {line}" for line in rest]
    if failure.code == "scheduler_unreachable":
        lines.append(
            f"  The agent could not fetch from this scheduler at {own_server}. Give --advertise "
            "an address that agents can reach, or name another source with --supervisor-uri."
        )
    tail = [line for line in failure.stderr.splitlines()[-STDERR_LINES:] if line not in rest]
    if tail:
        lines += ["  Its stderr ends:", *(f"    {line}" for line in tail)]
    return [*map(plain, lines)]
