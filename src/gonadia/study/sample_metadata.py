"""Describe a study's images by their names, by a sample sheet, or by values that were typed in."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Generic

from gonadia.errors import GonadiaError
from gonadia.images.sources import Source
from gonadia.sheets.dates import read_days
from gonadia.sheets.headings import ColumnChoices, folded
from gonadia.sheets.patterns import read_names
from gonadia.sheets.samples import (
    Image,
    SampleSheet,
    Unmatched,
    Values,
    file_key,
    match_files,
    read_sample_sheet,
)
from gonadia.study.animal_changes import AnimalChanges
from gonadia.study.animal_names import name_key
from gonadia.study.animals import Mention, animal_groups
from gonadia.study.descriptions import (
    FILE_NAME,
    TYPED,
    Description,
    Statements,
    day_in,
    merged,
    store_description,
    stored_descriptions,
)
from gonadia.study.input_names import InputNames, source_of
from gonadia.study.records import REPLACED
from gonadia.study.store import Input, Study

_UNMATCHED = "unmatched rows"  # the setting that holds them, for each job's latest sheet
_NAMED = 6  # images in a note


@dataclass(frozen=True)
class Told(Generic[Image]):
    """What one command says. `by_image` goes by the source of a new image, or by the id of a stored one."""

    by_image: dict[Image, Statements] = field(default_factory=dict)
    sheet: SampleSheet = field(default_factory=SampleSheet)
    source: str = TYPED  # of the rows per animal
    unmatched: list[Unmatched] = field(default_factory=list)
    is_animal_chosen: bool = False  # by `--column animal=`, which settles what a cohort means


@dataclass(frozen=True)
class ToldImage:
    """An image of a command. It takes over the description of `entry`, and is that input if `is_stored`."""

    file: str
    is_day_of_cycle: bool
    statements: Statements
    entry: Input | None = None
    is_stored: bool = False
    is_new_name: bool = False


def told_of_sources(
    sources: Sequence[Source],
    names: Mapping[Source, Values],
    sheet_path: Path | None,
    columns: ColumnChoices,
    has_animals: bool,
    typed: Mapping[Path, Mapping[str, str]],
) -> Told[Source]:
    """What is said of the images of a command: `names` by a pattern, a sheet, and `typed` by path.

    Only `sources` are matched with the sheet: yesterday's `m1.jpg` must not take today's row.
    """
    sheet = read_sample_sheet(sheet_path, sources, names.values(), has_animals, columns)
    with_animal = {source.path for source, values in names.items() if "animal" in values}
    rows, unmatched = sheet.rows(lambda page: match_files(page, sources), lambda s: s.path in with_animal)
    by_place = {(source.path, source.scene): values for source, values in rows.items()}
    dates = {name_key(animal): own["date"] for animal, own in sheet.by_animal.items() if "date" in own}
    typed = {Path(os.path.abspath(path)): values for path, values in typed.items()}  # noqa: PTH100
    if stray := typed.keys() - {source.path for source in sources}:
        raise GonadiaError(f"{min(stray)}: it is described, but is not among the images")
    by_image, key = {}, _source_key(sheet_path)
    for source in sources:
        row = by_place.get((source.path, source.scene)) or by_place.get((source.path, 0), {})
        statements = {FILE_NAME: names.get(source, {}), key: row}
        if date := dates.get(name_key(merged(statements).get("animal", ""))):
            statements[key] = row | {"date": date}
        statements |= {TYPED: typed_values(source.file, typed[source.path])} if source.path in typed else {}
        by_image[source] = {name: values for name, values in statements.items() if values}
    return _told(by_image, sheet, key, unmatched, columns)


def told_of_inputs(
    study: Study,
    pattern: str | None,
    sheet_path: Path | None,
    columns: ColumnChoices,
    with_files: bool = True,
) -> Told[int]:
    """What a pattern and a sheet say of the images that a study has. No image is read."""
    entries = [*study.inputs(), *study.inputs(removed=True)] if with_files else []
    entries = [entry for entry in entries if entry.removal != REPLACED]
    sources, stored = [source_of(entry) for entry in entries], stored_descriptions(study)
    if pattern and not sources:
        raise GonadiaError(f"--pattern {pattern}: the study has no images")
    names = read_names(pattern, sources) if pattern else {}
    by_image = {e.id: {FILE_NAME: names[s]} for e, s in zip(entries, sources, strict=True) if s in names}
    sheet = read_sample_sheet(sheet_path, sources, names.values(), True, columns)
    key, inputs = _source_key(sheet_path), InputNames(entries)
    with_animal = {*stored, *(n for n, own in by_image.items() if "animal" in own[FILE_NAME])}
    rows, unmatched = sheet.rows(lambda page: inputs.rows_of(page, Path(key), stored), with_animal.issuperset)
    for numbers, values in rows.items():
        for number in numbers:
            by_image.setdefault(number, {})[key] = values
    return _told(by_image, sheet, key, unmatched, columns)


def typed_values(subject: str, values: Mapping[str, str]) -> Values:
    """Values from a program or a form, as a sheet would give them."""
    cleaned = {folded(name): " ".join(str(text or "").split()) for name, text in values.items()}
    if cleaned.get("animal") == "":
        raise GonadiaError(f"{subject}: an animal needs a name")
    if cleaned.get("date"):
        cleaned |= read_days({"date": cleaned["date"]}, lambda _, cause: GonadiaError(f"{subject}: {cause}"))
    return cleaned


def describe_images(
    study: Study, images: Sequence[ToldImage], told: Told, animals: AnimalChanges, notes: list[str]
) -> list[Description]:
    """Store what is new about the stored images and about all animals, and finish `animals`.

    Returns each image's description, for the caller to store with those that are not stored yet.
    """
    stored, is_correction = stored_descriptions(study), animals.is_correction
    earlier = [stored.get(image.entry.id if image.entry else 0, Description()) for image in images]
    updated = [
        before.updated(image.statements, is_correction, image.is_new_name)
        for image, before in zip(images, earlier, strict=True)
    ]
    spellings = animals.spellings({merged(image.statements).get("animal", "") for image in images} - {""})
    described, coming, kept = [], [], []
    for image, now in zip(images, updated, strict=True):
        values = {name: text for name, text in now.values.items() if name != "group"}
        values |= {"animal": spellings[now.animal]} if now.animal in spellings else {}
        described.append(description := replace(now, values=values))
        if not description.animal or (image.entry and image.entry.removal):
            continue
        said = merged(image.statements)
        if name_key(said.get("animal", now.animal)) in map(name_key, (now.animal, description.animal)):
            animals.state_group(description.animal, said.get("group"))
        if told.source in image.statements and contradicts(said, now.values):
            kept.append(f"{image.file} ({description})")
        if not image.is_stored:
            day = description.date if image.is_day_of_cycle else None
            coming.append(Mention(description.animal, day, values))
    for image, before, description in zip(images, earlier, described, strict=True):
        if image.entry and image.is_stored and description != before:
            for name, was in before.values.items():
                study.history.changed(image.file, name, was, description.values.get(name))
            store_description(study, image.entry.id, description)
    if kept:
        more = f" and {len(kept) - _NAMED:,} more" if len(kept) > _NAMED else ""
        notes.append(
            f"Kept as corrected, though the sheet still says otherwise: {'; '.join(kept[:_NAMED])}{more}. "
            "`gonadia report STUDY --sheet FILE` makes a sheet hold again."
        )
    given = {image.entry.id for image in images if image.entry and image.statements}
    elsewhere = {sample.animal for number, sample in study.samples().items() if number not in given}
    animals.finish(told.sheet.by_animal, told.source, coming, elsewhere, told.is_animal_chosen)
    return described


def describe_inputs(study: Study, told: Told[int], animals: AnimalChanges, notes: list[str]) -> None:
    """`describe_images`, for a command that reads no image."""
    images = [
        ToldImage(entry.file, entry.is_day_of_cycle, told.by_image[entry.id], entry, True, is_new_name=True)
        for entry in (*study.inputs(), *study.inputs(removed=True))
        if entry.id in told.by_image
    ]
    for image, description in zip(images, describe_images(study, images, told, animals, notes), strict=True):
        if not description.animal:
            raise GonadiaError(f"{image.file}: nothing gives it an animal")


def contradicts(said: Values, known: Values) -> bool:
    """Whether `said` gives another animal or day than `known`. A value that either lacks is no other."""
    animals = [name_key(values.get("animal", "")) for values in (said, known)]
    return any(all(pair) and pair[0] != pair[1] for pair in (animals, [day_in(said), day_in(known)]))


def remember_unmatched(study: Study, job: str | None, told: Told) -> None:
    """Keep a sheet's rows without an image for the report. A sheet for all jobs outdates the others."""
    if told.source != TYPED:
        others = study.setting(_UNMATCHED, {}) if job else {}
        study.set_setting(_UNMATCHED, others | {job or "": told.unmatched})


