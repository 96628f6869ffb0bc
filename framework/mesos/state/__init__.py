"""Readers that turn what a master says of itself, live or saved, into a Cluster."""
