"""From a cluster's state and a job to causes and fixes."""
