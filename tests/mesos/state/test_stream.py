import json

import pytest

from framework.mesos.state.saved import read_state_file
from framework.model.errors import BadInput
from framework.model.resources import Amounts
from tests.mesos.canned import scalar


def agent(name, used=0):
    return {
        "agent_info": {"id": {"value": name}, "hostname": name},
        "total_resources": [scalar("cpus", 8)],
        "allocated_resources": [scalar("cpus", used)],
    }


def task(name, framework, cpus):
    ids = {"task_id": name, "framework_id": framework, "agent_id": "a1"}
    fields = {"state": "TASK_RUNNING", "resources": [scalar("cpus", cpus)]}
    return {key: {"value": value} for key, value in ids.items()} | fields


def framework(name):
    return {"framework_info": {"id": {"value": name}, "name": f"{name}ü"}, "active": True}


def event(kind, **body):
    return {"type": kind.upper(), kind: body}


STATE = {
    "get_agents": {"agents": [agent("a1", used=3), agent("a2")]},
    "get_frameworks": {"frameworks": [framework("f"), framework("g")]},
    "get_tasks": {"tasks": [task("t1", "f", 1), task("t2", "g", 2)]},
}
FAILURE = {"task_id": {"value": "t1"}, "state": "TASK_FAILED", "message": "exit 7"}
EVENTS = [
    event("subscribed", get_state=STATE),
    {"type": "HEARTBEAT"},
    event("task_added", task=task("t3", "f", 4)),
    event("task_updated", framework_id={"value": "f"}, state="TASK_FAILED", status=FAILURE),
    event("framework_removed", **framework("g")),
    event("framework_added", framework=framework("h")),
    event("agent_removed", agent_id={"value": "a2"}),
    event("agent_added", agent=agent("a3")),
]
RECORDS = [json.dumps(each, ensure_ascii=False).encode() for each in EVENTS]
RECORD_IO = b"".join(b"%d\n%s" % (len(record), record) for record in RECORDS)


@pytest.mark.parametrize(
    "content",
    [
        RECORD_IO,
        RECORD_IO.replace(b"\n", b"\r\n"),
        b"\n".join(RECORDS),
        "\n".join(json.dumps(each, indent=2) for each in EVENTS).encode(),
    ],
    ids=["RecordIO", "RecordIO with CRLF", "lines", "pretty"],
)
def test_later_events_are_applied_to_the_first_state(tmp_path, content):
    (tmp_path / "events").write_bytes(content)
    cluster = read_state_file(tmp_path / "events")

    assert {each.id: Amounts.of(each.used).cpus for each in cluster.agents} == {"a1": 4, "a3": 0}
    assert {f.id: f.completed for f in cluster.frameworks} == {"f": False, "h": False, "g": True}
    assert [task.id for task in cluster.framework("f").tasks] == ["t3"]
    assert [task.message for task in cluster.framework("f").past_tasks] == ["exit 7"]


@pytest.mark.parametrize(
    ("content", "source"),
    [
        (EVENTS[0], "v1_state"),
        (event("get_state", **STATE), "v1_state"),
        (STATE, "v1_state"),
        (event("get_agents", **STATE["get_agents"]), "v1_agents"),
    ],
)
def test_one_response_of_the_operator_api_is_read(tmp_path, content, source):
    (tmp_path / "state").write_text(json.dumps(content))
    cluster = read_state_file(tmp_path / "state")
    assert (cluster.source, [Amounts.of(a.used).cpus for a in cluster.agents]) == (source, [3, 0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [(RECORD_IO[:-5], "is cut off"), (b'20\n{"type":"HEARTBEAT"}', "first is no SUBSCRIBED event")],
    ids=["end", "start"],
)
def test_a_stream_that_lacks_its_start_or_end_is_refused(tmp_path, content, cause):
    (tmp_path / "events").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        read_state_file(tmp_path / "events")


def test_a_task_shows_a_reservation_that_was_made_after_the_stream_began(tmp_path):
    reserved = task("t3", "f", 0) | {"resources": [scalar("cpus", 4, role="db", reservation={})]}
    events = [EVENTS[0], event("task_added", task=reserved)]
    (tmp_path / "events").write_text("\n".join(map(json.dumps, events)))
    total = read_state_file(tmp_path / "events").agents[0].total
    assert {resource.role: resource.amount for resource in total} == {"*": 4, "db": 4}
