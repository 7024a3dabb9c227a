"""What one command says of images and animals: by their names, by a sample sheet, or by typed values."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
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
    match_files,
    read_sample_sheet,
)
from gonadia.sheets.spellings import name_key
from gonadia.study.descriptions import (
    FILE_NAME,
    TYPED,
    Statements,
    merged,
    stored_descriptions,
)
from gonadia.study.input_names import InputNames, source_of
from gonadia.study.records import REPLACED
from gonadia.study.store import Study


@dataclass(frozen=True)
class Told(Generic[Image]):
    """What one command says. `by_image` goes by the source of a new image, or by the id of a stored one."""

    by_image: dict[Image, Statements] = field(default_factory=dict)
    sheet: SampleSheet = field(default_factory=SampleSheet)
    source: str = TYPED  # of the rows per animal
    unmatched: list[Unmatched] = field(default_factory=list)
    is_animal_chosen: bool = False  # by `--column animal=`, which settles what a cohort means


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
    entries = study.all_inputs() if with_files else []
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
