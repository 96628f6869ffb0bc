"""What the fake master and real Mesos must both do. Every test runs on each."""
