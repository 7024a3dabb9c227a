"""`study.db`: the one place where a study's results live. Everything else in the folder is derived."""

import io
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import pandas as pd

from gonadia import __version__
from gonadia.errors import GonadiaError
from gonadia.images.joined import ChannelFiles
from gonadia.images.sources import Source, has_content
from gonadia.models.card import Card
from gonadia.paths import DATABASE, claim
from gonadia.sheets.samples import Sample
from gonadia.study.database import Database, Row
from gonadia.study.parquet import read_batches
from gonadia.study.record_rows import call_row, input_row, read_input, read_smear, read_tubule
from gonadia.study.records import (
    SMEAR_JOB,
    Input,
    SlideInput,
    SmearInput,
    SmearRecord,
    StageCall,
    TubuleRecord,
)
from gonadia.study.written_files import WrittenFiles
from gonadia.testis.markers import Marker, with_shared_thresholds


def open_study(folder: Path) -> "Study":
    """Open a study that exists already."""
    if not (folder / DATABASE).is_file():
        raise GonadiaError(f"{folder}: it is not a study: there is no {DATABASE} in it")
    return Study(folder)


class Study:
    """An open study. It stays locked against other commands until it is closed."""

    def __init__(self, folder: Path) -> None:
        claim(folder)
        self.folder = folder
        self.db = Database(folder / DATABASE)
        self.outputs = WrittenFiles(folder, self.db)
        try:
            self._follow_move()
        except BaseException:
            self.db.close()
            raise

    def _follow_move(self) -> None:
        """Images that have moved along with the study lie where they did, as seen from it."""
        here = Path(os.path.abspath(self.folder))  # noqa: PTH100 - as the inputs' paths are
        before = Path(self.setting("folder", here))
        moves = {}
        for entry in self.inputs() if before != here else []:
            if entry.path.anchor == before.anchor and not entry.path.exists():
                path = Path(os.path.normpath(here / os.path.relpath(entry.path, before)))
                if path.exists() and has_content(path, entry.sha256, entry.channel_files):
                    moves[entry.id] = path
        if self.setting("folder") != str(here):
            with self.db.transaction():
                self.move_inputs(moves)
                self.set_setting("folder", str(here))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def writing(self, output: str) -> AbstractContextManager[Path]:
        """Yield a scratch path that becomes `output`, a path within the study folder."""
        return self.outputs.writing(output)

    def begin_run(self, job: str, settings: Row, card: Card, skipped: list[str]) -> int:
        """Record a run, and forget the failures of files that have since been removed."""
        started = datetime.now(UTC).isoformat(timespec="seconds")
        run = {"job": job, "started": started, "version": __version__, "settings": settings}
        with self.db.transaction():
            for failure in self.failures():
                if not os.path.lexists(failure["path"]):
                    self._forget_failure(failure["job"], failure["path"], failure["scene"])
            return self.db.put("runs", run | {"card": card.model_dump(), "skipped": skipped})

    def save(self, entry: Input, calls: Sequence[StageCall], cells: bytes, preview: bytes) -> None:
        """Store all of one input's results, in place of any that it had, or nothing. `cells` is Parquet."""
        table, columns = entry.call_table, self.db.columns(entry.call_table)
        with self.db.transaction():
            self.db.execute(f"DELETE FROM {table} WHERE input = ?", (entry.id,))
            self.db.put("inputs", input_row(entry, self.db.columns("inputs")))
            for call in calls:
                self.db.put(table, call_row(entry, call, columns))
            self.db.put("details", {"input": entry.id, "preview": preview, "cells": cells})
            self._forget_failure(entry.job, entry.path, entry.scene)

    def confirm(self, entry: Input, path: Path) -> None:
        """Note that an input is unchanged, and now lies at `path`."""
        with self.db.transaction():
            self.db.execute("UPDATE inputs SET path = ? WHERE id = ?", (os.fsencode(path), entry.id))
            self._forget_failure(entry.job, path, entry.scene)

    def set_channel_files(self, entry: Input, channel_files: ChannelFiles) -> None:
        """Note the new names of an input's files."""
        statement = "UPDATE inputs SET facts = json_set(facts, '$.channel_files', json(?)) WHERE id = ?"
        if channel_files != entry.channel_files:
            with self.db.transaction():
                self.db.execute(statement, (json.dumps(channel_files), entry.id))

    def move_inputs(self, paths: Mapping[int, Path]) -> list[int]:
        """Give inputs new paths, by id. Returns those that moved: none takes the path of another."""
        statement = "UPDATE OR IGNORE inputs SET path = ? WHERE id = ?"
        with self.db.transaction():
            return [
                n for n, path in paths.items() if self.db.execute(statement, (os.fsencode(path), n)).rowcount
            ]

    def fail(self, job: str, source: Source, cause: str) -> None:
        with self.db.transaction():
            self.db.put(
                "failures",
                {"job": job, "path": source.path, "scene": source.scene, "file": source.file, "cause": cause},
            )

    def set_markers(self, entry: Input, markers: list[Marker]) -> None:
        with self.db.transaction():
            self.db.execute("DELETE FROM markers WHERE input = ?", (entry.id,))
            for marker in markers:
                self.db.put("markers", {"input": entry.id, **asdict(marker)})

    def markers(self, entry: Input) -> list[Marker]:
        """A slide's markers. An automatic threshold is the same on every slide of the study."""
        own = self.fitted_markers(entry.job)
        return with_shared_thresholds(own[entry.id], [m for markers in own.values() for m in markers])

    def fitted_markers(self, job: str) -> dict[int, list[Marker]]:
        """By input, as stored: an automatic threshold is the one that fits that slide alone."""
        query = (
            "SELECT markers.* FROM markers JOIN inputs ON id = input WHERE job = ? ORDER BY input, channel"
        )
        markers = defaultdict(list)
        for row in self.db.get(query, job):
            number = row.pop("input")
            markers[number].append(Marker(**row))
        return markers

    def setting(self, name: str, default: Any = None) -> Any:
        rows = self.db.get("SELECT setting FROM settings WHERE name = ?", name)
        return rows[0]["setting"] if rows else default

    def set_setting(self, name: str, value: object) -> None:
        with self.db.transaction():
            self.db.put("settings", {"name": name, "setting": value})

    def samples(self) -> dict[int, Sample]:
        return {row.pop("input"): Sample(**row) for row in self.db.get("SELECT * FROM samples")}

    def runs(self) -> list[Row]:
        return self.db.get("SELECT * FROM runs ORDER BY id")

    def inputs(self) -> list[Input]:
        return [read_input(row) for row in self.db.get("SELECT * FROM inputs ORDER BY file")]

    def smears(self) -> list[SmearInput]:
        rows = self.db.get("SELECT * FROM inputs WHERE job = ? ORDER BY file", SMEAR_JOB)
        return [entry for entry in map(read_input, rows) if isinstance(entry, SmearInput)]

    def slides(self) -> list[SlideInput]:
        rows = self.db.get("SELECT * FROM inputs WHERE job != ? ORDER BY file", SMEAR_JOB)
        return [entry for entry in map(read_input, rows) if isinstance(entry, SlideInput)]

    def failures(self) -> list[Row]:
        return self.db.get("SELECT * FROM failures ORDER BY file")

    def smear_call(self, smear: SmearInput) -> SmearRecord:
        """The model's call, without corrections."""
        (row,) = self.db.get("SELECT * FROM smears WHERE input = ?", smear.id)
        return read_smear(row)

    def tubules(self, slide: SlideInput) -> list[TubuleRecord]:
        """The model's tubules, without corrections."""
        rows = self.db.get("SELECT * FROM tubules WHERE input = ? ORDER BY rowid", slide.id)
        return [read_tubule(row) for row in rows]

    def cells(self, entry: Input, columns: list[str] | None = None) -> pd.DataFrame:
        """All columns, or only `columns`: the outlines in `rays_um` are the dearest by far."""
        (row,) = self.db.get("SELECT cells FROM details WHERE input = ?", entry.id)
        return pd.read_parquet(io.BytesIO(row["cells"]), columns=columns)

    def cell_batches(self, entry: Input, columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
        """`cells`, in batches that need little memory."""
        (row,) = self.db.get("SELECT cells FROM details WHERE input = ?", entry.id)
        return read_batches(row["cells"], columns)

    def preview(self, entry: Input) -> bytes:
        (row,) = self.db.get("SELECT preview FROM details WHERE input = ?", entry.id)
        return row["preview"]

    def _forget_failure(self, job: str, path: Path, scene: int) -> None:
        """Scene 0 stands for the whole file, which has opened if any scene has."""
        statement = "DELETE FROM failures WHERE job = ? AND path = ? AND scene IN (0, ?)"
        self.db.execute(statement, (job, os.fsencode(path), scene))
