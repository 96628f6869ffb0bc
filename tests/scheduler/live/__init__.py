"""`offerwise run` with real supervisors, on real Mesos and in local mode."""
