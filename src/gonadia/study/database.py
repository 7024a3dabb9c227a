"""`study.db` as a database: its lock, its transactions, and rows as dicts."""

import atexit
import json
import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from gonadia.errors import GonadiaError
from gonadia.study.migrations import APPLICATION_ID, FORMAT, upgrade

WAIT_S = 3  # for another command to let go of the study
_JSON_COLUMNS = {
    *("settings", "card", "skipped", "facts", "probabilities", "flags", "counts", "other"),
    *("setting", "old", "new", "anchor", "said", "stated_groups"),
}
_BOOLEAN_COLUMNS = {"excluded", "touches_edge", "blind", "decides_day"}
# A change to any other table puts the study's tables and report out of date.
_NO_NEWS = {"written", "published", "galleries", "shelved", "blind_samples"}

Row = dict[str, Any]


class StudyInUse(GonadiaError):
    """Another command holds the study's lock."""


class Database:
    """An open database. No other command can use it until it is closed.

    A call that is refused, or only reads, leaves the disk as it was. For that, a new study lives in memory
    until its first change, and an older one is upgraded in a transaction that stays open until then.
    A call must store nothing before its checks.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._is_changing, self._is_in_memory = path, False, not path.exists()
        self._backup: Path | None = None  # while an upgrade is not yet kept, the name for the older file
        self.is_read_only = path.exists() and not all(os.access(own, os.W_OK) for own in (path, path.parent))
        with _opening(path):
            file = _working_copy(path, path.stat().st_mtime_ns) if self.is_read_only else path
            self._connection = _locked(":memory:" if self._is_in_memory else file)
            try:
                self._upgrade()
            except BaseException:
                self.close()
                raise

    def _upgrade(self) -> None:
        is_new = not self.execute("SELECT 1 FROM sqlite_master").fetchone()
        if not is_new and self.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise GonadiaError(f"{self.path}: this database is not a gonadia study")
        version = 0 if is_new else self.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise GonadiaError(f"{self.path}: study format {version} needs a newer gonadia")
        if 0 < version < FORMAT and not self.is_read_only:
            self._backup = self.path.with_name(f"{self.path.name}.format-{version}")
            Path(f"{self._backup}.part").unlink(missing_ok=True)
            with closing(sqlite3.connect(f"{self._backup}.part")) as copy:
                self._connection.backup(copy)
        upgrade(self._connection, version)
        if not self._backup:
            self._connection.commit()

    def keep(self) -> None:
        """Put a new study, or the upgrade of an older one, on the disk."""
        if self._is_in_memory:
            with _opening(self.path), closing(self._connection) as draft:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._connection, self._is_in_memory = _locked(self.path), False
                if self.execute("SELECT 1 FROM sqlite_master").fetchone():
                    raise StudyInUse(f"{self.path}: another command has just made this study; try again")
                draft.backup(self._connection)
        if self._backup:
            Path(f"{self._backup}.part").replace(self._backup)
            self._connection.commit()
            self._backup = None

    def close(self) -> None:
        if self._backup:
            Path(f"{self._backup}.part").unlink(missing_ok=True)
        self._connection.close()

    @contextmanager
    def transaction(self, is_opening: bool = False) -> Iterator[None]:
        """All of the block's changes are stored, or none. An inner block joins the outer one.

        A block that `is_opening` the study is allowed in a read-only one, and is not yet kept.
        """
        if self._is_changing:
            yield
            return
        if self.is_read_only and not is_opening:
            raise GonadiaError(f"{self.path.parent}: this study is read-only; to change it, work on a copy")
        try:
            self._is_changing = True
            self.execute("SAVEPOINT change")
            yield
            self.execute("RELEASE change")
        except BaseException:
            with suppress(sqlite3.Error):  # after a full disk, SQLite has rolled back by itself
                self.execute("ROLLBACK TO change" if self._backup else "ROLLBACK")
            raise
        finally:
            self._is_changing = False
        if not is_opening:
            self.keep()

    @property
    def files_lag(self) -> bool:
        """Whether something was stored after the tables and the report were last written."""
        return not self.is_read_only and bool(self.execute("SELECT files_lag FROM state").fetchone()[0])

    @files_lag.setter
    def files_lag(self, lag: bool) -> None:
        with self.transaction():
            self.execute("UPDATE state SET files_lag = ?1 WHERE files_lag != ?1", (lag,))

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> sqlite3.Cursor:
        cursor = self._connection.execute(statement, parameters)
        if cursor.rowcount > 0 and not self._is_changing:  # a change by itself
            self.keep()
        return cursor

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
        with self.transaction():
            if table not in _NO_NEWS:
                self.files_lag = True
            return self.execute(f"{insert} INTO {table} ({columns}) VALUES ({places})", values).lastrowid or 0

    def get(self, query: str, *parameters: object) -> list[Row]:
        cursor = self.execute(query, parameters)
        keys = [column[0] for column in cursor.description]
        return [decoded_row(keys, row) for row in cursor]


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GonadiaError(f"{path.parent}: cannot write in this folder: {error.strerror}") from error
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise StudyInUse(f"{path}: another command is using this study") from error
        raise GonadiaError(f"{path}: {error}") from error


def _locked(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=WAIT_S, isolation_level=None)
    try:
        connection.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


@cache
def _working_copy(path: Path, _changed_at_ns: int) -> Path:
    """A copy of a read-only database, which can be locked, upgraded and told of a move."""
    file = Path(mkdtemp(), path.name)
    atexit.register(shutil.rmtree, file.parent, ignore_errors=True)
    with closing(sqlite3.connect(path, timeout=WAIT_S)) as original, closing(sqlite3.connect(file)) as copy:
        original.executescript("BEGIN; SELECT count(*) FROM sqlite_master")  # a backup would wait for ever
        original.backup(copy)
    return file


def decoded_row(columns: Sequence[str], values: Sequence[Any]) -> Row:
    row = dict(zip(columns, values, strict=True))
    for column in _JSON_COLUMNS.intersection(columns):
        row[column] = json.loads(row[column])
    for column in _BOOLEAN_COLUMNS.intersection(columns):
        row[column] = bool(row[column])
    if "path" in row:
        row["path"] = Path(os.fsdecode(row["path"]))
    return row
