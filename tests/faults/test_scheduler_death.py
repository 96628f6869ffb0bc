"""The scheduler dies, and the same `run` takes over. All on real Mesos."""

import shlex
import shutil
import signal

import pytest

from tests.faults import crashing
from tests.faults.promise import (
    arguments,
    commands,
    nothing_is_left,
    settled,
    sleepers,
)
from tests.support import OFFERWISE, offerwise, wait_for

pytestmark = pytest.mark.real_mesos
slow = pytest.mark.slow
WEEK = 7 * 86400


def moments(*quick, among):
    every = [(when, write) for write in among for when in ("before", "after")]
    return [pytest.param(*each, marks=() if each in quick else slow) for each in every]


def test_a_takeover_keeps_the_living_and_replaces_those_that_died_meanwhile(steady_mesos, tmp_path):
    mesos = steady_mesos
    with sleepers(tmp_path, mesos.address, 4) as job:
        before = settled(mesos, job, 4)
        (framework,) = mesos.state()["frameworks"]
        assert (framework["checkpoint"], framework["failover_timeout"]) == (True, WEEK)
        assert "PARTITION_AWARE" in framework["capabilities"]
        assert "GPU_RESOURCES" not in framework["capabilities"]
        job.kill()
        assert job.status().state == "unattended"
        victim = min(before)
        for process in mesos.task_processes():
            if process.pid == before[victim]:
                process.kill()

        job.start()
        job.until(lambda: victim in job.ids("failed"))
        after = settled(mesos, job, 4)
        assert after.items() & before.items() == before.items() - {(victim, before[victim])}
        assert "Taking over sleep, with 4 executors." in job.output
        assert job.status().framework_id == framework["id"]

        job.signal(signal.SIGINT)
        assert job.exit_status() == 0
        assert nothing_is_left(mesos)


@pytest.mark.parametrize(
    ("when", "write"),
    moments(
        ("before", "framework_id"), ("after", "launch"), among=("framework_id", "launch", "running")
    ),
)
def test_a_kill_at_any_write_of_a_start_doubles_nothing(steady_mesos, tmp_path, when, write):
    mesos = steady_mesos
    with sleepers(tmp_path, mesos.address, 2, program=crashing.program(when, write)) as job:
        assert job.exit_status() == -signal.SIGKILL
        (framework,) = mesos.state()["frameworks"]
        launched = {task["id"] for task in framework["tasks"]}
        assert len(launched) == (2 if write == "running" else 0)

        job.program = OFFERWISE
        assert set(settled(mesos, job.start(), 2)) >= launched
        (after,) = mesos.state()["frameworks"]
        assert after["id"] == framework["id"]
        assert after["completed_tasks"] == []


@slow
@pytest.mark.parametrize("then", ["run", "stop"])
@pytest.mark.parametrize(
    ("when", "write"), [("after", "stop"), ("before", "killed"), ("before", "closed")]
)
def test_a_stop_that_was_cut_short_is_finished(steady_mesos, tmp_path, when, write, then):
    mesos = steady_mesos
    with sleepers(tmp_path, mesos.address, 2, program=crashing.program(when, write)) as job:
        old = settled(mesos, job, 2)
        job.signal(signal.SIGTERM)
        assert job.exit_status() == -signal.SIGKILL
        if then == "stop":
            assert job.json("stop")["state"] == "stopped"
            assert nothing_is_left(mesos)
        else:
            job.program = OFFERWISE
            job.start().until_says("launched")
            assert not settled(mesos, job, 2).keys() & old
            assert len(mesos.state()["frameworks"]) == 1


@slow
def test_stop_finds_a_framework_whose_id_never_reached_the_journal(steady_mesos, tmp_path):
    program = crashing.program("before", "framework_id")
    with sleepers(tmp_path, steady_mesos.address, 2, program=program) as job:
        job.exit_status()
        assert len(steady_mesos.state()["frameworks"]) == 1
        assert job.json("stop")["state"] == "stopped"
        assert nothing_is_left(steady_mesos)


