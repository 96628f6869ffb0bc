"""Spark on Mesos: a private standalone master beside the driver, and one Worker in each task.

command_line -> workload      what was asked for, as a job; `legacy` judges the old settings
preview                       that job on a cluster, under Spark on Mesos and now
submit, notebook              the two kinds of driver, each using a `cluster`
cluster                       the private `master`, and `workers` for each application
driver                        what a driver is told, and what it reports
scaling                       dynamic allocation's decisions
worker.sh                     what each task runs
"""

from framework.engines.spark.notebook import spark_master

__all__ = ["spark_master"]
