"""Runs Spark's own spark-submit against a private master."""

import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from framework.engines.spark.cluster import ANOTHER_MASTER, SparkCluster
from framework.engines.spark.installation import Installation
from framework.engines.spark.state_dir import write_properties
from framework.engines.spark.tether import Tethered

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def submit(
    cluster: SparkCluster, spark: Installation, arguments: Sequence[str], say: Callable[[str], None]
) -> int:
    """The application's exit status, as a shell gives it. `arguments` end with its own."""
    signalled = False

    def pass_on(number: int, _frame: object) -> None:
        nonlocal signalled
        signalled = True
        driver.signal(number)

    with cluster, closing(driver := _start(cluster, spark, arguments)):
        for number in _PASSED_ON:
            if (
                number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN
            ):  # As by nohup.
                signal.signal(number, pass_on)
        while driver.process.returncode is None and not cluster.failure:
            with suppress(subprocess.TimeoutExpired):
                driver.process.wait(0.2)
        if cluster.failure:
            raise cluster.failure
    if cluster.failure:
        say(f"Warning: {cluster.failure}")
    elif not (cluster.was_used or cluster.said_unused or signalled):
        say(f"The application never asked for executors, so nothing ran on Mesos. {ANOTHER_MASTER}")
    status = driver.process.returncode
    return 128 - status if status < 0 else status


def _start(cluster: SparkCluster, spark: Installation, arguments: Sequence[str]) -> Tethered:
    file = write_properties(cluster.directory / "driver.properties", cluster.properties)
    # Spark trims the values in a file, but not those of --conf.
    padded = [f"--conf={k}={v}" for k, v in cluster.properties.items() if v != v.strip()]
    own = ["--master", cluster.url, "--properties-file", str(file), *padded]
    command = ["bash", str(spark.home / "bin" / "spark-submit"), *own, *arguments]
    return Tethered(command, cluster.driver_environment, private_files=[file])
