import asyncio
import importlib
import os
import signal
import subprocess
import sys

import pytest

from framework.api import BadInput, OfferwiseError, Unsatisfied
from tests.support import free_port, offerwise, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def dask():
    """Imported here, since `make test` collects this file without the extra."""
    return importlib.import_module("distributed")


def cluster_on(master, **options):
    from framework.engines.dask import MesosCluster

    return MesosCluster(master, **options)


@pytest.fixture
def master(mesos):
    mesos.start(agents=2, resources="cpus:4;mem:4096")
    return mesos.address


def workers(client):
    return client.scheduler_info(n_workers=-1)["workers"]


def test_a_computation_runs_in_sandboxes_on_workers_sized_by_their_offers(dask, mesos, master):
    with (
        cluster_on(master, n_workers=2, cores=2, memory="1g") as cluster,
        dask.Client(cluster) as client,
    ):
        client.wait_for_workers(2)
        squares = client.map(pow, range(100), [2] * 100)
        assert client.submit(sum, squares).result() == 328350
        assert offerwise("status", "--name", "dask").stdout.startswith(f"dask on {master}: running")
        assert set(client.run(os.getcwd).values()) == {
            str(box.resolve()) for box in mesos.sandboxes()
        }
        tasks = {task["id"]: task for task in mesos.tasks("TASK_RUNNING")}
        assert len({task["slave_id"] for task in tasks.values()}) == 2
        for address, worker in workers(client).items():
            assert (worker["nthreads"], worker["memory_limit"]) == (2, 2**30)
            assert tasks[worker["name"]]["resources"]["ports"].startswith(
                f"[{address.split(':')[-1]}-"
            )
    assert (mesos.state()["frameworks"], mesos.used("cpus")) == ([], 0)


def test_adapt_grows_from_zero_and_goes_back(dask, mesos, master):
    with cluster_on(master) as cluster, dask.Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=2, interval="200ms")
        assert mesos.tasks() == []
        assert client.gather(client.map(abs, range(-20, 0))) == list(range(20, 0, -1))
        wait_for(lambda: mesos.used("cpus") == 0, "the workers to go")
        ended = mesos.state()["frameworks"][0]["completed_tasks"]
        assert {task["state"] for task in ended} == {"TASK_KILLED"}


def test_scaling_down_keeps_the_data_and_a_killed_worker_is_replaced(dask, mesos, master):
    with cluster_on(master, n_workers=3) as cluster, dask.Client(cluster) as client:
        client.wait_for_workers(3)
        # Scattered data cannot be computed again, so it survives only by being handed on.
        data = [client.scatter(index, workers=[w]) for index, w in enumerate(workers(client), 1)]
        cluster.scale(1)
        wait_for(lambda: mesos.used("cpus") == 1, "two workers to go")
        assert client.gather(data) == [1, 2, 3]

        ((address, pid),) = client.run(os.getpid).items()
        first = workers(client)[address]["name"]
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: {each["name"] for each in workers(client).values()} - {first}, "another")
        assert client.submit(abs, -7).result() == 7


def test_waiting_for_workers_that_cannot_fit_raises_and_logs_the_cause(dask, master, caplog):
    with cluster_on(master, n_workers=1, memory="4g") as cluster, dask.Client(cluster) as client:
        with pytest.raises(Unsatisfied, match="4,505 MiB"):
            client.wait_for_workers(1)
        wait_for(lambda: "4,505 MiB" in caplog.text, "a warning")


def test_workers_that_only_fail_raise_the_last_error(dask):
    options = {"python": "/bin/false", "conf": {"offerwise.maxFailures": 2}}
    with (
        cluster_on("local", n_workers=1, **options) as cluster,
        pytest.raises(OfferwiseError) as raised,
    ):
        cluster.wait_for_workers(1)
    assert "exited with status 1" in str(raised.value)


def test_namesakes_coexist_and_security_encrypts_without_journalling_the_key(dask, master):
    with (
        cluster_on(master, n_workers=1, security=True) as cluster,
        cluster_on(master) as namesake,
        dask.Client(cluster) as client,
    ):
        assert client.submit(abs, -1).result() == 1
        assert all(address.startswith("tls://") for address in workers(client))
        assert namesake.scheduler_address.startswith("tcp://")
        key_line = cluster.security.tls_worker_key.splitlines()[1].encode()
        kept = [path for path in cluster._workers.handle.state_dir.iterdir() if path.is_file()]
        assert kept
        assert not any(key_line in path.read_bytes() for path in kept)


def test_the_asynchronous_conventions_work_in_local_mode(dask):
    async def compute():
        async with (
            cluster_on("local", hosts=["1x2c4g"], asynchronous=True) as cluster,
            dask.Client(cluster, asynchronous=True) as client,
        ):
            await cluster.scale(cores=2)
            await client.wait_for_workers(2)
            return await client.submit(os.getenv, "MESOS_SANDBOX")

    assert "/executors/main-" in asyncio.run(compute())


def test_a_killed_program_leaves_nothing_on_the_cluster(dask, mesos, master):
    program = (
        "import os, sys; from framework.engines.dask import MesosCluster;"
        "conf = {'spark.mesos.driver.failoverTimeout': '1s'};"
        "MesosCluster(sys.argv[1], 1, conf=conf).wait_for_workers(1); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, master], check=False).returncode == -9
    wait_for(lambda: not mesos.state()["frameworks"] and not mesos.task_processes(), "the clean-up")


def test_bad_settings_and_an_absent_master_are_named(dask):
    with pytest.raises(BadInput, match="4096"):
        cluster_on("local", memory="4096")
    with pytest.raises(BadInput, match="Cannot reach"):
        cluster_on(f"127.0.0.1:{free_port()}")


def test_a_missing_extra_says_what_to_install():
    program = "import sys; sys.modules['distributed'] = None; import framework.engines.dask"
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )
    assert "extra `dask`" in done.stderr
