import os

import pytest
from hypothesis import settings

from tests.real_mesos.cluster import MesosCluster

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path_factory):
    """Keeps the developer's jobs and Spark settings out of every test."""
    for name in list(os.environ):
        if name.startswith(("SPARK_", "OFFERWISE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def mesos(tmp_path_factory):
    """A real Mesos cluster, not yet started. See tests/real_mesos/README.md."""
    with MesosCluster(tmp_path_factory.mktemp("mesos")) as cluster:
        yield cluster


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "mesos" in item.fixturenames:
            item.add_marker(pytest.mark.real_mesos)
