"""Reasons, causes and fixes as text."""
