import json

from framework.mesos.offer_event import offers_in
from framework.mesos.resources import read_offer


def test_a_real_offer_reads_the_same_from_its_json_as_from_its_dict(mesos):
    mesos.start().add_agent("cpus:1.5;cpus(etl):2;mem:512", attributes="rack:r1;level:3")
    machine = {"hostname": "node1", "ip": "127.0.0.1"}
    window = {"machine_ids": [machine], "unavailability": {"start": {"nanoseconds": 10**18}}}
    mesos.call("UPDATE_MAINTENANCE_SCHEDULE", schedule={"windows": [window]})
    message = mesos.framework(roles=["etl"]).offer()

    (offer,) = offers_in(json.dumps({"type": "OFFERS", "offers": {"offers": [message]}}))
    assert offer == read_offer(message)
    assert (offer.maintenance.start, offer.address) == (10**9, mesos.agents[0].address)
    assert (len(offer.attributes), {each.role for each in offer.resources}) == (2, {"*", "etl"})


def test_other_events_are_left_to_pymesos():
    assert offers_in('{"type": "HEARTBEAT"}') is None
    assert offers_in('{"type": "OFFERS", "offers": {}}') == []
