import pytest

from framework.local import Host, LocalCluster
from tests.real_mesos.cluster import MesosCluster
from tests.support import wait_for


@pytest.fixture
def fake():
    """The fake master, whose tasks have no processes."""
    with LocalCluster([Host(4, 4096)] * 2, run_commands=False, resend_seconds=0.5) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def _module_mesos(tmp_path_factory):
    with MesosCluster(tmp_path_factory.mktemp("mesos")) as cluster:
        yield cluster.start(agents=2)


@pytest.fixture
def steady_mesos(_module_mesos):
    """Real Mesos for a test that harms no master or agent. Such a test is marked `real_mesos`."""
    yield _module_mesos
    for framework in _module_mesos.state()["frameworks"]:
        _module_mesos.call("TEARDOWN", framework_id={"value": framework["id"]})
    wait_for(lambda: not _module_mesos.kill_tasks(), "the tasks to end")
