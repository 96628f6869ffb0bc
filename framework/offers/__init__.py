"""Predicates, policies and the one placement function."""
