"""`pause` and `resume`, and all else that must work while executors are paused."""

import pytest

from tests.support import wait_for

COUNT = ("--", "sh", "-c", "while echo $((n += 1)) >> counter; do sleep 0.05; done")
TWO = ("--policy", "exact", "--executor-cores", 2, "--executor-memory", "64m", "--num-executors", 2)
slow = pytest.mark.slow


def pause(job):
    ids = job.until_has(2)
    job.handle.pause()
    assert job.until_has(2, "paused") == ids
    return ids


def carries_on(place, job, ids):
    """After a resume, each counter goes on from where it stopped, with no gap and no restart."""
    stopped_at = {id: len(place.read(id, "counter").split()) for id in ids}
    job.handle.resume()
    assert job.until_has(2) == ids
    for id in ids:
        job.until(lambda id=id: len(place.read(id, "counter").split()) > stopped_at[id] + 1)
        counted = place.read(id, "counter").split()[:-1]
        assert counted == [str(number + 1) for number in range(len(counted))]


def test_the_masters_cpus_fall_and_rise_and_the_work_carries_on(place):
    with place.run(*TWO, "--pausable", *COUNT) as job:
        ids = job.until_has(2)
        job.until(lambda: all(place.read(id, "counter") for id in ids))
        assert job.used_cpus() == 4
        assert job.command("pause").stdout == "Pausing main.\n"
        job.until_has(2, "paused")
        job.until_uses(0.2)
        frozen = [place.read(id, "counter") for id in ids]
        assert [each["state"] for each in job.json("status")["executors"]] == ["paused"] * 2
        assert [place.read(id, "counter") for id in ids] == frozen
        carries_on(place, job, ids)
        assert job.used_cpus() == 4
        carries_on(place, job, pause(job))


@slow
def test_a_job_without_a_supervisor_cannot_be_paused(place):
    with place.run(*TWO, *COUNT) as job:
        job.until_has(2)
        refused = job.command("pause")
        assert refused.returncode == 2
        assert "--pausable" in refused.stderr


@slow
def test_scaling_and_stopping_work_while_paused(place):
    with place.run(*TWO, "--pausable", *COUNT) as job:
        oldest = min(pause(job))
        job.handle.scale(1)
        assert job.until_has(1, "paused") == {oldest}
        job.until_uses(0.1)
        job.handle.scale(2)
        job.until_has(2, "paused")
        job.until_uses(0.2)
        job.handle.stop()
        assert job.exit_status() == 0
        assert [each.state for each in job.executors()] == ["killed"] * 3
        wait_for(lambda: not place.mesos or not place.mesos.task_processes(), "no processes")


@slow
@pytest.mark.parametrize("what", ["scheduler", "agent", "master"])
def test_a_pause_outlasts_a_restart(real, what):
    with real.run(*TWO, "--pausable", *COUNT) as job:
        ids = pause(job)
        if what == "scheduler":
            job.kill()
            job.start().until_says("Subscribed")
        else:
            (real.mesos.master if what == "master" else real.mesos.agents[0]).restart()
            real.mesos.wait_for_agents()
        job.until_uses(0.2)
        carries_on(real, job, ids)
        assert job.ids() == ids


@slow
def test_a_paused_job_is_stopped_with_no_scheduler_alive(real):
    with real.run(*TWO, "--pausable", *COUNT) as job:
        pause(job)
        job.kill()
        assert job.command("stop").returncode == 0
        wait_for(lambda: not real.mesos.task_processes(), "the processes to end")
        wait_for(lambda: real.mesos.used("mem") == 0, "the memory to be free")


@slow
@pytest.mark.parametrize("seen", [True, False], ids=["seen", "with no scheduler"])
def test_those_that_die_while_paused_are_replaced(real, seen):
    with real.run(*TWO, "--pausable", *COUNT) as job:
        ids = pause(job)
        if not seen:
            job.kill()
        real.mesos.kill_tasks()
        if not seen:
            wait_for(lambda: real.mesos.used("cpus") == 0, "the master to know")
            job.start()
        job.until(lambda: len(job.ids("paused") - ids) == 2, "two new ones")
        assert not job.ids("paused") & ids


@slow
def test_paused_executors_leave_a_draining_agent(real):
    with real.run(*TWO, "--pausable", *COUNT, hosts=2) as job:
        pause(job)
        drained = real.mesos.agents[0]
        real.mesos.call("DRAIN_AGENT", agent_id={"value": drained.id})
        job.until(lambda: [each.hostname for each in job.executors("paused")] == ["node2"] * 2)
        assert [each.ending for each in job.executors("killed")] == ["maintenance"]
        wait_for(lambda: not real.mesos.task_processes(drained), "the agent to be empty")
