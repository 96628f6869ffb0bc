"""Read-only pages and metrics."""
