"""Dask on Mesos: `Client(MesosCluster("host:5050", n_workers=2))`."""

import importlib.util

if importlib.util.find_spec("distributed") is None:
    raise ImportError(
        "MesosCluster needs Dask. Install offerwise with its extra `dask`: "
        "pip install '.[dask]' in a checkout, or pip install distributed."
    )

from framework.engines.dask.cluster import MesosCluster

__all__ = ["MesosCluster"]
