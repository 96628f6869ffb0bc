import pytest
from msgspec.structs import replace

from framework.mesos.resources import read_offer, read_resource
from framework.model.resources import Attribute, Resource, Window
from tests.mesos.canned import scalar, v1_offer

LABELS = {"labels": [{"key": "k", "value": "v"}]}
STATIC, DYNAMIC = {"type": "STATIC", "role": "a"}, {"type": "DYNAMIC", "role": "a/b"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, {}),
        ({"role": "*", "reservations": []}, {}),
        ({"role": "a"}, {"role": "a"}),
        ({"reservations": [STATIC]}, {"role": "a"}),
        ({"role": "a", "reservation": {}}, {"role": "a", "dynamic": True}),
        (
            {"role": "a", "reservation": {"principal": "p", "labels": LABELS}},
            {"role": "a", "dynamic": True, "principal": "p", "labelled": True},
        ),
        ({"reservations": [STATIC, DYNAMIC]}, {"role": "a/b", "dynamic": True, "refined": True}),
        ({"disk": {"source": {"type": "MOUNT"}}}, {"indivisible": True}),
        ({"disk": {"persistence": {"id": "v"}}, "shared": {}}, {"volume": True, "shared": True}),
        ({"revocable": {}}, {"revocable": True}),
    ],
)
def test_every_format_of_reservation_is_read_and_the_message_is_kept(fields, expected):
    message = scalar("disk", 8.39999999999847, **fields)
    assert read_resource(message) == Resource("disk", 8.4, wire=message, **expected)


def test_an_offer_has_its_attributes_window_and_address():
    spans = {"range": [{"begin": 9, "end": 9}, {"begin": 1, "end": 5}]}
    message = v1_offer(
        resources=[{"name": "ports", "ranges": spans}],
        attributes=[
            {"name": "rack", "text": {"value": "r1"}},
            scalar("level", 30.0),
            {"name": "tags", "set": {"item": ["a", "b"]}},
            {"name": "slots", "ranges": spans},
        ],
        unavailability={"start": {"nanoseconds": 2e9}, "duration": {"nanoseconds": 3e9}},
        url={"address": {"hostname": "h", "ip": "::1", "port": 5051}},
    )
    offer = read_offer(message)

    assert offer.resources[0].ranges == ((1, 5), (9, 9))
    assert offer.attributes == (
        Attribute("rack", "r1"),
        Attribute("level", "30", "scalar"),
        Attribute("tags", "{a,b}", "set"),
        Attribute("slots", "[1-5,9-9]", "ranges"),
    )
    assert (offer.maintenance, offer.address) == (Window(2, 5), "[::1]:5051")
    message["slave_id"] = {"value": message.pop("agent_id")["value"] + "-old"}
    assert read_offer(message) == replace(offer, agent_id="a1-old")
