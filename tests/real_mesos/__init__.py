"""A real Apache Mesos for tests. See README.md."""
