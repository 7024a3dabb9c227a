"""`study.db` as a database: its lock, its transactions, and rows as dicts."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gonadia.errors import GonadiaError
from gonadia.study.migrations import APPLICATION_ID, FORMAT, upgrade

WAIT_S = 3  # for another command to let go of the study
_JSON_COLUMNS = {
    *("settings", "card", "skipped", "facts", "outputs", "probabilities", "flags", "counts", "other"),
    *("setting", "old", "new", "anchor", "said", "stated_groups"),
}

Row = dict[str, Any]


class StudyInUse(GonadiaError):
    """Another command holds the study's lock."""


class Database:
    """Locked against other connections until it is closed."""

    def __init__(self, path: Path) -> None:
        try:
            self._connection = sqlite3.connect(path, timeout=WAIT_S, isolation_level=None)
            try:
                self._lock_and_upgrade(path)
            except BaseException:
                self.close()
                raise
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise StudyInUse(f"{path}: another command is using this study") from error
            raise GonadiaError(f"{path}: {error}") from error

    def _lock_and_upgrade(self, path: Path) -> None:
        self._connection.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT")
        is_new = not self.execute("SELECT 1 FROM sqlite_master").fetchone()
        if not is_new and self.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise GonadiaError(f"{path}: this database is not a gonadia study")
        version = 0 if is_new else self.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise GonadiaError(f"{path}: study format {version} needs a newer gonadia")
        upgrade(self._connection, version)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's changes are stored, or none. An inner block joins the outer one."""
        if self._connection.in_transaction:
            yield
            return
        with self._connection:
            self.execute("BEGIN")
            yield

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> sqlite3.Cursor:
        return self._connection.execute(statement, parameters)

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.execute("SELECT name FROM pragma_table_info(?)", (table,))]

    def put(self, table: str, row: Row, may_replace: bool = True) -> int:
        """Insert `row`, by default in place of one with the same key, and return its row id."""
        values = [
            json.dumps(value) if key in _JSON_COLUMNS else os.fsencode(value) if key == "path" else value
            for key, value in row.items()
        ]
        columns, places = ", ".join(f'"{key}"' for key in row), ", ".join("?" * len(row))
        insert = "INSERT OR REPLACE" if may_replace else "INSERT"
        return self.execute(f"{insert} INTO {table} ({columns}) VALUES ({places})", values).lastrowid or 0

    def get(self, query: str, *parameters: object) -> list[Row]:
        cursor = self.execute(query, parameters)
        keys = [column[0] for column in cursor.description]
        return [decoded_row(keys, row) for row in cursor]


def decoded_row(columns: Sequence[str], values: Sequence[Any]) -> Row:
    row = dict(zip(columns, values, strict=True))
    for column in _JSON_COLUMNS.intersection(columns):
        row[column] = json.loads(row[column])
    if "path" in row:
        row["path"] = Path(os.fsdecode(row["path"]))
    return row
