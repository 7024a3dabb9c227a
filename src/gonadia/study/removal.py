"""Take images, scores, sheets and animals out of every result, and put them back. Nothing is deleted."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gonadia.analysis.calendar import calendar_of
from gonadia.errors import GonadiaError
from gonadia.options import PathLike
from gonadia.sheets.dates import read_days
from gonadia.sheets.spellings import name_key
from gonadia.study.animals import animal_groups
from gonadia.study.database import Row
from gonadia.study.descriptions import Description, stored_descriptions
from gonadia.study.input_names import InputNames
from gonadia.study.originals import is_intact
from gonadia.study.records import REMOVED, REPLACED
from gonadia.study.scores import BY_ITSELF, WITH_SHEET, score_name
from gonadia.study.store import Input, Study


@dataclass
class Selection:
    """What a command names. Each score has the value that `scores.removed` takes if it is removed."""

    inputs: list[Input] = field(default_factory=list)
    scores: list[tuple[Row, int]] = field(default_factory=list)
    animals: list[str] = field(default_factory=list)
    failed: list[Path] = field(default_factory=list)  # files that are only to be cleared from the report


def select(
    study: Study, files: Sequence[PathLike], scores: Sequence[str], animals: Sequence[str], removing: bool
) -> Selection:
    """What the names mean. A file is an image or a sheet of scores, and a score is `ANIMAL:DAY`.

    A name may mean what is removed or restored already, so that a command that was stopped can be repeated.
    """
    if not (files or scores or animals):
        raise GonadiaError("name a file, a --score or an --animal")
    rows, found = study.db.get("SELECT * FROM scores"), Selection()
    pools = [(own, InputNames(own)) for own in (study.inputs(not removing), study.inputs(removing))]
    for file in files:
        of_sheet = [row for row in rows if row["path"] == Path(file).resolve() or row["path"].name == file]
        if len(paths := {row["path"] for row in of_sheet}) > 1:
            raise GonadiaError(f"{file} could be {' or '.join(sorted(map(str, paths)))}")
        images = _exactly_named(file, study.all_inputs()) or named_images(file, *pools[0])
        failed = [row["path"] for row in study.failures() if removing and _is_named(row, file)]
        found.failed += failed
        if not ((images := images or named_images(file, *pools[1])) or of_sheet or failed):
            raise GonadiaError(f"{file}: the study has no such image or sheet of scores")
        found.inputs += images
        found.scores += [(row, WITH_SHEET) for row in of_sheet if row["removed"] != BY_ITSELF or not removing]
    for text in scores:
        animal, day = _parse_score(text)
        names = _called(animal, {row["animal"] for row in rows})
        if not (own := [row for row in rows if row["animal"] in names and row["date"] == day]):
            raise GonadiaError(f"--score {text}: the study has no such score")
        found.scores += [(row, BY_ITSELF) for row in own]
    descriptions, removed = stored_descriptions(study), study.removed_animals()
    known = {*animal_groups(study), *removed, *(row["animal"] for row in rows)}
    for animal in animals:
        if not (names := _called(animal, known | {own.animal for own in descriptions.values()})):
            raise GonadiaError(f"--animal {animal}: the study has no such animal")
        found.animals += names
        # Of an animal that is in the study, what was removed piece by piece comes back.
        piecemeal = set() if removing else set(names) - removed
        of_animal = {number for number, own in descriptions.items() if own.animal in piecemeal}
        found.inputs += [e for e in study.inputs(removed=True) if e.id in of_animal and e.removal == REMOVED]
        found.scores += [(row, BY_ITSELF) for row in rows if row["animal"] in piecemeal]
    return found


def set_removed(study: Study, selection: Selection, removed: bool) -> None:
    action, descriptions = "remove" if removed else "restore", stored_descriptions(study)
    for path in selection.failed:
        study.forget_failed_file(path)
    for animal in selection.animals:
        if removed != (animal in study.removed_animals()):
            change = (
                "INSERT INTO removed_animals VALUES (?)"
                if removed
                else "DELETE FROM removed_animals WHERE name = ?"
            )
            study.db.execute(change, (animal,))
            study.history.log(f"animal {animal}", action)
    for entry in {entry.id: entry for entry in selection.inputs}.values():
        description = descriptions.get(entry.id, Description())
        if removed != bool(entry.removal):
            study.update(replace(entry, removal=REMOVED if removed else ""))
            study.history.log(entry.file, action, was=str(description))
        elif not removed:
            _refuse_if_out(study, entry.file, description.animal)
    for name, (row, how) in {score_name(row): (row, how) for row, how in selection.scores}.items():
        study.db.put("scores", row | {"removed": how if removed else 0})
        if row["stage"] and removed != bool(row["removed"]):
            study.history.log(name, action, was=row["stage"])
        elif not (removed or row["removed"]) and how == BY_ITSELF:
            _refuse_if_out(study, name, row["animal"])


def _refuse_if_out(study: Study, name: str, animal: str) -> None:
    if animal in study.removed_animals():
        raise GonadiaError(f"{name}: it is out with its animal; put back the animal {animal}")


def removed_rows(study: Study) -> list[Row]:
    """Each animal, image and score that is out, with who took it out."""
    descriptions = stored_descriptions(study)
    rows: list[Row] = [
        {"name": f"animal {name}", "kind": "animal", "animal": name}
        for name in sorted(study.removed_animals())
    ]
    rows += [
        {"name": entry.file, "kind": entry.noun}
        | ({"animal": own.animal, "date": own.date or None} if (own := descriptions.get(entry.id)) else {})
        for entry in study.inputs(removed=True)
    ]
    rows += [
        {"name": score_name(row), "kind": "score", "animal": row["animal"], "date": row["date"]}
        for row in study.db.get("SELECT * FROM scores WHERE removed OR animal IN removed_animals")
        if row["stage"]
    ]
    steps = {
        step["now"] or step["subject"]: {"who": step["who"], "when": step["made"], "why": step["why"]}
        for step in study.history.rows()
        if step["action"] in ("remove", "replace")
    }
    return [row | steps.get(f"animal {row.get('animal')}", {}) | steps.get(row["name"], {}) for row in rows]


def named_images(file: PathLike, entries: Sequence[Input], names: InputNames) -> list[Input]:
    """The scenes of the picture that `file` names, wholly or by the end of its path."""
    if named := _exactly_named(file, entries):
        return named
    path = Path(os.path.abspath(file))  # noqa: PTH100 - as the inputs' paths are
    pictures = names.matching(os.fspath(path)) or ([] if path.exists() else names.matching(os.fspath(file)))
    if len(pictures) > 1:
        raise GonadiaError(f"{file} could be {names.choice_between(pictures)}")
    return pictures[0] if pictures else []


def _exactly_named(file: PathLike, entries: Sequence[Input]) -> list[Input]:
    """A text is first of all a name in the tables. A path means the picture that lies there now."""
    if named := [entry for entry in entries if entry.file == file]:
        return named
    path = Path(os.path.abspath(file))  # noqa: PTH100
    there = [
        entry for entry in entries if entry.path == path and entry.removal != REPLACED and is_intact(entry)
    ]
    return list({entry.scene: entry for entry in sorted(there, key=lambda entry: entry.id)}.values())


def _is_named(failure: Row, file: PathLike) -> bool:
    return failure["file"] == file or os.fspath(failure["path"]) == os.path.abspath(file)  # noqa: PTH100


def _called(animal: str, names: set[str]) -> list[str]:
    return (
        [animal] if animal in names else sorted(name for name in names if name_key(name) == name_key(animal))
    )


def _parse_score(text: str) -> tuple[str, str]:
    animal, colon, day = map(str.strip, text.rpartition(":"))
    if not (animal and colon and day):
        raise GonadiaError(f"--score {text}: write ANIMAL:DAY, as in M4:2026-03-16")
    if calendar_of(day) == "dates without a year":  # as days.csv has it
        return animal, day
    return animal, read_days({text: day}, lambda _, cause: GonadiaError(f"--score {text}: {cause}"))[text]
