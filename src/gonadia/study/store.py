"""`study.db`: the one place where a study's results live. Everything else in the folder is derived."""

import io
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import pandas as pd
import shapely

from gonadia import __version__
from gonadia.errors import GonadiaError, on_page
from gonadia.images.sources import Source
from gonadia.models.card import Card
from gonadia.options import absolute
from gonadia.paths import DATABASE, SIMULATED, check_study_folder
from gonadia.sheets.samples import Sample, Values
from gonadia.study.database import Database, Row, decoded_row
from gonadia.study.history import History
from gonadia.study.parquet import read_batches
from gonadia.study.records import (
    SMEAR_JOB,
    Input,
    SlideInput,
    SmearInput,
    SmearRecord,
    StageCall,
    TubuleRecord,
    input_type,
)
from gonadia.study.written_files import WrittenFiles
from gonadia.testis.markers import Marker, with_shared_thresholds
from gonadia.testis.protocol import Protocol

# In SQL: a row of `inputs` is in the results.
_COUNTS = "removal = '' AND id NOT IN (SELECT input FROM samples WHERE animal IN removed_animals)"


def open_study(folder: Path) -> "Study":
    """Open a study that exists already."""
    if not (folder / DATABASE).is_file():
        raise GonadiaError(f"{folder}: it is not a study: there is no {DATABASE} in it")
    return Study(folder)


def _moved(path: Path, before: Path, here: Path) -> Path:
    """Where `path` lies if it has gone along with a folder from `before` to `here`."""
    is_related = path.anchor == before.anchor
    return Path(os.path.normpath(here / os.path.relpath(path, before))) if is_related else path


