"""The job's SQLite file."""
