"""Store what a command says of its images, and keep track of the sheet's rows that have no image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from gonadia.errors import GonadiaError, Remedy
from gonadia.sheets.samples import (
    Unmatched,
    file_key,
)
from gonadia.sheets.spellings import name_key
from gonadia.study.animal_changes import AnimalChanges
from gonadia.study.animals import Mention, animal_groups
from gonadia.study.descriptions import (
    TYPED,
    Description,
    Statements,
    contradicts,
    merged,
    store_description,
    stored_descriptions,
)
from gonadia.study.store import Input, Study
from gonadia.study.told import Told

_UNMATCHED = "unmatched rows"  # the setting that holds them, for each job's latest sheet
_NAMED = 6  # images in a note


@dataclass(frozen=True)
class ToldImage:
    """An image of a command. It takes over the description of `entry`, and is that input if `is_stored`."""

    file: str
    is_day_of_cycle: bool
    statements: Statements
    entry: Input | None = None
    is_stored: bool = False
    is_new_name: bool = False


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
            f"Kept as corrected, though the sheet still says otherwise: {'; '.join(kept[:_NAMED])}{more}."
            + Remedy(" `gonadia report STUDY --sheet FILE` makes a sheet hold again.")
        )
    given = {image.entry.id for image in images if image.entry and image.statements}
    elsewhere = {sample.animal for number, sample in study.samples().items() if number not in given}
    animals.finish(told.sheet.by_animal, told.source, coming, elsewhere, told.is_animal_chosen)
    return described


def describe_inputs(study: Study, told: Told[int], animals: AnimalChanges, notes: list[str]) -> None:
    """`describe_images`, for a command that reads no image."""
    images = [
        ToldImage(entry.file, entry.is_day_of_cycle, told.by_image[entry.id], entry, True, is_new_name=True)
        for entry in study.all_inputs()
        if entry.id in told.by_image
    ]
    for image, description in zip(images, describe_images(study, images, told, animals, notes), strict=True):
        if not description.animal:
            raise GonadiaError(f"{image.file}: nothing gives it an animal")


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
    stored, animals = (
        stored_descriptions(study),
        set(map(name_key, {*animal_groups(study), *study.removed_animals()})),
    )
    known = {
        (file_key(name), name_key(description.animal), description.date or None)
        for entry in study.all_inputs()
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
