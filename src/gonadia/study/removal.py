"""Take images and scores out of every result, and put them back. Nothing is deleted."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gonadia.analysis.calendar import calendar_of
from gonadia.errors import GonadiaError
from gonadia.options import PathLike
from gonadia.sheets.dates import read_days
from gonadia.sheets.spellings import name_key
from gonadia.study.database import Row
from gonadia.study.descriptions import stored_descriptions
from gonadia.study.input_files import shelve_overlays
from gonadia.study.input_names import InputNames
from gonadia.study.originals import is_intact
from gonadia.study.records import REMOVED, REPLACED
from gonadia.study.scores import score_name
from gonadia.study.store import Input, Study


@dataclass
class Selection:
    inputs: list[Input] = field(default_factory=list)
    scores: list[Row] = field(default_factory=list)


def select(
    study: Study, files: Sequence[PathLike], scores: Sequence[str], animals: Sequence[str], removed: bool
) -> Selection:
    """What the names mean among the images and scores that count, or among the `removed` ones.

    A file is an image or a sheet of scores, and a score is `ANIMAL:DAY`.
    """
    if not (files or scores or animals):
        raise GonadiaError("name a file, a --score or an --animal")
    entries, descriptions = study.inputs(removed), stored_descriptions(study)
    rows, names = study.db.get("SELECT * FROM scores WHERE removed = ?", removed), InputNames(entries)
    among, found = "that is removed" if removed else "that counts", Selection()

    def add(given: object, noun: str, inputs: list[Input], scores: list[Row]) -> None:
        if not (inputs or scores):
            raise GonadiaError(f"{given}: the study has no such {noun} {among}")
        found.inputs += inputs
        found.scores += scores

    for file in files:
        sheet = Path(file).resolve()
        of_sheet = [row for row in rows if row["path"] == sheet or row["path"].name == file]
        if len(paths := {row["path"] for row in of_sheet}) > 1:
            raise GonadiaError(f"{file} could be {' or '.join(sorted(map(str, paths)))}")
        add(file, "image or sheet of scores", named_images(file, entries, names), of_sheet)
    for text in scores:
        animal, day = _parse_score(text)
        add(f"--score {text}", "score", [], [row for row in _of_animal(rows, animal) if row["date"] == day])
    # A replaced picture would count beside the one that replaced it, so it comes back by its own name only.
    pictured = [
        {"animal": descriptions[entry.id].animal, "entry": entry}
        for entry in entries
        if entry.id in descriptions and entry.removal != REPLACED
    ]
    for animal in animals:
        images = [row["entry"] for row in _of_animal(pictured, animal)]
        add(f"--animal {animal}", "animal", images, _of_animal(rows, animal))
    return Selection(
        list({entry.id: entry for entry in found.inputs}.values()),
        list({score_name(row): row for row in found.scores}.values()),
    )


def set_removed(study: Study, selection: Selection, removed: bool) -> None:
    action, descriptions = "remove" if removed else "restore", stored_descriptions(study)
    for entry in selection.inputs:
        if removed:
            shelve_overlays(study, entry)
        study.update(replace(entry, removal=REMOVED if removed else ""))
        study.history.log(entry.file, action, was=str(descriptions.get(entry.id, "")))
    for row in selection.scores:
        study.db.put("scores", row | {"removed": removed})
        if row["stage"]:
            study.history.log(score_name(row), action, was=row["stage"])


def removed_rows(study: Study) -> list[Row]:
    """Each image and score that is out, with who took it out."""
    descriptions = stored_descriptions(study)
    rows = [
        {"name": entry.file, "kind": entry.noun}
        | ({"animal": own.animal, "date": own.date or None} if (own := descriptions.get(entry.id)) else {})
        for entry in study.inputs(removed=True)
    ]
    rows += [
        {"name": score_name(row), "kind": "score", "animal": row["animal"], "date": row["date"]}
        for row in study.db.get("SELECT animal, date FROM scores WHERE removed AND stage IS NOT NULL")
    ]
    steps = {
        step["now"] or step["subject"]: {"who": step["who"], "when": step["made"], "why": step["why"]}
        for step in study.history.rows()
        if step["action"] in ("remove", "replace")
    }
    return [row | steps.get(row["name"], {}) for row in rows]


def named_images(file: PathLike, entries: Sequence[Input], names: InputNames) -> list[Input]:
    """A text is first of all a name in the tables. A path means the picture that lies there now."""
    if named := [entry for entry in entries if entry.file == file]:
        return named
    path = Path(os.path.abspath(file))  # noqa: PTH100 - as the inputs' paths are
    if there := [entry for entry in entries if entry.path == path and is_intact(entry)]:
        latest = max(there, key=lambda entry: entry.id)
        return there if latest.scene else [latest]
    pictures = names.matching(os.fspath(path)) or ([] if path.exists() else names.matching(os.fspath(file)))
    if len(pictures) > 1:
        raise GonadiaError(f"{file} could be {names.choice_between(pictures)}")
    return pictures[0] if pictures else []


def _of_animal(rows: list[Row], animal: str) -> list[Row]:
    exact = [row for row in rows if row["animal"] == animal]
    return exact or [row for row in rows if name_key(row["animal"]) == name_key(animal)]


def _parse_score(text: str) -> tuple[str, str]:
    animal, colon, day = map(str.strip, text.rpartition(":"))
    if not (animal and colon and day):
        raise GonadiaError(f"--score {text}: write ANIMAL:DAY, as in M4:2026-03-16")
    if calendar_of(day) == "dates without a year":  # as days.csv has it
        return animal, day
    return animal, read_days({text: day}, lambda _, cause: GonadiaError(f"--score {text}: {cause}"))[text]
