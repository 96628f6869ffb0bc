"""Real agents restart, die, fall out of reach and are taken down under a running job."""

import time

import pytest

from tests.faults.promise import commands, nothing_is_left, settled, sleepers
from tests.support import wait_for

pytestmark = pytest.mark.slow
HOUR = 3600


@pytest.fixture
def pair(mesos):
    """Two agents, which are unreachable after three seconds of silence."""
    return mesos.start(agents=2, max_agent_ping_timeouts=3)


def on(job, agent):
    return {each.id for each in job.executors("running") if each.hostname == agent.hostname}


def doubted(job):
    return {each.id for each in job.executors() if each.unreachable_since}


def schedule(mesos, agent, starts_in):
    start, duration = (
        {"nanoseconds": int(seconds * 1e9)} for seconds in (time.time() + starts_in, HOUR)
    )
    machine = {"hostname": agent.hostname, "ip": "127.0.0.1"}
    window = {"machine_ids": [machine], "unavailability": {"start": start, "duration": duration}}
    mesos.master.post("/maintenance/schedule", json={"windows": [window]})
    return machine


def test_an_agent_restart_loses_nothing(mesos, tmp_path):
    mesos.start(agents=2)
    with sleepers(tmp_path, mesos.address, 2) as job:
        before = settled(mesos, job, 2)
        mesos.agents[0].restart()
        mesos.wait_for_agents()
        job.json("scale", 4)
        assert settled(mesos, job, 4).items() > before.items()
        assert len(job.executors()) == 4


def test_the_executors_of_a_machine_that_reboots_are_replaced(mesos, tmp_path):
    mesos.start(agents=2)
    with sleepers(tmp_path, mesos.address, 2) as job:
        before, agent = settled(mesos, job, 2), mesos.agents[0]
        (dead,) = on(job, agent)
        agent.kill()
        mesos.kill_tasks(agent)
        agent.start()
        assert settled(mesos, job, 2).keys() & before == before.keys() - {dead}


def test_the_executors_of_a_dead_machine_are_replaced_after_the_stated_time(pair, tmp_path):
    with sleepers(tmp_path, pair.address, 2, "--unreachable-timeout", "3s") as job:
        before, agent = settled(pair, job, 2), pair.agents[0]
        (dead,) = on(job, agent)
        agent.kill()
        pair.kill_tasks(agent)
        job.until(lambda: doubted(job) == {dead})
        since = next(each.unreachable_since for each in job.executors() if each.id == dead)
        assert "unreachable for" in job.command("status").stdout

        assert settled(pair, job, 2).keys() & before == before.keys() - {dead}
        (lost,) = job.executors("lost")
        assert lost.since >= since + 3


def test_an_agent_that_returns_in_time_keeps_its_executors(pair, tmp_path):
    with sleepers(tmp_path, pair.address, 2) as job:
        before = settled(pair, job, 2)
        pair.agents[0].freeze()
        job.until(lambda: doubted(job))
        pair.agents[0].thaw()
        assert settled(pair, job, 2) == before
        assert job.ids() == set(before)


@pytest.mark.parametrize("scheduler", ["stays", "is taken over"])
def test_an_executor_that_returns_after_its_replacement_is_killed(pair, tmp_path, scheduler):
    with sleepers(tmp_path, pair.address, 2, "--unreachable-timeout", "1s") as job:
        before, agent = settled(pair, job, 2), pair.agents[0]
        (late,) = on(job, agent)
        agent.freeze()
        job.until(lambda: late in job.ids("lost"))
        replaced = job.until_has(2)
        assert late in commands(pair)

        if scheduler == "is taken over":
            job.kill()
        agent.thaw()
        if scheduler == "is taken over":
            pair.wait_for_agents()
            job.start()
        assert set(settled(pair, job, 2)) == replaced
        assert replaced & before.keys() == before.keys() - {late}
        job.until_says(f"{late} came back after it was replaced")


def test_a_stop_leaves_nothing_on_an_agent_that_was_out_of_reach(pair, tmp_path):
    with sleepers(tmp_path, pair.address, 2) as job:
        settled(pair, job, 2)
        pair.agents[0].freeze()
        job.until(lambda: doubted(job))
        assert "has stopped, with 1 executor out of reach" in job.command("stop").stdout
        pair.agents[0].thaw()
        wait_for(lambda: nothing_is_left(pair))


def test_the_executors_of_an_agent_marked_gone_are_replaced_at_once(pair, tmp_path):
    with sleepers(tmp_path, pair.address, 2) as job:
        settled(pair, job, 2)
        pair.call("MARK_AGENT_GONE", agent_id={"value": pair.agents[0].id})
        job.until(lambda: len(on(job, pair.agents[1])) == 2)
        settled(pair, job, 2)


def test_a_drained_agents_executors_move_and_are_not_held_against_the_job(pair, tmp_path):
    with sleepers(tmp_path, pair.address, 2, "--max-failures", 1) as job:
        settled(pair, job, 2)
        pair.call("DRAIN_AGENT", agent_id={"value": pair.agents[0].id})
        job.until(lambda: len(on(job, pair.agents[1])) == 2)
        settled(pair, job, 2)
        assert [each.failure for each in job.executors("killed")] == [None]
        wait_for(lambda: "DRAINED" in str(pair.get("/slaves")))


def test_executors_leave_a_host_shortly_before_its_maintenance(pair, tmp_path):
    with sleepers(tmp_path, pair.address, 2) as job:
        settled(pair, job, 2)
        schedule(pair, pair.agents[0], starts_in=300)
        job.until(lambda: len(on(job, pair.agents[1])) == 2)
        settled(pair, job, 2)
        assert [each.ending for each in job.executors("killed")] == ["maintenance"]


def test_a_later_window_is_agreed_to_and_gets_no_new_executors(pair, tmp_path):
    with sleepers(tmp_path, pair.address, 2) as job:
        before = settled(pair, job, 2)
        machine = schedule(pair, pair.agents[0], starts_in=5 * HOUR)
        job.until(lambda: "ACCEPT" in str(pair.get("/maintenance/status")))
        job.json("scale", 4)
        assert settled(pair, job, 4).items() > before.items()
        assert len(on(job, pair.agents[0])) == 1

        pair.master.post("/machine/down", json=[machine])
        job.until(lambda: len(on(job, pair.agents[1])) == 4)
        settled(pair, job, 4)
