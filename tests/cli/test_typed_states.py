"""States and offers with only the fields that a person would bother to type."""

import json

import pytest

from tests.diagnosis.scenes import answer
from tests.mesos.canned import scalar, slave, v1_offer

FRAMEWORK = {"id": "f", "name": "etl"}
V1_AGENT = {
    "agent_info": {"id": {"value": "a1"}, "hostname": "node1"},
    "total_resources": [scalar("cpus", 4), scalar("mem", 4096)],
}


@pytest.fixture
def causes(tmp_path):
    def ask(source, content, *arguments):
        (tmp_path / "typed.json").write_text(json.dumps(content))
        found = answer("why", source, tmp_path / "typed.json", "--executor-cores", 2, *arguments)
        return [cause["code"] for cause in found["causes"]]

    return ask


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"reserved_resources": {"ads": {"cpus": 3}}}, "reserved"),
        ({"deactivated": True}, "agent_inactive"),
        ({"drain_info": {"state": "DRAINED"}}, "agent_inactive"),
    ],
)
def test_one_field_is_enough_to_withhold_an_agent(causes, fields, code):
    assert causes("--state", {"slaves": [slave(**fields)]}) == [code]


def test_a_disconnected_framework_is_inactive(causes):
    state = {"slaves": [slave()], "frameworks": [{**FRAMEWORK, "connected": False}]}
    assert causes("--state", state, "--framework", "etl") == ["framework_inactive"]


def test_a_framework_is_not_taken_for_inactive_where_nothing_says_so(causes):
    listed = {"frameworks": [{"framework_info": {**FRAMEWORK, "id": {"value": "f"}}}]}
    state = {"get_state": {"get_agents": {"agents": [V1_AGENT]}, "get_frameworks": listed}}
    assert causes("--state", state, "--framework", "etl") == []


def test_room_split_over_offers_that_spark_never_merges_is_fragmentation(causes):
    offers = [
        v1_offer(1, resources=[scalar("cpus", 4), scalar("mem", 100)]),
        v1_offer(2, resources=[scalar("cpus", 1), scalar("mem", 4000)]),
    ]
    assert causes("--offers", offers, "--policy", "spark-3.5") == ["fragmentation"]
    assert causes("--offers", offers) == []
