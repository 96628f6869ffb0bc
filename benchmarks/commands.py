"""Whole commands, each in a process of its own."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import clusters
from benchmarks.matching import tenfold
from benchmarks.measure import Row, at_most, medians, peak_mb, process

OFFERWISE = Path(sys.executable).with_name("offerwise")
# No agent has the memory, so the fixes must be searched for and proved.
STUCK = ("--executor-memory", "64g", "--executor-cores", "5", "--total-executor-cores", "240")


def _saved_state(folder: str, agents: int, kind: str) -> Path:
    path = Path(folder, f"{kind}-{agents}.json")
    path.write_text(json.dumps(clusters.state(agents, kind), separators=(",", ":")))
    return path


def _why(state: Path) -> list[object]:
    return [OFFERWISE, "why", "--state", state, *STUCK]


def why() -> Iterator[Row]:
    load = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))"]
    with tempfile.TemporaryDirectory() as folder:
        for kind in clusters.KINDS:
            state = _saved_state(folder, 10_000, kind)
            ours, bare = medians(partial(process, _why(state), 3), partial(process, [*load, state]))
            yield at_most(f"`why` with fixes, 10,000 {kind} agents", ours, bare, 3)
        commands = [_why(state), _why(_saved_state(folder, 100_000, "unlike"))]
        times = medians(*(partial(process, each, 3) for each in commands), runs=3)
        yield from tenfold("agents in `why`", times, [*map(peak_mb, commands)])


def start_up() -> Iterator[Row]:
    commands = [OFFERWISE, "--help"], [sys.executable, "-c", "import click"]
    ours, bare = medians(*(partial(process, each) for each in commands), runs=15)
    yield at_most("`offerwise --help`", ours, bare, 3)