def test_a_framework_that_the_master_removed_is_started_anew(steady_mesos, tmp_path):
    mesos = steady_mesos
    with sleepers(tmp_path, mesos.address, 2) as job:
        old, old_id = settled(mesos, job, 2), job.status().framework_id
        mesos.call("TEARDOWN", framework_id={"value": old_id})
        job.until_says(f"The master has removed framework {old_id}")
        assert not settled(mesos, job, 2).keys() & old
        assert [each["id"] for each in mesos.state()["frameworks"]] == [job.status().framework_id]


@slow
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_while_starting_anew_keeps_the_scaled_target(steady_mesos, tmp_path, when):
    mesos = steady_mesos
    with sleepers(tmp_path, mesos.address, 1, program=crashing.program(when, "removal")) as job:
        settled(mesos, job, 1)
        job.command("scale", 2)
        old = settled(mesos, job, 2)
        mesos.call("TEARDOWN", framework_id={"value": job.status().framework_id})
        assert job.exit_status() == -signal.SIGKILL
        job.program = OFFERWISE
        assert not settled(mesos, job.start(), 2).keys() & old
        assert len(mesos.state()["frameworks"]) == 1


@slow
@pytest.mark.parametrize("then", ["run", "stop"])
def test_after_the_failover_timeout_nothing_is_left_to_take_over(steady_mesos, tmp_path, then):
    mesos = steady_mesos
    with sleepers(tmp_path, mesos.address, 1, "--failover-timeout", "1s") as job:
        old = settled(mesos, job, 1)
        job.kill()
        wait_for(lambda: nothing_is_left(mesos))
        if then == "run":
            job.start().until_says("Starting anew")
            assert settled(mesos, job, 1).keys() != old.keys()
        else:
            assert job.json("stop")["state"] == "stopped"
            assert nothing_is_left(mesos)


def test_with_its_journal_lost_a_job_is_not_doubled_and_can_be_stopped(steady_mesos, tmp_path):
    mesos = steady_mesos
    with sleepers(tmp_path, mesos.address, 2) as job:
        before = settled(mesos, job, 2)
        job.kill()
        shutil.rmtree(job.state_dir)

        assert job.start().exit_status() == 2
        assert "A job named sleep is already on this master" in job.output
        assert len(mesos.state()["frameworks"]) == 1
        assert commands(mesos) == before

        advised = shlex.split(job.output.partition("To end it: offerwise")[2])
        assert "is torn down" in offerwise(*advised).stdout
        wait_for(lambda: nothing_is_left(mesos))
        settled(mesos, job.start(), 2)


def test_someone_elses_framework_is_no_namesake_and_is_never_stopped(steady_mesos, tmp_path):
    other = steady_mesos.framework("sleep", refuse_seconds=600)
    refused = offerwise("stop", "--master", steady_mesos.address, "--framework", "sleep")
    assert refused.returncode == 2
    assert "was not started by offerwise" in refused.stderr
    with sleepers(tmp_path, steady_mesos.address, 1) as job:
        settled(steady_mesos, job, 1)
        assert other.id in {each["id"] for each in steady_mesos.state()["frameworks"]}


@slow
def test_of_two_schedulers_with_copies_of_a_journal_the_older_gives_way(steady_mesos, tmp_path):
    mesos = steady_mesos
    with sleepers(tmp_path / "old", mesos.address, 2) as old:
        before = settled(mesos, old, 2)
        ignore = shutil.ignore_patterns("control.sock")
        shutil.copytree(old.state_dir, tmp_path / "new" / "state", ignore=ignore)
        with sleepers(tmp_path / "new", mesos.address, 2) as new:
            assert old.exit_status() == 1
            assert "Another scheduler has taken the job over" in old.output
            assert settled(mesos, new, 2) == before


@slow
def test_a_changed_failover_timeout_reaches_the_master(steady_mesos, tmp_path):
    mesos = steady_mesos
    with sleepers(tmp_path, mesos.address, 1) as job:
        before = settled(mesos, job, 1)
        job.kill()
        job.start(*arguments(mesos.address, 1, "--failover-timeout", "1h")).until_says("Subscribed")
        assert mesos.state()["frameworks"][0]["failover_timeout"] == 3600
        assert settled(mesos, job, 1) == before
