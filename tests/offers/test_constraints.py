import pytest

from framework.config.constraints import parse_constraint
from framework.model.resources import Attribute
from framework.offers.placement import place
from tests.builders import job, offer

RACKS = {"a": "r1", "b": "r1", "c": "r2", "d": None}


@pytest.mark.parametrize(
    ("rule", "agents"),
    [
        ("hostname:UNIQUE", "abcd"),
        ("rack:UNIQUE", "ac"),
        ("rack:CLUSTER", "aabb"),
        ("rack:CLUSTER:r2", "cc"),
        ("rack:IS:r2", "cc"),
        ("rack:LIKE:r[2-9]", "cc"),
        ("rack:LIKE:r", ""),
        ("rack:UNLIKE:r1", "ccdd"),
        ("rack:MAX_PER:3", "aabcc"),
        ("rack:GROUP_BY:2", "aabcc"),
        ("rack:GROUP_BY:3", "ac"),
        ("rack:r2,r3", "cc"),
        ("rack:", "aabbcc"),
    ],
)
def test_an_operator_picks_its_hosts(rule, agents):
    offers = [offer(a, cpus=2, attributes=rack and {"rack": rack}) for a, rack in RACKS.items()]
    launches = place(job(cores=1, constraints=(parse_constraint(rule),)), offers).launches
    assert "".join(sorted(launch.offer.agent_id for launch in launches)) == agents


def test_our_policies_match_a_range_which_spark_never_did():
    host = offer(attributes=[Attribute("slots", "[1-9]", "ranges")])
    assert place(job(constraints=(parse_constraint("slots:5"),)), [host]).launches
