"""What the master takes from an offer, and what it turns down."""

import pytest

from tests.real_mesos.plain_framework import amount, scalars, task_info


def scalar(name, value, **fields):
    return {"name": name, "type": "SCALAR", "scalar": {"value": value}, **fields}


def ports(first, last):
    return {"name": "ports", "type": "RANGES", "ranges": {"range": [{"begin": first, "end": last}]}}


def with_variable(**variable):
    return {"command": {"value": "true", "environment": {"variables": [{"name": "A", **variable}]}}}


EXECUTOR = {"executor_id": {"value": "e"}, "command": {"value": "true"}}
NAMED_CONTAINER = {"image": "x", "parameters": [{"key": "name", "value": "x"}]}
TOO_MUCH = "is more than available"
INVALID = {
    "too many cpus": ({"resources": [scalar("cpus", 4.001)]}, TOO_MUCH),
    "a reservation dropped": ({"resources": [scalar("cpus", 6)]}, TOO_MUCH),
    "another's reservation": ({"resources": [scalar("cpus", 1, role="web")]}, TOO_MUCH),
    "another allocation": (
        {"resources": [scalar("cpus", 1, allocation_info={"role": "web"})]},
        TOO_MUCH,
    ),
    "a port not offered": ({"resources": [ports(31009, 31010)]}, TOO_MUCH),
    "a revocable cpu": ({"resources": [scalar("cpus", 1, revocable={})]}, TOO_MUCH),
    "no resources": ({"resources": []}, "Task uses no resources"),
    "less than nothing": ({"resources": [scalar("cpus", -1)]}, "Invalid scalar resource"),
    "half a gpu": ({"resources": [scalar("gpus", 0.5)]}, "must be an unsigned integer"),
    "another agent": ({"agent_id": {"value": "other"}}, "Task uses invalid agent other"),
    "a slash in the id": ({"task_id": {"value": "../x"}}, "contains invalid characters"),
    "no command": ({"command": None}, "at least one (but not both)"),
    "a command and an executor": ({"executor": EXECUTOR}, "at least one (but not both)"),
    "a variable with no value": (with_variable(), "must have a value set"),
    "a secret with no secret": (with_variable(type="SECRET"), "must have a secret set"),
    "docker with no image": ({"container": {"type": "DOCKER"}}, "'docker' is not set"),
    "a named container": (
        {"container": {"type": "DOCKER", "docker": NAMED_CONTAINER}},
        "must not be 'name'",
    ),
    "negative grace": (
        {"kill_policy": {"grace_period": {"nanoseconds": -1}}},
        "must be non-negative",
    ),
}


@pytest.mark.parametrize(("fields", "words"), INVALID.values(), ids=INVALID)
def test_an_invalid_task_is_an_error_and_takes_nothing(master, fields, words):
    framework = master.framework(roles=["etl"])
    offer = framework.offer()
    task = task_info(offer) | fields
    assert framework.accept([offer], task).status == 202
    status = framework.wait_for_state(task["task_id"]["value"], "TASK_ERROR")
    assert (status["source"], status["reason"]) == ("SOURCE_MASTER", "REASON_TASK_INVALID")
    assert words in status["message"]
    assert "uuid" not in status
    assert amount(framework.offer(), "cpus") == 6


def test_tasks_share_an_offer_until_it_runs_out(master):
    framework = master.framework()
    offer = framework.offer()
    framework.accept([offer], *(task_info(offer, cpus=1.333, task_id=n) for n in "abcd"))
    framework.wait_for_state("c")
    framework.wait_for_state("d", "TASK_ERROR")
    assert master.used() == (3.999, 96)
    assert amount(framework.offer(), "cpus") == 0.001


def test_a_launch_takes_reserved_cpus_and_single_ports(master):
    framework = master.framework(roles=["etl"])
    framework.launch(resources=[scalar("cpus", 2, role="etl"), ports(31003, 31003)])
    rest = {(r["name"], r["role"]): r for r in framework.offer()["resources"]}
    assert ("cpus", "etl") not in rest
    assert rest["ports", "*"]["ranges"]["range"] == [
        {"begin": 31000, "end": 31002},
        {"begin": 31004, "end": 31009},
    ]
    assert master.agent()["offered_resources"]["ports"] == "[31000-31002, 31004-31009]"


def test_a_live_tasks_id_cannot_be_used_again(master):
    framework = master.framework()
    framework.wait_for_state(framework.launch(task_id="twin"))
    framework.launch(task_id="twin")
    assert "duplicate ID" in framework.wait_for_state("twin", "TASK_ERROR")["message"]


def test_two_offers_of_one_agent_can_be_merged(master):
    framework = master.framework()
    short = framework.launch(cpus=3)
    framework.wait_for_state(short)
    first = framework.offer()
    del framework.held[first["id"]["value"]]
    framework.kill(short)
    second = framework.offer()
    task = task_info(first, resources=scalars(first, cpus=4, mem=4096), task_id="whole")
    framework.accept([first, second], task)
    framework.wait_for_state("whole")


def test_offers_of_two_agents_cannot(master):
    framework = master.framework(capabilities=["GPU_RESOURCES"])
    offers = [framework.offer("node1"), framework.offer("node2")]
    framework.accept(offers, task_info(offers[0], task_id="t"))
    assert "one single agent" in framework.wait_for_state("t", "TASK_LOST")["message"]
    assert framework.offer("node2")


@pytest.mark.parametrize(
    ("capabilities", "state"), [([], "TASK_LOST"), (["PARTITION_AWARE"], "TASK_DROPPED")]
)
def test_a_spent_offer_launches_nothing(master, capabilities, state):
    framework = master.framework(capabilities=capabilities)
    offer = framework.offer()
    framework.decline(offer)
    status = framework.wait_for_state(framework.launch(offer=offer), state)
    assert status["reason"] == "REASON_INVALID_OFFERS"
    assert "is no longer valid" in status["message"]
