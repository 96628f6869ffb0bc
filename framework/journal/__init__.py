"""The job's SQLite file: its identity, executors and declines."""

from framework.journal.home import find
from framework.journal.reader import Reader

__all__ = ["Reader", "find"]
