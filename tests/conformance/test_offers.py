from tests.real_mesos.plain_framework import amount
from tests.support import wait_for


def resource(offer, name, **fields):
    return [r for r in offer["resources"] if r["name"] == name and fields.items() <= r.items()]


def passed_over(master, framework):
    """Whether node1 goes round a newcomer several times while this framework hears nothing."""
    before = len(framework.offers())
    witness = master.framework("witness", refuse_seconds=0)
    wait_for(lambda: len(witness.offers()) >= 3 or len(framework.offers()) > before)
    witness.teardown()
    return len(framework.offers()) == before


def test_an_offer_holds_all_that_is_unreserved(master):
    offer = master.framework().offer()
    assert "allocation_info" not in offer
    plain = {"role": "*"}
    ports = {"range": [{"begin": 31000, "end": 31009}]}
    assert sorted(offer["resources"], key=lambda r: r["name"]) == [
        {"name": "cpus", "type": "SCALAR", "scalar": {"value": 4}, **plain},
        {"name": "disk", "type": "SCALAR", "scalar": {"value": 1000}, **plain},
        {"name": "mem", "type": "SCALAR", "scalar": {"value": 4096}, **plain},
        {"name": "ports", "type": "RANGES", "ranges": ports, **plain},
    ]
    assert offer["attributes"] == [
        {"name": "rack", "type": "TEXT", "text": {"value": "r1"}},
        {"name": "level", "type": "SCALAR", "scalar": {"value": 3}},
    ]


def test_a_role_and_its_children_are_offered_its_reservation(master):
    offer = master.framework(roles=["etl/nightly"]).offer()
    assert offer["allocation_info"] == {"role": "etl/nightly"}
    assert all(item["allocation_info"] == offer["allocation_info"] for item in offer["resources"])
    assert amount(offer, "cpus") == 6
    (reserved,) = resource(offer, "cpus", role="etl")
    assert (reserved["scalar"]["value"], "reservations" in reserved) == (2, False)


def test_a_framework_that_knows_refinement_gets_reservations_as_a_list(master):
    offer = master.framework(roles=["etl"], capabilities=["RESERVATION_REFINEMENT"]).offer()
    assert resource(offer, "cpus", reservations=[{"type": "STATIC", "role": "etl"}])
    assert not any("role" in item for item in offer["resources"])


def test_an_agent_with_a_gpu_goes_only_to_frameworks_that_can_use_one(master):
    plain = master.framework()
    plain.offer()
    assert amount(master.framework(capabilities=["GPU_RESOURCES"]).offer("node2"), "gpus") == 1
    assert [offer["hostname"] for offer in plain.offers()] == ["node1"]


def test_a_held_offer_goes_to_nobody_else_until_it_is_declined(master):
    hoarder = master.framework()
    offer = hoarder.offer()
    victim = master.framework(capabilities=["GPU_RESOURCES"])
    victim.offer("node2")
    assert len(victim.offers()) == 1
    hoarder.decline(offer, refuse_seconds=600)
    assert amount(victim.offer("node1"), "cpus") == 4


def test_a_filter_holds_until_revive(master):
    framework = master.framework()
    framework.decline(framework.offer(), refuse_seconds=600)
    assert passed_over(master, framework)
    framework.revive()
    assert amount(framework.offer(), "cpus") == 4


def test_a_filter_expires(master):
    framework = master.framework()
    first = framework.offer()
    framework.decline(first, refuse_seconds=0.2)
    assert framework.offer()["id"] != first["id"]


def test_a_filter_covers_less_than_was_refused_but_not_more(master):
    framework = master.framework()
    task = framework.launch(refuse_seconds=600)
    framework.wait_for_state(task)
    other = master.framework()
    other.wait_for_state(other.launch(cpus=0.5, refuse_seconds=600))
    assert passed_over(master, framework)
    other.teardown()
    framework.kill(task)
    assert amount(framework.offer(), "cpus") == 4


def test_a_suppressed_framework_gets_nothing_until_it_revives(master):
    framework = master.framework()
    framework.offer()
    framework.suppress()
    assert passed_over(master, framework)
    framework.revive()
    assert framework.offer()


def test_one_role_can_be_suppressed_from_the_start(master):
    framework = master.framework(roles=["a", "b"], subscription={"suppressed_roles": ["a"]})
    for _ in range(3):
        framework.decline(framework.offer())
    assert {offer["allocation_info"]["role"] for offer in framework.offers()} == {"b"}


def test_leaving_a_role_rescinds_its_offers(master):
    framework = master.framework(roles=["a"])
    offer = framework.offer()
    reply = framework.call("UPDATE_FRAMEWORK", framework_info={**framework.info, "roles": ["b"]})
    assert reply.status == 200
    assert wait_for(lambda: framework.received("RESCIND")) == [{"offer_id": offer["id"]}]
    assert framework.offer()["allocation_info"] == {"role": "b"}


def test_the_framework_with_the_smaller_share_goes_first(master):
    rich = master.framework()
    rich.wait_for_state(rich.launch(cpus=2))
    offer = rich.offer()
    poor = master.framework(capabilities=["GPU_RESOURCES"])
    poor.decline(poor.offer("node2"), refuse_seconds=600)
    rich.decline(offer)
    assert amount(poor.offer("node1"), "cpus") == 2


def test_a_quota_limit_trims_offers_and_counts_reservations(master):
    master.limit("etl", cpus=3, mem=1000)
    offer = master.framework(roles=["etl"]).offer()
    assert (amount(offer, "cpus"), amount(offer, "mem"), amount(offer, "disk")) == (3, 1000, 1000)
    (role,) = (role for role in master.get("/roles")["roles"] if role["name"] == "etl")
    assert role["quota"]["limit"] == {"cpus": 3, "mem": 1000}
    assert role["quota"]["consumed"] == {"cpus": 2}
    assert role["offered"] == {"cpus": 3, "mem": 1000, "disk": 1000, "ports": 10}


def test_an_agent_that_goes_takes_its_offers_and_tasks_along(disposable_master):
    framework = disposable_master.framework(capabilities=["PARTITION_AWARE"])
    task = framework.launch()
    framework.wait_for_state(task)
    offer = framework.offer()
    disposable_master.call("MARK_AGENT_GONE", agent_id=offer["agent_id"])
    gone = framework.wait_for_state(task, "TASK_GONE_BY_OPERATOR")
    assert (gone["reason"], "uuid" in gone) == ("REASON_AGENT_REMOVED_BY_OPERATOR", False)
    assert wait_for(lambda: framework.received("RESCIND")) == [{"offer_id": offer["id"]}]
    assert wait_for(lambda: framework.received("FAILURE")) == [{"agent_id": offer["agent_id"]}]
