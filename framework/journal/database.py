"""Opening a journal: its format, its permissions, and its errors in words."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from framework.model.errors import OfferwiseError

APPLICATION_ID = 0x6F666677

# The script at index N takes a journal from format N to N + 1. A released one never changes.
MIGRATIONS = (
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE executors (
        number INTEGER PRIMARY KEY,
        settled INTEGER NOT NULL,  -- No scheduler needs it again, so it may be pruned.
        record BLOB NOT NULL
    );
    CREATE TABLE agents (
        agent INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        hostname TEXT NOT NULL,
        offered_at REAL NOT NULL,
        offers BLOB NOT NULL  -- The latest, for `plan` to replay.
    );
    CREATE TABLE declines (
        span INTEGER NOT NULL,
        start INTEGER NOT NULL,
        agent INTEGER NOT NULL,
        codes TEXT NOT NULL,
        count INTEGER NOT NULL,
        -- The rest describe the latest of them.
        at REAL NOT NULL,
        figures BLOB NOT NULL,
        PRIMARY KEY (span, start, agent, codes)
    ) WITHOUT ROWID;
    """,
)
FORMAT = len(MIGRATIONS)


class JournalError(OfferwiseError):
    pass


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise JournalError(
            f"Cannot use the journal {path}: {error}. Is the disk full, or read-only? "
            "No executor was touched."
        ) from None
    except (sqlite3.DatabaseError, msgspec.DecodeError, KeyError) as error:
        raise JournalError(
            f"The journal {path} is damaged: {error}. No executor was touched. "
            "To end the job without it: offerwise stop --master URL --framework NAME"
        ) from None


def open_to_read(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=10)
    _format_of(connection, path)
    return connection


def open_to_write(path: Path) -> sqlite3.Connection:
    # SQLite gives its side files the same mode.
    os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    connection = sqlite3.connect(path, timeout=10, check_same_thread=False)
    found = _format_of(connection, path)
    (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(verdict.splitlines()[-1])
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA journal_size_limit = 8388608")
    for version, script in enumerate(MIGRATIONS[found:], start=found + 1):
        stamps = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version};"
        connection.executescript(f"BEGIN; {script} {stamps} COMMIT;")
    return connection


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    (tables,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
    if owner != APPLICATION_ID and tables:
        raise JournalError(f"{path} is an SQLite file, but not an offerwise journal.")
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise JournalError(
            f"The journal {path} has format {found}, and this offerwise reads up to {FORMAT}. "
            "Upgrade offerwise."
        )
    return found
