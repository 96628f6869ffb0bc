"""Real masters restart, go silent and change leader under a running job."""

import signal
import sys

import pytest

from tests.faults.promise import commands, nothing_is_left, settled, sleepers, subscriptions
from tests.support import wait_for

pytestmark = pytest.mark.slow


def is_unharmed(mesos, job, before):
    """The same processes run, nothing else was launched, and the job can still grow."""
    assert settled(mesos, job, len(before)) == before
    assert job.ids() == set(before)
    assert job.json("scale", len(before) + 1)
    return settled(mesos, job, len(before) + 1).items() > before.items()


def test_a_master_restart_loses_nothing(mesos, tmp_path):
    mesos.start(agents=2, max_agent_ping_timeouts=4)
    with sleepers(tmp_path, mesos.address, 3) as job:
        before = settled(mesos, job, 3)
        mesos.master.kill()
        job.until_says("Not connected")
        mesos.master.start()
        job.until(lambda: subscriptions(job) == 2)
        assert is_unharmed(mesos, job, before)


def test_a_takeover_waits_for_its_master_and_takes_orders_meanwhile(mesos, tmp_path):
    mesos.start(agents=1, max_agent_ping_timeouts=4)
    with sleepers(tmp_path, mesos.address, 2) as job:
        before = settled(mesos, job, 2)
        job.kill()
        mesos.master.kill()
        job.start().until_says("Not connected")
        assert job.json("scale", 1) == {"target": 1}
        mesos.master.start()
        assert settled(mesos, job, 1).items() < before.items()


@pytest.mark.parametrize("by", ["redirect", "list", "zookeeper"])
def test_a_change_of_leader_loses_nothing(mesos, tmp_path, by):
    mesos.start(agents=2, masters=2, zk_session_timeout="2secs")
    leader = mesos.master
    (follower,) = (each for each in mesos.masters if each is not leader)
    address = {
        "redirect": follower.address,
        "list": f"{leader.address},{follower.address}",
        "zookeeper": mesos.zookeeper.url.replace("zk://", "zk://etl:zk-password@"),
    }[by]
    with sleepers(tmp_path, address, 3) as job:
        before = settled(mesos, job, 3)
        assert f"Subscribed to {leader.address}" in job.output
        leader.kill()
        job.until_says(f"Subscribed to {follower.address}")
        assert is_unharmed(mesos, job, before)
        job.kill()
        kept = b"".join(path.read_bytes() for path in job.state_dir.glob("journal*"))
        assert b"zk-password" not in kept + job.output.encode()
        assert job.json("stop")["state"] == "stopped"
        assert nothing_is_left(mesos)


def test_a_takeover_waits_for_zookeeper(mesos, tmp_path):
    mesos.start_zookeeper()
    mesos.start(agents=1)
    with sleepers(tmp_path, mesos.zookeeper.url, 2) as job:
        before = settled(mesos, job, 2)
        job.kill()
        mesos.zookeeper.kill()
        mesos.masters[0].kill()
        job.start().until_says("Cannot reach ZooKeeper")
        mesos.zookeeper.start()
        mesos.masters[0].start()
        job.until_says("Subscribed")
        assert is_unharmed(mesos, job, before)


def test_a_master_that_freezes_and_wakes_among_our_abandoned_calls_loses_nothing(mesos, tmp_path):
    mesos.start(agents=1, max_agent_ping_timeouts=200)
    with sleepers(tmp_path, mesos.address, 2) as job:
        before = settled(mesos, job, 2)
        mesos.master.freeze()
        job.until_says("missed 3 heartbeats", timeout=90)
        job.until_says("does not answer: timed out")
        mesos.master.thaw()
        job.until(lambda: subscriptions(job) >= 2)
        assert is_unharmed(mesos, job, before)


def test_a_stop_with_no_master_says_what_is_left_and_can_be_finished(mesos, tmp_path):
    impatient = "import runpy, framework.runtime.loop as loop; loop.STOP_WITHOUT_MASTER = 1"
    program = [
        sys.executable,
        "-c",
        f"{impatient}; runpy.run_module('framework', run_name='__main__')",
    ]
    mesos.start(agents=1, max_agent_ping_timeouts=4)
    with sleepers(tmp_path, mesos.address, 2, program=program) as job:
        before = settled(mesos, job, 2)
        mesos.master.kill()
        job.signal(signal.SIGINT)
        assert job.exit_status() == 1
        assert f"offerwise stop --state-dir {job.state_dir}" in job.output
        assert commands(mesos) == before
        assert "It was stopping: `stop` finishes that." in job.command("status").stdout

        mesos.master.start()
        assert job.json("stop")["state"] == "stopped"
        wait_for(lambda: nothing_is_left(mesos))
