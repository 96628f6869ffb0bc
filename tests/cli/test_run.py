"""`offerwise run` as a user meets it. Faults and control have their own files."""

import json
import os
import pty
import signal
import subprocess
import sys
from collections import Counter

import pytest

from framework import api
from framework.local import Host, LocalCluster
from tests.running import SMALL, Running
from tests.support import OFFERWISE, free_port, offerwise, wait_for

HEADLINE = ("--executor-memory", "10g", "--executor-cores", "5", "--total-executor-cores", "240")
SLEEP = ("--", "sleep", "600")


@pytest.fixture
def cluster():
    with LocalCluster([Host(2, 1024), Host(2, 1024)]) as local:
        yield local


def run_locally(tmp_path, *arguments):
    return offerwise("run", "--master", "local", "--state-dir", tmp_path / "state", *arguments)


def test_six_executors_start_and_what_is_left_misses_by_the_overhead(mesos, tmp_path):
    mesos.start(agents=3, resources="cpus:16;mem:32768")
    with Running(tmp_path, "--master", mesos.address, *HEADLINE, *SLEEP) as run:
        run.until_has(6)
        tasks = mesos.tasks("TASK_RUNNING")
        assert list(Counter(task["slave_id"] for task in tasks).values()) == [2, 2, 2]
        assert {(task["resources"]["cpus"], task["resources"]["mem"]) for task in tasks} == {
            (5, 11264)
        }

        run.until_says("Waiting, with 6 of 48 executors. Last offer")
        run.until_says("memory_overhead: needs 11,264 MiB, offered 10,240 MiB")
        assert list(run.json("declines")["by_reason"]) == ["memory_overhead"]
        assert mesos.state()["frameworks"][0]["offers"] == []

        run.signal(signal.SIGINT)
        assert run.exit_status() == 0
        assert (mesos.state()["frameworks"], mesos.used("cpus")) == ([], 0)
        wait_for(lambda: not mesos.task_processes(), "the processes to end")

        listed = run.json("declines", "--list", "--host", "node2", "--since", "1h")["declines"]
        assert listed[0]["reasons"] == [
            {"code": "memory_overhead", "needed": 11264, "offered": 10240, "group": "main"}
        ]
        assert set(run.json("declines", "--by", "host")["by_host"]) == {"node1", "node2", "node3"}
        assert "offered 10,240 MiB (the heap alone would fit)" in run.command("declines").stdout
        assert run.json("declines", "--since=-1h")["total"] >= 3
        assert run.json("declines", "--until", "2001-01-01")["total"] == 0
        misspelt = run.command("declines", "--host", "nod2", "--reason", "memroy").stderr
        assert "nearest hosts are node2" in misspelt
        assert "reasons are memory_overhead." in misspelt


def test_reserved_resources_go_first_and_anothers_reservation_is_left_alone(mesos, tmp_path):
    mesos.start(agents=1, resources="cpus:3;cpus(etl):0.5;mem:1024")
    theirs = {"type": "DYNAMIC", "role": "etl", "principal": "kafka"}
    cpus = {"name": "cpus", "type": "SCALAR", "scalar": {"value": 2}, "reservations": [theirs]}
    mesos.call("RESERVE_RESOURCES", agent_id={"value": mesos.agents[0].id}, resources=[cpus])
    flags = ("--master", mesos.address, *SMALL, "--role", "etl", "--num-executors", 9)
    with Running(tmp_path, *flags, *SLEEP) as run:
        run.until_says("Waiting, with 3 of 9 executors")
        run.until_has(3)
        (agent,) = mesos.get("/slaves")["slaves"]
        used = [each for each in agent["used_resources_full"] if each["name"] == "cpus"]
        assert sorted((each["role"], each["scalar"]["value"]) for each in used) == [
            ("*", 1),
            ("etl", 0.5),
        ]


def test_the_command_arrives_as_typed_with_its_environment(mesos, tmp_path):
    mesos.start(agents=1, resources="cpus:2;mem:1024")
    words = ["a b", "$HOME", "; true", "--role", "", "é'\""]
    program = (
        "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd()]))"
    )
    flags = (*SMALL, "--num-executors", 1, "--ports", 2, "--env", "MODE=a=b")
    done = offerwise(
        "run", "--master", mesos.address, *flags, "--", sys.executable, "-c", program, *words
    )
    assert done.returncode == 0, done.stderr
    arguments, variables, folder = json.loads(offerwise("logs").stdout.splitlines()[-1])
    assert arguments == words
    assert os.path.realpath(variables["MESOS_SANDBOX"]) == folder
    assert int(variables["PORT1"]) == int(variables["PORT0"]) + 1
    assert variables["OFFERWISE_EXECUTOR_ID"].startswith("main-1-")
    expected = {"MODE": "a=b", "OFFERWISE_CORES": "0.5", "OFFERWISE_MEMORY_MIB": "64"}
    assert expected.items() <= variables.items()


def test_finished_executors_use_up_the_target_and_the_rest_still_launch(tmp_path):
    log = tmp_path / "ran"
    flags = ("--hosts", "1x1c1g", *SMALL, "--num-executors", 5)
    done = run_locally(
        tmp_path, *flags, "--", "sh", "-c", 'echo "$OFFERWISE_EXECUTOR_ID" >> "$0"', log
    )
    assert (done.returncode, len(set(log.read_text().split()))) == (0, 5)
    assert done.stdout.endswith("sh has finished, and holds nothing on the cluster.\n")


