"""Custom executors, as pausing relies on them."""

import base64
import sys
from pathlib import Path

import pytest

from tests.real_mesos.plain_framework import amount, scalars
from tests.support import wait_for

ECHO = {
    "executor_id": {"value": "echo"},
    "command": {
        "value": f"exec '{sys.executable}' -IS echo_executor.py",
        "uris": [{"value": str(Path(__file__).with_name("echo_executor.py"))}],
    },
    "resources": scalars({}, cpus=0.1, mem=500),
}


def launch(framework, executor=ECHO):
    return framework.launch(None, executor=executor, cpus=1, mem=0)


def start(master):
    """A framework, its running task, and the ids that name the executor."""
    framework = master.framework(capabilities=["PARTITION_AWARE"])
    task = launch(framework)
    status = framework.wait_for_state(task)
    return framework, task, {"agent_id": status["agent_id"], "executor_id": ECHO["executor_id"]}


def pause(framework, task):
    framework.kill(task)
    framework.wait_for_state(task, "TASK_KILLED")


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def test_an_executor_keeps_its_own_resources_between_tasks(master):
    framework, task, ids = start(master)
    (status,) = framework.statuses(task)
    assert (status["data"], "executor_id" in status) == (encoded("hi"), False)
    assert master.used() == (1.1, 500)
    assert framework.offer()["executor_ids"] == [ids["executor_id"]]

    framework.decline(framework.offer(), refuse_seconds=600)
    pause(framework, task)
    assert master.used() == (0.1, 500)
    assert amount(framework.offer(), "cpus") == 3.9
    (listed,) = master.call("GET_EXECUTORS")["executors"]
    assert listed["executor_info"]["executor_id"] == ids["executor_id"]

    framework.wait_for_state(launch(framework))
    assert master.used() == (1.1, 500)
    heard = master.read(framework, "echo").split()
    assert [heard.count(kind) for kind in ("SUBSCRIBED", "LAUNCH", "KILL")] == [1, 2, 1]
    assert "ACKNOWLEDGED" in heard


def test_messages_go_both_ways(master):
    framework, _, ids = start(master)
    framework.call("MESSAGE", data=encoded("ping"), **ids)
    assert wait_for(lambda: framework.received("MESSAGE")) == [{**ids, "data": encoded("ping")}]


def test_a_changed_executor_is_an_error(master):
    framework, _, _ = start(master)
    task = launch(framework, {**ECHO, "resources": scalars({}, cpus=0.2, mem=500)})
    assert "is not compatible" in framework.wait_for_state(task, "TASK_ERROR")["message"]


def test_the_executor_counts_against_the_offer(master):
    framework = master.framework()
    task = framework.launch(None, executor=ECHO, cpus=4)
    assert "more than available" in framework.wait_for_state(task, "TASK_ERROR")["message"]


def test_an_executors_death_fails_its_tasks(master):
    framework, task, ids = start(master)
    framework.call("MESSAGE", data=encoded("exit"), **ids)
    status = framework.wait_for_state(task, "TASK_FAILED")
    assert (status["source"], status["reason"]) == ("SOURCE_AGENT", "REASON_EXECUTOR_TERMINATED")
    assert wait_for(lambda: framework.received("FAILURE")) == [{**ids, "status": 3 << 8}]
    wait_for(lambda: master.used() == (0, 0))


@pytest.mark.parametrize("idle", [True, False])
def test_shutdown_ends_an_executor_and_its_id_then_starts_another(master, idle):
    framework, task, ids = start(master)
    if idle:
        pause(framework, task)
    framework.call("SHUTDOWN", **ids)
    assert wait_for(lambda: framework.received("FAILURE")) == [{**ids, "status": 0}]
    framework.wait_for_state(task, "TASK_KILLED" if idle else "TASK_FAILED")
    assert master.call("GET_EXECUTORS")["executors"] == []
    wait_for(lambda: framework.id not in str(master.ask_agent("/state").json()["frameworks"]))
    framework.wait_for_state(launch(framework))


def test_a_task_that_its_executor_never_got_is_killed_by_the_agent(master):
    framework = master.framework()
    deaf = {
        **ECHO,
        "command": {"value": "echo up; sleep 600"},
        "shutdown_grace_period": {"nanoseconds": 0},
    }
    task = launch(framework, deaf)
    wait_for(lambda: framework.id in master.ask_agent("/state").text)
    framework.kill(task)
    status = framework.wait_for_state(task, "TASK_KILLED")
    assert status["reason"] == "REASON_TASK_KILLED_DURING_LAUNCH"


def test_teardown_shuts_an_idle_executor_down(master):
    framework, task, _ = start(master)
    pause(framework, task)
    stdout = Path(master.sandbox(framework, "echo"), "stdout")
    framework.teardown()
    wait_for(lambda: "SHUTDOWN" in stdout.read_text())
    assert master.used() == (0, 0)
