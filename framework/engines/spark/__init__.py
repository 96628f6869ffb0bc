"""Spark on Mesos: a private standalone master beside the driver, and one Worker in each task.

installation   finds Spark and Java             workload   what was asked for, as a job
legacy         Spark on Mesos's own settings    preview    that job on a cluster, then and now
master         the private master               driver     what a driver is told, and reports
cluster        a Mesos job for each application workers    that job, sized by `scaling`
submit         the driver of `spark-submit`     notebook   the driver in this process
worker.sh      what each task runs
"""

from framework.engines.spark.notebook import spark_master

__all__ = ["spark_master"]
