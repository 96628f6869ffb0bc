"""Whole commands, each in a process of its own."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import clusters
from benchmarks.matching import tenfold
from benchmarks.measure import Row, at_most, medians, process

OFFERWISE = Path(sys.executable).with_name("offerwise")
# No agent has the memory, so the fixes must be searched for and proved.
STUCK = ("--executor-memory", "64g", "--executor-cores", "5", "--total-executor-cores", "240")


def _saved_state(folder: str, agents: int, kind: str) -> Path:
    path = Path(folder, f"{kind}-{agents}.json")
    path.write_text(json.dumps(clusters.state(agents, kind), separators=(",", ":")))
    return path


def _why(state: Path) -> tuple[float, float]:
    return process([OFFERWISE, "why", "--state", state, *STUCK], statuses=[3])


def why() -> Iterator[Row]:
    load = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))"]
    with tempfile.TemporaryDirectory() as folder:
        for kind in clusters.KINDS:
            state = _saved_state(folder, 10_000, kind)
            ours, bare = medians(lambda s=state: _why(s)[0], lambda s=state: process([*load, s])[0])
            yield at_most(f"`why` with fixes, 10,000 {kind} agents", ours, bare, 3)
        states = [state, _saved_state(folder, 100_000, "unlike")]
        times = medians(*(lambda s=each: _why(s)[0] for each in states), runs=3)
        yield from tenfold("agents in `why`", times, [_why(each)[1] for each in states])


def start_up() -> Iterator[Row]:
    commands = [OFFERWISE, "--help"], [sys.executable, "-c", "import click"]
    ours, bare = medians(*(lambda c=each: process(c)[0] for each in commands), runs=15)
    yield at_most("`offerwise --help`", ours, bare, 3)
