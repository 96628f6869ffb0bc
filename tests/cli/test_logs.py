"""`offerwise logs`, from real agents and from a local cluster's folder."""

import subprocess
from contextlib import contextmanager

import pytest

from tests.running import SMALL, Running
from tests.support import OFFERWISE, wait_for

# Each line of the file `say` is printed as it comes.
TALKER = (
    "sh",
    "-c",
    r"printf 'I am %s\ncaf\303\251 \377\n' $OFFERWISE_EXECUTOR_ID; echo oh dear >&2;"
    "touch say; exec tail -s 0.1 -f say",
)


def talkers(folder, master, count):
    return Running(folder, "--master", master, *SMALL, "--num-executors", count, "--", *TALKER)


@contextmanager
def following(job, path, *words):
    with path.open("w") as file:
        command = [*OFFERWISE, "logs", "--state-dir", job.state_dir, "--follow", *words]
        process = subprocess.Popen(command, stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def test_a_local_jobs_logs_are_read_during_the_run_and_after(tmp_path):
    with talkers(tmp_path, "local", 2) as job:
        first, second = sorted(job.until_has(2))
        wait_for(lambda: len(list(job.state_dir.glob("local/**/runs/*-*/say"))) == 2)
        both = job.command("logs")
        assert f"{first}: I am {first}\n" in both.stdout
        assert f"{second}: oh dear\n" in both.stderr
        job.json("stop")
        assert job.command("logs", "main-1").stdout == f"I am {first}\ncafé \ufffd\n"
        unknown = job.command("logs", "main-3")
        assert (unknown.returncode, unknown.stdout) == (2, "")
        assert f"the latest are {first}, {second}" in unknown.stderr


@pytest.mark.slow
def test_following_a_job_outlasts_an_agent_restart_and_takes_in_new_executors(mesos, tmp_path):
    mesos.start(agents=1)
    shown = tmp_path / "shown"
    with talkers(tmp_path, mesos.address, 0) as job:
        job.until_says("Subscribed")
        with following(job, shown) as follower:
            job.json("scale", 1)
            (first,) = job.until_has(1)
            wait_for(lambda: f"{first}: café \ufffd\n" in shown.read_text())

            mesos.agents[0].kill()
            wait_for(lambda: "Cannot reach the agent" in shown.read_text())
            assert job.command("logs").returncode == 1
            (mesos.sandboxes(first)[0] / "say").write_text("x" * 200_000 + "\nstill here\n")
            mesos.agents[0].start()
            wait_for(
                lambda: f"{first}: {'x' * 200_000}\n{first}: still here\n" in shown.read_text()
            )

            job.json("scale", 2)
            (second,) = job.until_has(2) - {first}
            wait_for(lambda: f"{second}: I am {second}\n" in shown.read_text())
            with following(job, tmp_path / "one", second) as of_one:
                job.json("scale", 1)
                assert of_one.wait(60) == 0
            assert f"I am {second}\n" in (tmp_path / "one").read_text()

            job.json("stop")
            assert follower.wait(60) == 0
        assert shown.read_text().count(f"I am {first}") == 1
        assert f"I am {first}\n" in job.command("logs").stdout


@pytest.mark.slow
def test_an_executor_of_a_framework_that_was_removed_still_has_its_logs(mesos, tmp_path):
    mesos.start(agents=1)
    with talkers(tmp_path, mesos.address, 1) as job:
        (first,) = job.until_has(1)
        wait_for((mesos.sandboxes(first)[0] / "say").exists)
        mesos.call("TEARDOWN", framework_id={"value": job.status().framework_id})
        job.until(lambda: job.ids("running") - {first})
        assert f"I am {first}\n" in job.command("logs", first).stdout