class Study:
    """An open study, which may be new. It stays locked against other commands until it is closed."""

    def __init__(self, folder: Path) -> None:
        check_study_folder(folder)
        self.folder = folder
        self.checkpoint: Callable[[], None] = lambda: None  # called often while files are written; may raise
        self.db = Database(folder / DATABASE)
        self.outputs = WrittenFiles(folder, self.db)
        try:
            self.history = History(self.db)
            self._follow_move()
        except BaseException:
            self.db.close()
            raise

    def _follow_move(self) -> None:
        """If the study's folder has moved, look for its images and sheets in the same places beside it."""
        here = absolute(self.folder)
        if self.setting("folder") == str(here):
            return
        before, files_lag = Path(self.setting("folder", here)), self.db.files_lag
        with self.db.transaction(is_opening=True):
            for entry in self.all_inputs():
                path = _moved(entry.path, before, here)
                has_moved = path.exists() and not entry.path.exists()  # it may have been retaken since
                if has_moved or (path != entry.path and replace(entry, path=path).is_intact()):
                    self.update(replace(entry, path=path))
            for sheet in self._sheets():
                if (path := _moved(sheet, before.resolve(), here.resolve())).is_file():
                    self._rename_sheet(sheet, path)
            self.set_setting("folder", str(here))
            self.db.files_lag = files_lag

    def _sheets(self) -> set[Path]:
        """The sheets that have given scores, or described an image or an animal."""
        rows = self.db.get("SELECT said FROM samples UNION SELECT said FROM animals")
        sheets = {Path(source) for row in rows for source in row["said"]}
        sheets |= {row["path"] for row in self.db.get("SELECT DISTINCT path FROM scores")}
        return set(filter(Path.is_absolute, sheets))

    def _rename_sheet(self, old: Path, new: Path) -> None:
        paths = os.fsencode(new), os.fsencode(old)
        self.db.execute("UPDATE OR REPLACE scores SET path = ? WHERE path = ?", paths)
        keys = [f"{json.dumps(os.fspath(path))}:" for path in (old, new)]
        for table in ("samples", "animals"):
            self.db.execute(f"UPDATE {table} SET said = replace(said, ?1, ?2) WHERE instr(said, ?1)", keys)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def writing(self, output: str) -> AbstractContextManager[Path]:
        """Yield a scratch path that becomes `output`, a path within the study folder."""
        self.checkpoint()
        return self.outputs.writing(output)

    def begin_run(self, job: str, card: Card, is_lab_model: bool, skipped: list[str], settings: Row) -> int:
        """Record a run, and forget the failures of files that have since been removed."""
        started = datetime.now(UTC).isoformat(timespec="seconds")
        run: Row = {"job": job, "started": started, "version": __version__, "settings": settings}
        with self.db.transaction():
            for failure in self.failures():
                if not os.path.lexists(failure["path"]):
                    self.forget_failed_file(failure["path"])
            run |= {"card": card.model_dump(), "is_lab_model": is_lab_model, "skipped": skipped}
            return self.db.put("runs", run)

    def save(self, entry: Input, calls: Sequence[StageCall], cells: bytes, preview: bytes) -> None:
        """Store all of one input's results, in place of any that it had, or nothing. `cells` is Parquet."""
        table, columns = entry.call_table, self.db.columns(entry.call_table)
        with self.db.transaction():
            self.db.execute(f"DELETE FROM {table} WHERE input = ?", (entry.id,))
            self.update(entry)
            for call in calls:
                row = {name: value for name, value in vars(call).items() if name in columns}
                if "outline" in row:
                    row["outline"], row["membrane"] = shapely.to_wkb([row["outline"], row["membrane"]])
                self.db.put(table, {"input": entry.id, **row})
            self.db.put("details", {"input": entry.id, "preview": preview, "cells": cells})
            self.forget_failures([entry])

    def update(self, *entries: Input) -> None:
        """Store the records of inputs: their names, their places, and whether they are removed."""
        with self.db.transaction():
            for entry in entries:  # all of them first, since two may swap their names
                self.db.execute("DELETE FROM inputs WHERE id = ?", (entry.id,))
            for entry in entries:
                facts = dict(vars(entry))  # the fields that have no column of their own
                row = {name: facts.pop(name) for name in self.db.columns("inputs") if name in facts}
                facts |= {"protocol": entry.protocol.model_dump()} if isinstance(entry, SlideInput) else {}
                self.db.put("inputs", row | {"facts": facts}, may_replace=False)

    def forget_failures(self, entries: Iterable[Input]) -> None:
        """Note that these inputs' files can be read. Scene 0 stands for a whole file."""
        statement = "DELETE FROM failures WHERE job = ? AND path = ? AND scene IN (0, ?)"
        with self.db.transaction():
            for entry in entries:
                self.db.execute(statement, (entry.job, os.fsencode(entry.path), entry.scene))

    def forget_failed_file(self, path: Path) -> None:
        with self.db.transaction():
            if self.db.execute("DELETE FROM failures WHERE path = ?", (os.fsencode(path),)).rowcount:
                self.db.files_lag = True

    def fail(self, job: str, source: Source, cause: str) -> None:
        place = {"path": source.path, "scene": source.scene, "file": source.file}
        self.db.put("failures", place | {"job": job, "cause": on_page(cause)})

    def set_markers(self, entry: Input, markers: list[Marker]) -> None:
        with self.db.transaction():
            self.db.execute("DELETE FROM markers WHERE input = ?", (entry.id,))
            for marker in markers:
                self.db.put("markers", {"input": entry.id, **asdict(marker)})

    def markers(self, entry: Input) -> list[Marker]:
        """A slide's markers. An automatic threshold is the same on every slide of the study.

        A slide that is held back has no say in it.
        """
        own = self.fitted_markers(entry.job)
        counting = [slide for slide in self.slides() if not slide.is_held_back] if own[entry.id] else []
        return with_shared_thresholds(own[entry.id], [m for slide in counting for m in own[slide.id]])

    def fitted_markers(self, job: str) -> dict[int, list[Marker]]:
        """Each slide's markers as they are stored. Here an automatic threshold fits that slide alone."""
        query = (
            "SELECT markers.* FROM markers JOIN inputs ON id = input WHERE job = ? AND removal = '' "
            "ORDER BY input, channel"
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
        self.db.put("settings", {"name": name, "setting": value})

    def samples(self) -> dict[int, Sample]:
        """The description of each input that counts for an animal, with that animal's values."""
        query = f"SELECT input, animal, date, other FROM samples JOIN inputs ON id = input WHERE {_COUNTS}"
        animals, duplicates = self.animal_values(), self.duplicates()
        return {
            row["input"]: Sample(row["animal"], row["date"], animals.get(row["animal"], {}) | row["other"])
            for row in self.db.get(query + " ORDER BY input")
            if row["input"] not in duplicates
        }

    def animal_values(self) -> dict[str, Values]:
        """Each animal's group, and the other values that a sheet of animals gave it."""
        return {
            row["name"]: row["other"] for row in self.db.get("SELECT name, other FROM animals ORDER BY rowid")
        }

    def duplicates(self) -> dict[int, str]:
        """Each input with the pixels of another, and the name of the one that counts.

        That is the first that has an animal. If this animal is removed, the picture counts for no other.
        """
        query = f"""
            SELECT id, first FROM (
                SELECT id, file, removal,
                    first_value(file) OVER (PARTITION BY job, pixels, scene ORDER BY animal IS NULL, id) first
                FROM inputs LEFT JOIN samples ON input = id WHERE removal = ''
            ) WHERE file != first AND {_COUNTS}
        """
        return dict(self.db.execute(query))

    def runs(self) -> list[Row]:
        return self.db.get("SELECT * FROM runs ORDER BY id")

    def inputs(self, removed: bool = False) -> list[Input]:
        """The inputs that are in the results, or else those that were `removed` or replaced."""
        return self._inputs(f"NOT ({_COUNTS})" if removed else _COUNTS)

    def all_inputs(self) -> list[Input]:
        return [*self.inputs(), *self.inputs(removed=True)]

    def of_job(self, job: str) -> list[Input]:
        """A job's inputs, with those that were removed or replaced."""
        return self._inputs("job = ?", job)

    def simulated_inputs(self) -> list[Input]:
        written = set(self.outputs.written(SIMULATED))
        in_folder = (entry for entry in self.inputs() if entry.path.parent.name == SIMULATED)
        return [entry for entry in in_folder if f"{SIMULATED}/{entry.path.name}" in written]

    def removed_animals(self) -> set[str]:
        return {name for (name,) in self.db.execute("SELECT name FROM removed_animals")}

    def smears(self) -> list[SmearInput]:
        entries = self._inputs(f"{_COUNTS} AND job = ?", SMEAR_JOB)
        return [entry for entry in entries if isinstance(entry, SmearInput)]

    def slides(self) -> list[SlideInput]:
        entries = self._inputs(f"{_COUNTS} AND job != ?", SMEAR_JOB)
        return [entry for entry in entries if isinstance(entry, SlideInput)]

    def _inputs(self, condition: str, *parameters: object) -> list[Input]:
        rows = self.db.execute(f"SELECT * FROM inputs WHERE {condition} ORDER BY file", parameters)
        columns = tuple(column[0] for column in rows.description)
        return [_read_input(columns, row) for row in rows]

    def failures(self) -> list[Row]:
        return self.db.get("SELECT * FROM failures ORDER BY file")

    def smear_call(self, smear: SmearInput) -> SmearRecord:
        """The model's call, without corrections."""
        (row,) = self.db.get("SELECT * FROM smears WHERE input = ?", smear.id)
        del row["input"]
        return SmearRecord(**row)

    def tubules(self, slide: SlideInput) -> list[TubuleRecord]:
        """The model's tubules, without corrections."""
        rows = self.db.get("SELECT * FROM tubules WHERE input = ? ORDER BY rowid", slide.id)
        for row in rows:
            del row["input"]
            row["outline"], row["membrane"] = shapely.from_wkb([row["outline"], row["membrane"]])
        return [TubuleRecord(**row) for row in rows]

    def cells(self, entry: Input, columns: list[str] | None = None) -> pd.DataFrame:
        """The model's cells. Naming `columns` saves time, since `rays_um` is slow to read."""
        (row,) = self.db.get("SELECT cells FROM details WHERE input = ?", entry.id)
        return pd.read_parquet(io.BytesIO(row["cells"]), columns=columns)

    def cell_batches(self, entry: Input, columns: list[str] | None = None) -> Iterator[pd.DataFrame]:
        """`cells`, in batches that need little memory."""
        (row,) = self.db.get("SELECT cells FROM details WHERE input = ?", entry.id)
        return read_batches(row["cells"], columns)

    def preview(self, entry: Input) -> bytes:
        (row,) = self.db.get("SELECT preview FROM details WHERE input = ?", entry.id)
        return row["preview"]


@lru_cache(100_000)
def _read_input(columns: tuple[str, ...], values: tuple) -> Input:
    """A command asks many times, so a row that has not changed is decoded only once."""
    row = decoded_row(columns, values)
    facts = row.pop("facts")
    facts["origin_px"] = tuple(facts["origin_px"])
    facts["channel_files"] = tuple(map(tuple, facts["channel_files"]))
    if "protocol" in facts:
        facts["protocol"] = Protocol(**facts["protocol"])
    return input_type(row["job"])(**row, **facts)