def test_a_job_that_only_fails_gives_up_with_the_last_error(tmp_path):
    flags = (*SMALL, "--num-executors", 2, "--max-failures", 3)
    done = run_locally(
        tmp_path, *flags, "--", "sh", "-c", r"printf 'no \033[2Jconfig\n' >&2; exit 7"
    )
    assert done.returncode == 1
    assert "exited with status 7" in done.stderr
    assert r"no \x1b[2Jconfig" in done.stderr


@pytest.mark.parametrize("flag", [("--wait-timeout", "3s"), ("--fail-fast",)])
def test_a_job_that_cannot_fit_exits_3_with_the_cause_and_a_fix(tmp_path, flag):
    flags = ("--hosts", "4x1c2765m", "--executor-memory", "2560m", "--num-executors", 4)
    done = run_locally(tmp_path, *flags, *flag, *SLEEP)
    assert done.returncode == 3
    assert "2,944 MiB" in done.stderr
    assert "--executor-memory 2381m" in done.stderr


def test_it_suppresses_at_the_target_and_revives_for_more(cluster, tmp_path):
    with Running(
        tmp_path, "--master", cluster.address, *SMALL, "--num-executors", 0, *SLEEP
    ) as run:
        run.until(lambda: cluster.calls("SUPPRESS"), "a suppress")
        assert not cluster.calls("REVIVE")
        run.json("scale", 2)
        run.until_has(2)
        run.until(lambda: len(cluster.calls("SUPPRESS")) == 2, "another suppress")
        assert len(cluster.calls("REVIVE")) == 1


def test_offers_that_do_not_fit_are_declined_together_and_for_long(cluster, tmp_path):
    flags = ("--master", cluster.address, "--executor-memory", "8g", "--num-executors", 1)
    with Running(tmp_path, *flags, *SLEEP) as run:
        run.until_says("declined on 2 hosts")
        run.until_says("can never start here")
        (call,) = cluster.calls("DECLINE")
        assert (len(call["decline"]["offer_ids"]), call["decline"]["filters"]) == (
            2,
            {"refuse_seconds": 120},
        )


def test_a_terminal_gets_a_live_view(tmp_path):
    ours, theirs = pty.openpty()
    arguments = ("run", "--master", "local", "--state-dir", str(tmp_path), *HEADLINE, *SLEEP)
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([*OFFERWISE, *arguments], stdout=theirs, env=environment) as process:
        os.close(theirs)
        try:
            screen = b""
            while b"main: 6 running; target 48" not in screen:
                screen += os.read(ours, 65536)
        finally:
            process.kill()
            os.close(ours)
    assert "╭" in screen.decode(errors="replace")


def test_the_job_goes_on_when_its_terminal_closes(tmp_path):
    ours, theirs = pty.openpty()
    size = (*SMALL, "--num-executors", "1")
    command = [*OFFERWISE, "run", "--master", "local", "--state-dir", str(tmp_path), *size, *SLEEP]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        try:
            screen = b""
            while b"main: 1 running" not in screen:
                screen += os.read(ours, 65536)
            os.close(ours)
            job = api.attach(state_dir=tmp_path)
            job.scale(2)
            wait_for(lambda: process.poll() or job.status().groups[0].running == 2)
            job.stop()
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize(("flags", "closed"), [((), ">&-"), (("--detach",), "<&- >&- 2>&-")])
def test_it_runs_with_its_streams_closed(tmp_path, flags, closed):
    run = ("run", "--master", "local", "--state-dir", tmp_path, *SMALL, "--num-executors", "1")
    command = ["sh", "-c", f'exec "$@" {closed}', "sh", *OFFERWISE, *run, *flags, "true"]
    assert subprocess.run(command, timeout=120).returncode == 0
    assert api.attach(state_dir=tmp_path).wait(60).state == "finished"


def test_letters_that_the_locale_lacks_are_escaped():
    words = ("--master", "local", "--name", "作业", *SMALL, "--num-executors", 1, "true")
    done = offerwise("run", *words, env={"PYTHONIOENCODING": "latin-1"})
    assert (done.returncode, done.stderr) == (0, "")
    assert r"\u4f5c\u4e1a has finished" in done.stdout


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs /dev/full")
def test_output_to_a_full_disk_is_one_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*OFFERWISE, "status"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"Error: Cannot write: No space left on device.\n")


@pytest.mark.slow
def test_an_agents_address_is_bad_input(mesos):
    mesos.start(agents=1)
    agent = f"127.0.0.1:{mesos.agents[0].port}"
    done = offerwise("run", "--master", agent, "--num-executors", 1, *SLEEP)
    assert done.returncode == 2
    assert f"{agent} is a Mesos agent, not a master" in done.stderr


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (
            ("--master", "local", "--executor-memory", "4096", "--num-executors", 1),
            "--executor-memory",
        ),
        (("--master", "local"), "--num-executors"),
        (("--num-executors", 1), "--master"),
        (("--master", "127.0.0.1:PORT", "--num-executors", 1), "Cannot reach --master"),
        (("--master", "127.0.0.1:PORT", "--hosts", "1x1c1g", "--num-executors", 1), "--hosts"),
    ],
)
def test_bad_input_gets_one_message(flags, named):
    done = offerwise(
        "run", *(str(flag).replace("PORT", str(free_port())) for flag in flags), *SLEEP
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert named in done.stderr
