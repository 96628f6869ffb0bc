"""Job files, Spark properties, flags and the environment, made into one validated job."""

from framework.config.changes import Changes, changed_keys
from framework.config.configured import Configured
from framework.config.request import JobRequest
from framework.config.sources import check_fetch_sources, load, load_access
from framework.config.spark_submit import SparkSubmit, spark_submit_request

__all__ = [
    "Changes",
    "Configured",
    "JobRequest",
    "SparkSubmit",
    "changed_keys",
    "check_fetch_sources",
    "load",
    "load_access",
    "spark_submit_request",
]
