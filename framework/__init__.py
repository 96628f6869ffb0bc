"""offerwise: long-lived executors on Apache Mesos."""

__version__ = "0.1.0"
