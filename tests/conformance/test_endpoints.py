"""What tools read from the master and the agents."""

import re

from tests.conformance.test_executors import launch
from tests.support import wait_for

PAGES = ["/state", "/slaves", "/roles", "/quota", "/version", "/metrics/snapshot"]
PAGES += ["/maintenance/status", "/maintenance/schedule"]
CALLS = ["GET_STATE", "GET_VERSION", "GET_MAINTENANCE_STATUS", "GET_MAINTENANCE_SCHEDULE"]
# What only real Mesos has to say.
LEFT_OUT = re.compile(
    r"/flags/|^/metrics/|build_|git_|executor_pid|/command/|_allocated|resource_providers"
)


def fields(value, path):
    """The path and JSON type of every leaf."""
    if isinstance(value, dict):
        return {field for name, item in value.items() for field in fields(item, f"{path}/{name}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, path)}
    return {f"{path}:{type(value).__name__}"}


def everything_served(master):
    master.limit("etl", cpus=6)
    labels = {"labels": [{"key": "team", "value": "data"}]}
    framework = master.framework("a b", roles=["etl"], labels=labels)
    framework.wait_for_state(framework.launch(labels=labels))
    framework.wait_for_state(launch(framework))
    framework.wait_for_state(framework.launch("exit 1"), "TASK_FAILED")
    framework.offer()
    wait_for(lambda: master.listed(framework)["completed_tasks"])
    wait_for(lambda: master.ask_agent("/state").json()["frameworks"][0]["completed_executors"])
    served = {page: master.get(page) for page in PAGES}
    served |= {kind: master.call(kind) for kind in CALLS}
    served |= {"agent": master.ask_agent("/state").json(), "offer": framework.offers()}
    found = (field for name, value in served.items() for field in fields(value, name))
    return {field.replace(framework.id, "ID") for field in found}


def test_the_fake_invents_no_field_and_leaves_out_only_those_listed(new_fake, new_real):
    fake, real = everything_served(new_fake), everything_served(new_real)
    assert sorted(fake - real) == []
    assert sorted(field for field in real - fake if not LEFT_OUT.search(field)) == []


def test_an_agents_accounts_add_up(master):
    framework = master.framework()
    framework.wait_for_state(framework.launch(cpus=1.5, mem=96))
    framework.offer()
    agent = master.agent()
    parts = ("resources", "unreserved_resources", "used_resources", "offered_resources")
    assert [(agent[part]["cpus"], agent[part]["mem"]) for part in parts] == [
        (6, 4096),
        (4, 4096),
        (1.5, 96),
        (2.5, 4000),
    ]
    assert agent["reserved_resources"]["etl"]["cpus"] == 2
    assert agent["attributes"] == {"rack": "r1", "level": 3}


def test_metrics_follow_each_framework(master):
    framework = master.framework("a/b c", roles=["web"])
    framework.decline(framework.offer(), refuse_seconds=600)
    framework.suppress()
    prefix = f"master/frameworks/a%2Fb%20c/{framework.id}"
    wait_for(lambda: master.get("/metrics/snapshot")[f"{prefix}/roles/web/suppressed"])
    metrics = master.get("/metrics/snapshot")
    names = ("subscribed", "offers/sent", "offers/declined", "calls/suppress", "calls/revive")
    assert [metrics[f"{prefix}/{name}"] for name in names] == [1, 1, 1, 1, 0]
    assert metrics["allocator/mesos/offer_filters/roles/web/active"] == 1


def test_an_invalid_task_shows_only_in_the_metrics(master):
    name = "master/task_error/source_master/reason_task_invalid"
    before = master.get("/metrics/snapshot").get(name, 0)
    framework = master.framework()
    framework.wait_for_state(framework.launch(cpus=99), "TASK_ERROR")
    assert master.get("/metrics/snapshot")[name] == before + 1
    assert master.listed(framework)["completed_tasks"] == []


def test_the_master_redirects_to_itself(master):
    reply = master.http.get(f"http://{master.address}/master/redirect")
    assert (reply.status_code, reply.headers["Location"]) == (307, f"//{master.address}")


def test_a_sandboxs_files_are_read_in_pieces_and_no_others(master, tmp_path):
    (tmp_path / "private").write_text("not for you")
    framework = master.framework()
    task = framework.launch("printf 0123456789 > digits; exec sleep 600")
    framework.wait_for_state(task)
    path = f"{master.sandbox(framework, task)}/digits"

    def read(path, **query):
        reply = master.ask_agent("/files/read", path=path, **query)
        return reply.json() if reply.is_success else reply.status_code

    wait_for(lambda: read(path, offset=-1) == {"data": "", "offset": 10})
    assert read(path, offset=3, length=4) == {"data": "3456", "offset": 3}
    assert read(path, offset=99) == {"data": "", "offset": 99}
    latest = f"/frameworks/{framework.id}/executors/{task}/runs/latest/digits"
    assert read(latest, offset=8) == {"data": "89", "offset": 8}
    assert read(path, offset="x") == 400
    assert read(f"{path}.absent", offset=0) == 404
    assert read(str(tmp_path / "private"), offset=0) == 404
