"""Timing, and the rows of the table."""

import gc
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str
    result: str
    goal: str
    met: bool


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    began = time.perf_counter()
    result = work()  # Held, so that freeing it is not timed.
    elapsed = time.perf_counter() - began
    del result
    return elapsed


def medians(*works: Callable[[], float], runs: int = 5) -> list[float]:
    """Takes the measurements in turn, so that a busy moment falls on all of them alike."""
    rounds = [[work() for work in works] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def process(command: Sequence[object], statuses: Sequence[int] = (0,)) -> tuple[float, float]:
    """A whole command's seconds, and its peak memory in MB."""
    began = time.perf_counter()
    child = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in statuses:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return time.perf_counter() - began, usage.ru_maxrss / 1000


def time_text(value: float) -> str:
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.2f} s"


def at_most(work: str, ours: float, baseline: float, ratio: float) -> Row:
    times = time_text(ours), time_text(baseline)
    return Row(
        work, *times, f"{ours / baseline:.2f}×", f"{ratio}× or less", ours <= ratio * baseline
    )


def faster(work: str, ours: float, baseline: float, ratio: float) -> Row:
    times = time_text(ours), time_text(baseline)
    return Row(
        work, *times, f"{baseline / ours:.0f}× faster", f"{ratio}×", baseline >= ratio * ours
    )
