import asyncio
import importlib
import logging
import os
import signal
import subprocess
import sys
import threading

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


def test_restart_gives_fresh_workers_in_the_same_tasks_even_if_one_hangs(dask, mesos, master):
    def hang():
        sys.hanging = True
        threading.Event().wait()

    def is_hanging():
        return hasattr(sys, "hanging")

    with cluster_on(master, n_workers=2) as cluster, dask.Client(cluster) as client:
        client.wait_for_workers(2)
        before = {task["id"] for task in mesos.tasks()}
        hanging = client.submit(hang)
        wait_for(lambda: any(client.run(is_hanging).values()), "the task to begin")
        client.restart()
        assert hanging.cancelled()
        assert list(client.run(is_hanging).values()) == [False, False]
        assert {each["name"] for each in workers(client).values()} == before
        assert client.submit(abs, -7).result() == 7


def test_a_worker_starts_anew_in_its_task_after_its_lifetime(dask):
    options = {"n_workers": 1, "worker_options": {"lifetime": "1s"}}
    with cluster_on("local", **options) as cluster:
        lives = {}

        def has_lived_twice():
            lives.update({w.server_id: w.name for w in list(cluster.scheduler.workers.values())})
            return len(lives) >= 2

        wait_for(has_lived_twice, "a second life")
        assert len(set(lives.values())) == 1


def test_workers_get_the_environment_that_a_nanny_would_give(dask):
    with (
        cluster_on("local", n_workers=2, env={"MKL_NUM_THREADS": "3"}) as cluster,
        dask.Client(cluster) as client,
    ):
        client.wait_for_workers(2)
        first, second = client.run(hash, "a key").values()
        assert first == second
        assert client.submit(os.getenv, "OMP_NUM_THREADS").result() == "1"
        assert client.submit(os.getenv, "MKL_NUM_THREADS").result() == "3"


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ({"maximum_cores": 5}, (0, 2)),
        ({"minimum_cores": 3, "maximum": 9, "maximum_memory": "7.5 GiB"}, (2, 7)),
        ({"minimum_memory": "2.5 GiB", "maximum": 4, "maximum_cores": 100}, (3, 4)),
    ],
)
def test_adapt_takes_bounds_in_cores_and_memory(dask, bounds, expected):
    with cluster_on("local", cores=2, memory="1g") as cluster:
        adaptive = cluster.adapt(interval="1h", **bounds)
        assert (adaptive.minimum, adaptive.maximum) == expected


def test_dasks_own_log_is_quiet_while_the_cluster_is_open(dask, monkeypatch):
    handler = logging.StreamHandler()
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [handler])
    with cluster_on("local"):
        assert handler.level == logging.WARNING
    assert handler.level == logging.NOTSET


def test_scaling_a_job_that_was_stopped_warns(dask, caplog):
    with cluster_on("local", name="stopped-dask") as cluster:
        assert offerwise("stop", "--name", "stopped-dask").returncode == 0
        cluster.scale(1)
        wait_for(lambda: "Cannot scale to 1: stopped-dask has ended" in caplog.text, "a warning")


def test_a_worker_that_cannot_start_ends_with_the_cause(dask):
    options = {
        "worker_options": {"preload": "no_such_module"},
        "conf": {"offerwise.maxFailures": 1},
    }
    with (
        cluster_on("local", n_workers=1, **options) as cluster,
        pytest.raises(OfferwiseError, match=r"cannot start: ModuleNotFoundError.*no_such_module"),
    ):
        cluster.wait_for_workers(1)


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
