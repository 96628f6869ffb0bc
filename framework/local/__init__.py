"""A fake Mesos master on loopback."""
