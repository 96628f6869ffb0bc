import sqlite3

from framework.journal.reader import Reader
from framework.journal.writer import Writer


def test_a_journal_that_is_created_during_a_read_is_not_taken_for_a_strangers(
    tmp_path, monkeypatch
):
    path, connect, created = tmp_path / "journal.sqlite", sqlite3.connect, []
    path.touch()

    class Overtaken(sqlite3.Connection):
        def execute(self, statement, *values):
            if "sqlite_master" in statement and not created:
                monkeypatch.undo()
                created.append(Writer(path))
            return super().execute(statement, *values)

    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Overtaken))
    assert Reader(path).is_blank()
    (writer,) = created
    writer.close()
