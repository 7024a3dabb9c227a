"""`study.db`: the one place where a study's results live. Everything else in the folder is derived."""

import io
import json
import os
import sqlite3
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd

from gonadia import __version__
from gonadia.errors import GonadiaError
from gonadia.models.card import Card
from gonadia.study.discovery import Source
from gonadia.study.folder import DATABASE, claim
from gonadia.study.samples import Sample
from gonadia.testis.markers import Marker

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"gnda")
_JSON_COLUMNS = {
    "settings",
    "card",
    "skipped",
    "facts",
    "outputs",
    "probabilities",
    "flags",
    "counts",
    "other",
}

Row = dict[str, Any]
CallTable = Literal["smears", "tubules"]


@dataclass(frozen=True)
class Input:
    id: int
    job: str
    path: Path
    scene: int
    file: str
    name: str
    sha256: str
    recipe: str
    run: int
    facts: Row
    outputs: list[str]


class Study:
    """An open study. It stays locked against other commands until it is closed."""

    def __init__(self, folder: Path) -> None:
        claim(folder)
        self.folder = folder
        path = folder / DATABASE
        try:
            self._db = sqlite3.connect(path, timeout=1)
            try:
                self._lock_and_check(path)
            except BaseException:
                self._db.close()
                raise
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            raise GonadiaError(
                f"{path}: {'another command is using this study' if busy else error}"
            ) from error

    def _lock_and_check(self, path: Path) -> None:
        self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
            schema = (files("gonadia.study") / "schema.sql").read_text(encoding="utf-8")
            marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}"
            self._db.executescript(f"BEGIN; {schema}; {marks}; COMMIT")
        if self._db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise GonadiaError(f"{path}: this database is not a gonadia study")
        if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise GonadiaError(f"{path}: study format {version} needs a newer gonadia")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def begin_run(self, job: str, settings: Row, card: Card, skipped: list[str]) -> int:
        """Record a run, and forget the failures of files that have since been removed."""
        started = datetime.now(UTC).isoformat(timespec="seconds")
        run = {"job": job, "started": started, "version": __version__, "settings": settings}
        with self._db:
            for failure in self.failures():
                if not os.path.lexists(failure["path"]):
                    self._forget_failure(failure["job"], failure["path"], failure["scene"])
            return self._put("runs", run | {"card": card.model_dump(), "skipped": skipped})

    def save(
        self, entry: Input, table: CallTable, calls: list[Row], cells: pd.DataFrame, preview: bytes
    ) -> None:
        """Store all of one input's results, in place of any that it had, or else nothing."""
        with self._db:
            self._db.execute(f"DELETE FROM {table} WHERE input = ?", (entry.id,))
            self._put("inputs", asdict(entry))
            for call in calls:
                self._put(table, {"input": entry.id, **call})
            parquet = cells.to_parquet(index=False, compression="zstd")
            self._put("details", {"input": entry.id, "preview": preview, "cells": parquet})
            self._forget_failure(entry.job, entry.path, entry.scene)

    def confirm(self, entry: Input, path: Path) -> None:
        """Note that an input is unchanged, and now lies at `path`."""
        with self._db:
            self._db.execute("UPDATE inputs SET path = ? WHERE id = ?", (os.fsencode(path), entry.id))
            self._forget_failure(entry.job, path, entry.scene)

    def fail(self, job: str, source: Source, cause: str) -> None:
        with self._db:
            self._put(
                "failures",
                {"job": job, "path": source.path, "scene": source.scene, "file": source.file, "cause": cause},
            )

    def describe(self, job: str, samples: Mapping[Path, Sample]) -> None:
        """Give the inputs at these paths their animal and date."""
        with self._db:
            for entry in self.inputs():
                if entry.job == job and entry.path in samples:
                    self._put("samples", {"input": entry.id, **asdict(samples[entry.path])})

    def set_markers(self, entry: Input, markers: list[Marker]) -> None:
        with self._db:
            self._db.execute("DELETE FROM markers WHERE input = ?", (entry.id,))
            for marker in markers:
                self._put("markers", {"input": entry.id, **asdict(marker)})

    def markers(self, entry: Input) -> list[Marker]:
        query = (
            "SELECT name, region, threshold, automatic, channel FROM markers WHERE input = ? ORDER BY channel"
        )
        return [Marker(**row) for row in self._get(query, entry.id)]

    def samples(self) -> dict[int, Sample]:
        return {row.pop("input"): Sample(**row) for row in self._get("SELECT * FROM samples")}

    def runs(self) -> list[Row]:
        return self._get("SELECT * FROM runs ORDER BY id")

    def inputs(self) -> list[Input]:
        return [Input(**row) for row in self._get("SELECT * FROM inputs ORDER BY file")]

    def failures(self) -> list[Row]:
        return self._get("SELECT * FROM failures ORDER BY file")

    def calls(self, table: CallTable, entry: Input) -> list[Row]:
        return self._get(f"SELECT * FROM {table} WHERE input = ? ORDER BY rowid", entry.id)

    def cells(self, entry: Input) -> pd.DataFrame:
        (row,) = self._get("SELECT cells FROM details WHERE input = ?", entry.id)
        return pd.read_parquet(io.BytesIO(row["cells"]))

    def preview(self, entry: Input) -> bytes:
        (row,) = self._get("SELECT preview FROM details WHERE input = ?", entry.id)
        return row["preview"]

    def _forget_failure(self, job: str, path: Path, scene: int) -> None:
        """Scene 0 stands for the whole file, which has opened if any scene has."""
        statement = "DELETE FROM failures WHERE job = ? AND path = ? AND scene IN (0, ?)"
        self._db.execute(statement, (job, os.fsencode(path), scene))

    def _put(self, table: str, row: Row) -> int:
        values = [
            json.dumps(value) if key in _JSON_COLUMNS else os.fsencode(value) if key == "path" else value
            for key, value in row.items()
        ]
        statement = f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self._db.execute(statement, values).lastrowid or 0

    def _get(self, query: str, *parameters: object) -> list[Row]:
        cursor = self._db.execute(query, parameters)
        keys = [column[0] for column in cursor.description]
        return [
            {
                key: json.loads(value)
                if key in _JSON_COLUMNS
                else Path(os.fsdecode(value))
                if key == "path"
                else value
                for key, value in zip(keys, row, strict=True)
            }
            for row in cursor
        ]
