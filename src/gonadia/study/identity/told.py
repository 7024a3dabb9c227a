"""Read what a command says of its images and animals: by file names, by a sheet, or by typed values."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from gonadia.errors import GonadiaError
from gonadia.images.sources import Source
from gonadia.options import PathLike, absolute
from gonadia.sheets.dates import read_days
from gonadia.sheets.headings import ColumnChoices, folded
from gonadia.sheets.patterns import read_names
from gonadia.sheets.samples import (
    Sample,
    SampleSheet,
    Values,
    day_in,
    file_key,
    read_sample_sheet,
    row_values,
    with_other_row,
)
from gonadia.sheets.sheet import Sheet
from gonadia.sheets.spellings import name_key
from gonadia.study.animals import animal_groups
from gonadia.study.identity.lookup import Lookup, Scenes
from gonadia.study.identity.picture import FILE_NAME, TYPED, Picture, stored_pictures
from gonadia.study.records import REPLACED
from gonadia.study.store import Study

_UNMATCHED = "unmatched rows"  # the setting that holds them, for each job's latest sheet

Unmatched = tuple[str, str, str | None]  # the file, animal and day of a row that has no image


@dataclass(frozen=True)
class Told:
    """What one command says. Each picture has its own `statements`."""

    pictures: list[Picture] = field(default_factory=list)
    sheet: SampleSheet = field(default_factory=SampleSheet)
    speaker: str = TYPED  # of the sheet's rows
    unmatched: list[Unmatched] = field(default_factory=list)


def read_told(
    pictures: list[Picture],
    sheet_path: PathLike | None,
    pattern: str | None,
    columns: ColumnChoices | None = None,
    has_animals: bool = False,
    must_fit: bool = True,
    typed: Mapping[PathLike, Mapping[str, str]] | None = None,
) -> Told:
    """Give each picture its statements. `typed` has the values that a program or a form gives, by path.

    A pattern that `must_fit` must fit an image. Unless the study `has_animals`, it must lead to one.
    """
    by_path = {absolute(path): values for path, values in (typed or {}).items()}
    if stray := by_path.keys() - {picture.source.path for picture in pictures}:
        raise GonadiaError(f"{min(stray)}: it is described, but is not among the images")
    path, sources = Path(sheet_path) if sheet_path else None, [picture.source for picture in pictures]
    named = read_names(pattern, sources, must_fit) if pattern else {}
    for picture in (picture for picture in pictures if picture.source in named):
        picture.statements[FILE_NAME] = named[picture.source]
    has_smears = any(picture.is_day for picture in pictures)
    sheet = read_sample_sheet(path, sources, named.values(), has_animals, columns, has_smears)
    told = Told(pictures, sheet, os.fspath(path.resolve()) if path else TYPED)
    rows: dict[Scenes, Values] = {}
    for worksheet in sheet.by_file:
        _match_rows(worksheet, told, rows)
    for scenes in sorted(rows, key=len, reverse=True):  # a scene's own row outranks that of its file
        for picture in scenes if rows[scenes] else ():
            picture.statements[told.speaker] = rows[scenes]
    dates = {name_key(animal): own["date"] for animal, own in sheet.by_animal.items() if "date" in own}
    for picture in pictures:
        if date := dates.get(name_key(picture.said.get("animal", ""))):
            picture.statements[told.speaker] = picture.statements.get(told.speaker, {}) | {"date": date}
        if values := by_path.get(picture.source.path):
            picture.statements[TYPED] = typed_values(picture.file, values)
        if must_fit and not has_animals and picture.source in named and "animal" not in picture.said:
            raise GonadiaError(f"--pattern {pattern}: neither it nor a sheet gives {picture.file} an animal")
    if columns:
        columns.check_used()
    told.unmatched.extend(("", animal, None) for animal in sheet.by_animal)
    return told


def _match_rows(sheet: Sheet, told: Told, rows: dict[Scenes, Values]) -> None:
    """Add a worksheet's rows to `rows`, or to those that are unmatched."""
    matches, own = Lookup(told.pictures).of_rows(sheet), dict[Scenes, Values]()
    for number, values in row_values(sheet).items():
        file = sheet.rows[number]["file"]
        if not (scenes := matches.get(number)):
            told.unmatched.append((file, values.get("animal", ""), day_in(values) or None))
        elif not all("animal" in values | picture.said | picture.description.values for picture in scenes):
            raise sheet.error(number, f"{file} has no animal")
        elif own.setdefault(scenes, values) != values:
            raise sheet.error(number, f"{file} is in an earlier row too, with other values")
        else:
            rows[scenes] = with_other_row(rows.get(scenes, {}), values, sheet, number, file)


def told_of_inputs(study: Study, sheet: PathLike | None, pattern: str | None, columns: ColumnChoices) -> Told:
    """What a sheet and a pattern say of the images that a study has. No image is read."""
    pictures = stored_pictures(study, [entry for entry in study.all_inputs() if entry.removal != REPLACED])
    if pattern and not pictures:
        raise GonadiaError(f"--pattern {pattern}: the study has no images")
    told = read_told(pictures, sheet, pattern, columns, has_animals=True)
    return replace(told, pictures=[replace(own, is_renamed=True) for own in pictures if own.statements])


def read_samples(sheet: Path | None, pattern: str | None, sources: Sequence[Source]) -> dict[Source, Sample]:
    """The animal, day and other values of images outside a study."""
    told, samples = read_told(list(map(Picture, dict.fromkeys(sources))), sheet, pattern), {}
    for picture in (picture for picture in told.pictures if picture.statements):
        values = picture.said | told.sheet.by_animal.get(picture.said["animal"], {})
        other = {name: text for name, text in values.items() if name not in ("animal", "date")}
        samples[picture.source] = Sample(values["animal"], day_in(values) or None, other)
    return samples


def typed_values(subject: str, values: Mapping[str, str]) -> Values:
    """Values from a program or a form, as a sheet would give them."""
    cleaned = {folded(name): " ".join(str(text or "").split()) for name, text in values.items()}
    if cleaned.get("animal") == "":
        raise GonadiaError(f"{subject}: an animal needs a name")
    if cleaned.get("date"):
        cleaned |= read_days({"date": cleaned["date"]}, lambda _, cause: GonadiaError(f"{subject}: {cause}"))
    return cleaned


def remember_unmatched(study: Study, job: str | None, told: Told) -> None:
    """Keep a sheet's rows without an image for the report. A sheet for all jobs outdates the others."""
    if told.speaker != TYPED:
        others = study.setting(_UNMATCHED, {}) if job else {}
        study.set_setting(_UNMATCHED, others | {job or "": told.unmatched})


def rows_without_file(study: Study, rows: Sequence[Unmatched] | None = None) -> list[str]:
    """Those of `rows`, or of the latest sheets' unmatched rows, whose image no other command has added."""
    if rows is None:
        rows = [row for own in study.setting(_UNMATCHED, {}).values() for row in own]
    if not rows:
        return []
    known = {(file_key(""), name_key(name), "") for name in (*animal_groups(study), *study.removed_animals())}
    for picture in stored_pictures(study, study.all_inputs()):
        path, own = picture.source.path, picture.description
        names = (path.name, path.stem, PurePosixPath(picture.file).name) if own.animal else ()
        known |= {(file_key(name), name_key(own.animal), own.date) for name in names}
    missing = [
        file or f"animal {animal}"
        for file, animal, day in rows
        if (file_key(file)[-1:], name_key(animal), day or "") not in known
    ]
    return list(dict.fromkeys(missing))