def rows_without_file(study: Study, rows: Sequence[Unmatched] | None = None) -> list[str]:
    """Those of `rows`, or of the latest sheets' unmatched rows, whose image no other command has added."""
    if rows is None:
        rows = [row for own in study.setting(_UNMATCHED, {}).values() for row in own]
    if not rows:
        return []
    stored, animals = stored_descriptions(study), set(map(name_key, animal_groups(study)))
    known = {
        (file_key(name), name_key(description.animal), description.date or None)
        for entry in (*study.inputs(), *study.inputs(removed=True))
        if (description := stored.get(entry.id))
        for name in (entry.path.name, entry.path.stem, PurePosixPath(entry.file).name)
    }
    missing = [
        file or f"animal {animal}"
        for file, animal, day in rows
        if (
            (file_key(file)[-1:], name_key(animal), day) not in known
            if file
            else name_key(animal) not in animals
        )
    ]
    return list(dict.fromkeys(missing))


def _source_key(sheet: Path | None) -> str:
    return os.fspath(sheet.resolve()) if sheet else TYPED


def _told(
    by_image: dict[Image, Statements],
    sheet: SampleSheet,
    source: str,
    unmatched: list[Unmatched],
    columns: ColumnChoices,
) -> Told[Image]:
    unmatched = unmatched + [("", animal, None) for animal in sheet.by_animal]
    return Told(by_image, sheet, source, unmatched, "animal" in dict(columns.pairs))
