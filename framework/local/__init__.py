"""A fake Mesos master on loopback."""

from framework.local.cluster import LocalCluster
from framework.local.host import Host

__all__ = ["Host", "LocalCluster"]
