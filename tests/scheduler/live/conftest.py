import httpx
import pytest

from framework import api
from tests.running import Running
from tests.supervisor.conftest import web  # noqa: F401


class Place:
    """Where a job runs: real Mesos, or `--master local`."""

    def __init__(self, folder, mesos):
        self.folder, self.mesos = folder, mesos

    def flags(self, hosts=1, cpus=8, mem=8192, **agent_flags):
        if not self.mesos:
            return "--master", "local", "--hosts", f"{hosts}x{cpus}c{mem}m"
        if not self.mesos.masters:
            agent = {"resources": f"cpus:{cpus};mem:{mem}", **agent_flags}
            self.mesos.start().add_agents(*[agent] * hosts)
        return "--master", self.mesos.address

    def run(self, *arguments, name="job", env=None, **cluster):
        return Job(self.folder / name, *self.flags(**cluster), *arguments, env=env)

    def read(self, executor_id, name):
        """The text of a file in an executor's sandbox, if it is there."""
        root = self.mesos.folder if self.mesos else self.folder
        found = [*root.glob(f"**/executors/{executor_id}/runs/latest/{name}")]
        return found[0].read_text() if found else ""


class Job(Running):
    @property
    def handle(self):
        return api.attach(state_dir=self.state_dir)

    def used_cpus(self):
        """By the master's own account."""
        url = f"http://{self.status().master.removeprefix('http://')}/slaves"
        agents = httpx.get(url, trust_env=False).json()["slaves"]
        return round(sum(agent["used_resources"].get("cpus", 0) for agent in agents), 3)

    def until_uses(self, cpus):
        self.until(lambda: self.used_cpus() == cpus, f"{cpus} cpus in use")


@pytest.fixture(params=["local", pytest.param("real", marks=pytest.mark.real_mesos)])
def place(request, tmp_path):
    with_mesos = request.param == "real"
    return Place(tmp_path, request.getfixturevalue("mesos") if with_mesos else None)


@pytest.fixture
def real(tmp_path, mesos):
    return Place(tmp_path, mesos)
