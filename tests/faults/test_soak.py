"""Fifty executors on real Mesos, while the scheduler, the master and agents are killed at random.

Each round overlaps up to three faults, heals them, and waits for the job to settle. Every command
notes its own start, so one that ends unaccountably, or should never have run, is always counted.
"""

import os
import statistics
import time
from collections import Counter
from random import Random

import psutil
import pytest

from tests.faults.promise import COMMAND, commands, nothing_is_left, settled, subscriptions
from tests.running import SMALL, Running

EXECUTORS, AGENTS = 50, 5
SECONDS = float(os.environ.get("SOAK_SECONDS", 600))
SEED = int(os.environ.get("SOAK_SEED", 1))
FAULTS = ("scheduler", "master", "agent", "machine", "partition", "executor")
LONGEST_OUTAGE = {"partition": 8}  # Long enough to be unreachable. The others take up to 3 s.


class Soak:
    def __init__(self, mesos, job):
        self.mesos, self.job, self.random = mesos, job, Random(SEED)
        self.faults = Counter()
        self.killed = set()  # The executors that a fault itself has ended.
        self.times = {"master back to subscribed": [], "takeover to subscribed": []}

    def round(self):
        kinds = self.random.sample(FAULTS, self.random.randint(1, 3))
        steps = []
        for kind, agent in zip(kinds, self.random.sample(self.mesos.agents, 3), strict=False):
            begins = self.random.uniform(0, 3)
            ends = begins + self.random.uniform(0, LONGEST_OUTAGE.get(kind, 3))
            steps += [(begins, self.inflict, kind, agent), (ends, self.heal, kind, agent)]
        began = time.monotonic()
        for at, act, kind, agent in sorted(steps, key=lambda step: step[0]):
            time.sleep(max(0, began + at - time.monotonic()))
            act(kind, agent)
        for agent in self.mesos.agents:
            agent.wait()
        self.mesos.wait_for_agents()
        self.faults.update(kinds)

    def inflict(self, kind, agent):
        if kind == "partition":
            agent.freeze()
        elif kind == "executor":
            for name, pid in sorted(commands(self.mesos, agent).items())[:1]:
                self.killed.add(name)
                psutil.Process(pid).kill()
        else:
            {"scheduler": self.job, "master": self.mesos.master}.get(kind, agent).kill()
        while kind == "machine" and (ended := self.mesos.kill_tasks(agent)):
            self.killed |= {each.info["environ"].get("OFFERWISE_EXECUTOR_ID") for each in ended}

    def heal(self, kind, agent):
        job, master = self.job, self.mesos.master
        if kind == "partition":
            agent.thaw()
        elif kind in ("agent", "machine"):
            agent.spawn()
        elif kind == "scheduler":
            job.start()
            if master.alive:
                self.times["takeover to subscribed"].append(timed(lambda: subscriptions(job)))
            else:
                job.until_says("Not connected")
        elif kind == "master":
            before = subscriptions(job)
            timed(master.spawn().answers)
            if job.process.poll() is None:
                seconds = timed(lambda: subscriptions(job) > before)
                self.times["master back to subscribed"].append(seconds)


def timed(condition):
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < 60
        time.sleep(0.01)
    return time.monotonic() - began


@pytest.mark.soak
@pytest.mark.timeout(SECONDS + 600)
def test_fifty_executors_outlive_random_kills(mesos, tmp_path):
    mesos.start(max_agent_ping_timeouts=4)
    flags = {"resources": "cpus:16;mem:8192", "executor_reregistration_timeout": "5secs"}
    mesos.add_agents(*[flags] * AGENTS)
    starts = tmp_path / "starts"
    command = ("sh", "-c", f'echo $OFFERWISE_EXECUTOR_ID >> "$0"; exec {" ".join(COMMAND)}', starts)
    # These hosts "fail" every minute, and would soon all be excluded for the usual five.
    settings = ("--num-executors", EXECUTORS, "--exclusion", "5s")
    with Running(tmp_path, "--master", mesos.address, *SMALL, *settings, "--", *command) as job:
        soak, alive = Soak(mesos, job), settled(mesos, job, EXECUTORS)
        once_settled, settling = set(alive), []
        deadline = time.monotonic() + SECONDS
        while time.monotonic() < deadline:
            soak.round()
            healed = time.monotonic()
            alive = settled(mesos, job, EXECUTORS, timeout=180)
            settling.append(time.monotonic() - healed)
            once_settled |= alive.keys()

        started = starts.read_text().split()
        unaccounted = set(started) - soak.killed - alive.keys()
        lost = unaccounted & once_settled
        doubled = len(unaccounted - lost) + len(started) - len(set(started))
        print(
            f"\nseed {SEED}, {SECONDS:.0f} s, {len(settling)} rounds, load {os.getloadavg()[2]:.1f}"
        )
        print(f"faults survived: {soak.faults.total()} {dict(soak.faults)}")
        print(f"executors killed by a fault, and replaced: {len(soak.killed & set(started))}")
        print(f"executors lost: {len(lost)}, doubled: {doubled}")
        for name, times in {**soak.times, "all healed to settled": settling}.items():
            if times:
                middle, worst = statistics.median(times), max(times)
                print(f"{name}: median {middle:.2f} s, worst {worst:.2f} s, of {len(times)}")
        ends = [each for each in job.executors() if each.id in unaccounted]
        assert (lost, doubled) == (set(), 0), ends

        assert job.json("stop")["state"] == "stopped"
        assert nothing_is_left(mesos)
