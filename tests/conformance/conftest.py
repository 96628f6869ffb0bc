import httpx
import pytest

from framework.local import Host, LocalCluster
from tests.real_mesos.cluster import MesosCluster
from tests.real_mesos.plain_framework import PlainFramework
from tests.support import wait_for

# node1 has 4 cpus, and 2 more for the role `etl`. node2 has a GPU, which hides it from most.
HOSTS = [
    Host(
        cpus=4,
        mem=4096,
        disk=1000,
        ports=[(31000, 31009)],
        attributes={"rack": "r1", "level": 3},
        reserved={"etl": {"cpus": 2}},
    ),
    Host(cpus=2, mem=1024, disk=1000, gpus=1, ports=[(31010, 31019)]),
]
AGENTS = [
    {
        "resources": "cpus:4;mem:4096;disk:1000;ports:[31000-31009];cpus(etl):2",
        "attributes": "rack:r1;level:3",
    },
    {"resources": "cpus:2;mem:1024;disk:1000;gpus:1;ports:[31010-31019]"},
]
REAL = pytest.param("real", marks=pytest.mark.real_mesos)


class Subject:
    """A master, seen only through HTTP."""

    def __init__(self, address, http):
        self.address, self.http, self.frameworks = address, http, []

    def framework(self, name="plain", **options):
        self.frameworks.append(PlainFramework(self.address, name, **options))
        return self.frameworks[-1].subscribe()

    def post(self, path, **request):
        return self.http.post(f"http://{self.address}{path}", **request)

    def get(self, path):
        return self.http.get(f"http://{self.address}{path}").raise_for_status().json()

    def call(self, kind, **body):
        message = {"type": kind, kind.lower(): body} if body else {"type": kind}
        reply = self.post("/api/v1", json=message).raise_for_status()
        return reply.json()[kind.lower()] if reply.content else None

    def agent(self, hostname="node1"):
        return next(a for a in self.get("/slaves")["slaves"] if a["hostname"] == hostname)

    def used(self):
        used = self.agent()["used_resources"]
        return used["cpus"], used["mem"]

    def ask_agent(self, path, /, **query):
        address = self.agent()["pid"].partition("@")[2]
        return self.http.get(f"http://{address}{path}", params=query)

    def sandbox(self, framework, executor_id):
        state = self.ask_agent("/state").json()
        return next(
            executor["directory"]
            for listed in state["frameworks"] + state["completed_frameworks"]
            for executor in listed["executors"] + listed["completed_executors"]
            if (listed["id"], executor["id"]) == (framework.id, executor_id)
        )

    def read(self, framework, executor_id, name="stdout"):
        path = f"{self.sandbox(framework, executor_id)}/{name}"
        return self.ask_agent("/files/read", path=path, offset=0).json()["data"]

    def listed(self, framework):
        """Its entry among the live frameworks of /state."""
        return next((f for f in self.get("/state")["frameworks"] if f["id"] == framework.id), None)

    def limit(self, role, **limits):
        config = {"role": role, "limits": {name: {"value": v} for name, v in limits.items()}}
        self.call("UPDATE_QUOTA", force=True, quota_configs=[config])

    def reset(self):
        for framework in self.frameworks:
            framework.disconnect()
        for framework in self.get("/frameworks")["frameworks"]:
            self.post("/teardown", data={"frameworkId": framework["id"]})
        for config in self.get("/quota").get("configs", []):
            self.limit(config["role"])
        wait_for(lambda: not self.get("/frameworks")["frameworks"])


@pytest.fixture(scope="session")
def http():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def fake_address():
    with LocalCluster(HOSTS) as cluster:
        yield cluster.address


@pytest.fixture(scope="module")
def real_address(tmp_path_factory):
    with MesosCluster(tmp_path_factory.mktemp("mesos")) as mesos:
        mesos.start(max_agent_ping_timeouts=60).add_agents(*AGENTS)
        yield mesos.address


@pytest.fixture(params=["fake", REAL])
def master(request, http):
    """It lasts for a module, and is emptied after each test."""
    subject = Subject(request.getfixturevalue(f"{request.param}_address"), http)
    yield subject
    subject.reset()


@pytest.fixture
def new_fake(http):
    with LocalCluster(HOSTS[:1]) as cluster:
        yield Subject(cluster.address, http)


@pytest.fixture
def new_real(mesos, http):
    mesos.start().add_agents(AGENTS[0])
    return Subject(mesos.address, http)


@pytest.fixture(params=["fake", REAL])
def disposable_master(request):
    """For a test that does lasting harm. It has node1 alone."""
    return request.getfixturevalue(f"new_{request.param}")
