"""Jobs on the fake master, started through the Python API."""

import httpx

from framework import api
from tests.support import wait_for

SMALL = {"offerwise.policy": "exact", "spark.executor.cores": 1, "spark.executor.memory": "64m"}


def start(fake, count, conf=None, **options):
    conf = SMALL | {"spark.executor.instances": count} | (conf or {})
    return api.start(["sleep", "600"], **{"master": fake.address, "conf": conf, **options})


def frameworks(fake):
    return httpx.get(f"http://{fake.address}/state", trust_env=False, verify=False).json()[
        "frameworks"
    ]


def task_ids(fake):
    return {task["id"] for framework in frameworks(fake) for task in framework["tasks"]}


def settled(fake, job, count):
    """Waits until the journal and the master agree on `count` executors. Gives their ids."""

    def agree():
        alive = [each for each in job.status().executors if each.state in ("staging", "running")]
        running = {each.id for each in alive if each.state == "running"}
        return len(alive) == len(running) == count and running == task_ids(fake) and running

    return wait_for(agree, f"{count} executors")
