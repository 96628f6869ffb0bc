"""Spark 3.5.8's own answers to Mesos offers: recorded ones, and the means to get more."""

import json
import os
import random
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
JARS = os.environ.get("SPARK_JARS")  # Read now: each test starts with no SPARK_* variables.

_SETTINGS = {
    "spark.executor.memory": [
        "450m",
        "1g",
        "2560m",
        "3839m",
        "3850m",
        "4G",
        "6gb",
        "12800m",
        "449m",
    ],
    "spark.executor.cores": ["1", "1", "2", "3", "5", "+2", "0", "1.5"],
    "spark.cores.max": ["0", "1", "2", "3", "7", "11", "16", "40", "240", "-1"],
    "spark.task.cpus": ["1", "1", "2"],
    "spark.mesos.executor.memoryOverhead": ["0", "1", "383", "1024", "-100", "512m"],
    "spark.executor.memoryOverheadFactor": ["0.29", "0.57", "1e-1", "0.1875", "2", "0"],
    "spark.executor.memoryOverhead": ["2g"],
    "spark.executor.instances": ["1"],
    "spark.mesos.gpus.max": ["0", "1", "3", "8"],
    "spark.mesos.extra.cores": ["2"],
    "spark.mesos.role": ["spark"],
    "spark.blockManager.port": ["0", "31000", "31005", "31006", "32000"],
    "spark.mesos.rejectOfferDuration": ["0", "10", "999ms", "2m", "1d", "3min"],
    "spark.mesos.rejectOfferDurationForUnmetConstraints": ["7", "1500ms", "1H"],
    "spark.mesos.rejectOfferDurationForReachedMaxCores": ["0s", "45s"],
}
_CLAUSES = [
    *("os:linux", "os:linux,bsd", "os: linux", " os:linux ", "os:", "os:Linux", "os:linux,,"),
    *("os:,linux", "os:a,b", "level:2", "level:2.5,9", "level:-1", "level: 2", "level:1e0"),
    *("tags:ssd", "tags:ssd,gpu", "tags:,", "tags:,ssd", "slots:5", "slots:", "hostname:h0"),
    *("", "os", "a:b:c", ":linux"),
]


def recorded_cases():
    return [json.loads(line) for line in (HERE / "cases.jsonl").read_text().splitlines()]


def ask_spark(cases):
    """Needs Java, and SPARK_JARS set to the jars of pyspark 3.5.8."""
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    command = ["env", f"SPARK_JARS={JARS}", "bash", HERE / "oracle.sh", "cases"]
    done = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def nasty_cases(seed, count):
    """Offers at the very edge of the need, split over roles, in fractions, with odd settings."""
    rng = random.Random(seed)
    return [_case(rng, f"{seed}-{index}") for index in range(count)]


def _case(rng, name):
    often = ("spark.executor.memory", "spark.executor.cores", "spark.cores.max")
    conf = {
        key: rng.choice(values)
        for key, values in _SETTINGS.items()
        if rng.random() < (0.6 if key in often else 0.2)
    }
    if rng.random() < 0.35:
        conf["spark.mesos.constraints"] = ";".join(rng.sample(_CLAUSES, rng.choice([1, 1, 1, 2])))
    return {
        "name": name,
        "conf": conf,
        "offers": [_offer(rng, i) for i in range(rng.randint(1, 7))],
    }


def _offer(rng, index):
    agent = rng.randint(0, 3)
    edge = rng.choice([834, 1408, 2944, 4223, 4235, 4505, 6758, 16511]) * rng.randint(1, 4)
    resources = [
        *_scalars(rng, "cpus", rng.choice([0.9, 1, 1.5, 2, 3, 5.999, 6, 8, 16])),
        *_scalars(rng, "mem", edge + rng.choice([-1, -0.001, 0, 0, 0.5, 30000])),
        *_scalars(rng, "gpus", rng.choice([0, 0, 1, 2, 4])),
    ]
    for ranges in rng.sample(
        [[(31000, 31005)], [(31007, 31010), (32000, 32000)]], rng.randint(0, 2)
    ):
        resources.append({**_ranges("ports", ranges), "role": rng.choice(["*", "spark"])})
    rng.shuffle(resources)
    attributes = [
        {"name": "os", "type": "TEXT", "text": {"value": rng.choice(["linux", "bsd", "a,b"])}},
        {"name": "os", "type": "TEXT", "text": {"value": "linux"}},
        {"name": "level", "type": "SCALAR", "scalar": {"value": rng.choice([1, 2, 2.5])}},
        {
            "name": "tags",
            "type": "SET",
            "set": {"item": rng.sample(["ssd", "gpu"], rng.randint(0, 2))},
        },
        _ranges("slots", [(1, 9)]),
    ]
    return {
        "id": {"value": f"o{index}"},
        "agent_id": {"value": f"a{agent}"},
        "hostname": f"h{agent}",
        "resources": resources,
        "attributes": rng.sample(attributes, rng.randint(2, 5)),
    }


def _scalars(rng, name, amount):
    if not amount or rng.random() < 0.03:
        return []
    first = round(amount * rng.choice([0.1, 0.3, 0.5, 0.7]), 3)
    shares = [({"role": "*"}, amount)]
    if rng.random() < 0.4:
        reserved = {"role": "spark", **rng.choice([{}, {"reservation": {"principal": "ops"}}])}
        shares = [(reserved, first), ({"role": "*"}, round(amount - first, 3))]
    return [{"name": name, "type": "SCALAR", "scalar": {"value": v}, **role} for role, v in shares]


def _ranges(name, ranges):
    listed = [{"begin": begin, "end": end} for begin, end in ranges]
    return {"name": name, "type": "RANGES", "ranges": {"range": listed}}
