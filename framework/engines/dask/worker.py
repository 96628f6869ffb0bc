"""One Dask worker on an agent. This text is the argument of `python -c`: it needs Dask alone."""

import asyncio
import contextlib
import json
import os
import signal
import sys

# A retired worker waits to be killed, since an exit that offerwise has not asked for is a failure.
LINGER = 20


async def work() -> None:
    try:
        from distributed import Security, Worker
    except ImportError as error:
        sys.exit(f"{sys.executable} on this agent cannot import Dask: {error}")

    given = json.loads(os.environ.pop("OFFERWISE_DASK"))
    host = os.environ["OFFERWISE_HOST"]
    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    options = {
        "name": os.environ["OFFERWISE_EXECUTOR_ID"],
        "nthreads": max(1, int(float(os.environ["OFFERWISE_CORES"]))),
        "memory_limit": int(os.environ["OFFERWISE_MEMORY_MIB"]) * 2**20,
        "host": host,
        "port": int(os.environ["PORT0"]),
        "dashboard_address": f"{host}:{os.environ['PORT1']}",
        "local_directory": os.getcwd(),
        "death_timeout": 60,
        "security": Security(**given["security"]),
    }
    async with Worker(given["scheduler"], **{**options, **given["options"]}) as worker:
        ends = map(asyncio.ensure_future, (worker.finished(), terminated.wait()))
        await asyncio.wait(list(ends), return_when=asyncio.FIRST_COMPLETED)
        if terminated.is_set():
            await worker.close_gracefully(restart=False)  # Hands its data to the others.
    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(terminated.wait(), LINGER)


if __name__ == "__main__":
    asyncio.run(work())
