"""Each row is measured beside its baseline, in one run. `make bench` runs them all."""
