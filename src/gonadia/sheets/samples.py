"""Give images their animal, date, group and more, from a sample sheet or from their names."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from gonadia.errors import GonadiaError
from gonadia.images.channel_sets import shared_name
from gonadia.images.files import IMAGE_SUFFIXES
from gonadia.images.joined import channel_paths
from gonadia.images.sources import Source
from gonadia.sheets.cohorts import check_cohorts
from gonadia.sheets.dates import is_date, study_day, time_of_day
from gonadia.sheets.headings import ColumnChoices, folded
from gonadia.sheets.patterns import read_names
from gonadia.sheets.reading import find_sheets
from gonadia.sheets.sheet import Sheet
from gonadia.sheets.spellings import check_letter_case

Values = dict[str, str]
Unmatched = tuple[str, str, str | None]  # the file, animal and date of a row that matches no image
Image = TypeVar("Image", bound=Hashable)  # whatever stands for an image


@dataclass(frozen=True)
class Sample:
    animal: str
    date: str | None  # YYYY-MM-DD, or a study day's number
    other: Values  # group, side and any further columns


@dataclass(frozen=True)
class Samples:
    """`by_image` goes by path and scene, where scene 0 stands for the whole file."""

    by_image: dict[tuple[Path, int], Sample] = field(default_factory=dict)
    files_without_row: list[str] = field(default_factory=list)

    def of(self, path: Path, scene: int) -> Sample | None:
        return self.by_image.get((path, scene)) or self.by_image.get((path, 0))


@dataclass(frozen=True)
class SampleSheet:
    """A sample sheet whose rows are not matched with images yet."""

    by_file: list[Sheet] = field(default_factory=list)  # its worksheets with a row per file
    by_animal: dict[str, Values] = field(default_factory=dict)  # of those with a row per animal
    reading: list[str] = field(default_factory=list)  # lines that say how it was understood

    def rows(
        self, match: Callable[[Sheet], Mapping[int, Image]], has_animal: Callable[[Image], bool]
    ) -> tuple[dict[Image, Values], list[Unmatched]]:
        """The values of each image that `match` finds for a row, and the rows for which it finds none."""
        found: dict[Image, Values] = {}
        unmatched: list[Unmatched] = []
        for sheet in self.by_file:  # what an earlier worksheet says of a file holds
            rows, without_image = _by_file(sheet, match(sheet), has_animal)
            found, unmatched = rows | found, unmatched + without_image
        return found, unmatched


def read_sample_sheet(
    path: Path | None,
    sources: Sequence[Source],
    names: Collection[Values],
    has_animals: bool = False,
    columns: ColumnChoices | None = None,
) -> SampleSheet:
    """`names` are what a pattern read. Where they or a study give animals, a row may be per animal."""
    has_animals = has_animals or any("animal" in values for values in names)
    has_dates = any("date" in values or "day" in values for values in names)
    understand = partial(_understand, sources=sources, has_animals=has_animals, has_dates=has_dates)
    sheets = find_sheets(path, understand, columns) if path else []
    check_cohorts(sheets, across_worksheets=False)
    by_animal: dict[str, Values] = {}
    reading = []
    for sheet in sheets:  # what an earlier worksheet says of an animal holds
        if "file" not in sheet.columns:
            by_animal = by_animal | {a: own | by_animal.get(a, {}) for a, own in read_animals(sheet).items()}
        reading += sheet.describe(f"a row per {'file' if 'file' in sheet.columns else 'animal'}")
    return SampleSheet([sheet for sheet in sheets if "file" in sheet.columns], by_animal, reading)


def read_samples(path: Path | None, pattern: str | None, sources: Sequence[Source]) -> Samples:
    """Describe images outside a study. Where a name and the sheet both give a value, the sheet's holds."""
    if path is None and not pattern:
        return Samples()
    names = read_names(pattern, sources) if pattern else {}
    named = {(source.path, source.scene): values for source, values in names.items()}
    sheet = read_sample_sheet(path, sources, names.values())
    with_animal = {source.path for source, values in names.items() if "animal" in values}
    rows, _ = sheet.rows(lambda page: match_files(page, sources), lambda source: source.path in with_animal)
    for source, values in rows.items():
        image = source.path, source.scene
        named[image] = (named.get(image) or named.get((source.path, 0), {})) | values
    by_image = {}
    for image, values in named.items():
        if "animal" not in values:
            raise GonadiaError(f"--pattern {pattern}: neither it nor a sheet gives {image[0].name} an animal")
        other = values | sheet.by_animal.get(values["animal"], {})
        by_image[image] = Sample(
            other.pop("animal"), other.pop("date", None) or study_day(other.get("day", "")), other
        )
    described = {image for image, _ in by_image}
    return Samples(by_image, [source.file for source in sources if source.path not in described])


def read_animals(sheet: Sheet) -> dict[str, Values]:
    """The values of each animal, from a sheet with a row per animal."""
    check_spellings(sheet)
    dates = {number: {"date": day.isoformat()} for number, day in sheet.dates("date").items()}
    animals: dict[str, Values] = {}
    for number, animal in sheet.filled("animal").items():
        values = {name: text for name, text in sheet.rows[number].items() if text and name != "animal"}
        values |= dates.get(number, {})
        if animals.setdefault(animal, values) != values:
            raise sheet.error(number, f"animal {animal} is in an earlier row too, and no column names a file")
    return animals


def check_spellings(sheet: Sheet) -> None:
    """Refuse animals that differ in case alone, and one in two groups. A group keeps its first spelling."""
    check_letter_case(sheet)
    for column in ("group", "period"):
        spellings: Values = {}
        for number, text in sheet.filled(column).items():
            sheet.rows[number][column] = spellings.setdefault(folded(text), text)
    groups: Values = {}
    for number, group in sheet.filled("group").items():
        if (animal := sheet.rows[number].get("animal")) and groups.setdefault(animal, group) != group:
            raise sheet.error(
                number, f"animal {animal} is in group {groups[animal]} in an earlier row, and here in {group}"
            )


def match_files(sheet: Sheet, sources: Sequence[Source]) -> dict[int, Source]:
    """Each row's image: the one whose path ends in `file`, in any case, with or without its extension.

    `slide.czi#2`, or a 2 in the column `scene`, is that file's second scene.
    """
    by_name, by_ending = defaultdict(list), defaultdict(list)
    for source in {source.path: replace(source, scene=0) for source in sources}.values():
        by_name[file_key(source.file)].append(source)
        for ending in name_endings(source):
            by_ending[ending].append(source)
    matches = {}
    for number, row in sheet.rows.items():
        file, scene = row["file"], row.get("scene", "")
        if file_key(file) not in by_ending and file.rpartition("#")[2].isdecimal():
            file, _, scene = file.rpartition("#")
        candidates = by_name.get(file_key(file)) or by_ending.get(file_key(file), [])
        candidates = [source for source in candidates if source.file == file] or candidates
        if len(candidates) > 1:
            raise sheet.error(number, f"{file} could be {candidates[0].file} or {candidates[1].file}")
        if candidates and not scene.isdecimal():
            matches[number] = candidates[0]
        elif candidates:
            scenes = candidates[0].scenes() if candidates[0].path.exists() else sources
            wanted = candidates[0].path, int(scene)
            if own := [one for one in scenes if (one.path, max(one.scene, 1)) == wanted]:
                matches[number] = own[0]
    return matches


def name_endings(source: Source) -> set[tuple[str, ...]]:
    """The `file_key` of each text by which a sheet may name an image."""
    keys = {file_key(str(path)) for named in _names_of(source) for path in (named, named.with_suffix(""))}
    return {parts[start:] for parts in keys for start in range(len(parts))}


def _names_of(source: Source) -> list[Path]:
    """An image in a file per channel goes by any of its files, and by what their names have in common."""
    paths = channel_paths(source.path, source.channel_files)
    shared = shared_name(source.path, source.channel_files) if paths else ""
    return [*paths, source.path.with_stem(shared) if shared else source.path]


def _understand(sheet: Sheet, sources: Sequence[Source], has_animals: bool, has_dates: bool) -> Sheet:
    """With the animal known from elsewhere, a sheet may have a row per animal, or no column for it."""
    stems = {file_key(path.stem) for source in sources for path in _names_of(source)}

    def holds_files(name: str) -> bool:
        if sheet.mostly(name, lambda text: PureWindowsPath(text).suffix.lower() in IMAGE_SUFFIXES):
            return True
        # Images are often named after their animals, and a column of animals stays that.
        return name not in animals and sheet.mostly(name, lambda text: file_key(text)[-1:] in stems)

    animals = sheet.headed_as("animal")
    files = sheet.candidates("file", holds_files, heading_suffices=not has_animals)
    if not has_animals or (files and sources):
        sheet.require("file", lambda: files)
    if not has_animals or "file" not in sheet.columns:
        sheet.require("animal", lambda: sheet.headed_as("animal"))
    if len(sheet.columns) < 2:
        raise sheet.missing("group")
    if "file" in sheet.columns and not has_dates and not {"date", "day"} & set(sheet.columns):
        dates = sheet.candidates("date", lambda name: sheet.mostly(name, is_date), heading_suffices=False)
        if len(dates) == 1:  # it also stays a column under its own heading
            sheet.columns["date"] = sheet.columns[dates[0]]
            for row in sheet.rows.values():
                row["date"] = row[dates[0]]
        elif dates:
            sheet.notes.append(
                f"No date was taken: choose one with --column 'date={sheet.columns[dates[0]]}'"
            )
    return sheet


def _by_file(
    sheet: Sheet, matches: Mapping[int, Image], has_animal: Callable[[Image], bool]
) -> tuple[dict[Image, Values], list[Unmatched]]:
    check_spellings(sheet)
    dates = sheet.dates("date")
    found: dict[Image, Values] = {}
    for number, image in matches.items():
        row = sheet.rows[number]
        values = {name: text for name, text in row.items() if text and name not in ("file", "scene")}
        at = time_of_day(values.get("date") or values.get("day", ""))
        if at and (at.hour or at.minute):  # programs add midnight to a plain date
            values.setdefault("time", f"{at:%H:%M}")
        values |= {"date": dates[number].isoformat()} if number in dates else {}
        if "animal" not in values and not has_animal(image):
            raise sheet.error(number, f"{row['file']} has no animal")
        if found.setdefault(image, values) != values:
            raise sheet.error(number, f"{row['file']} is in an earlier row too, with other values")
    return found, [
        (
            row["file"],
            row.get("animal", ""),
            dates[n].isoformat() if n in dates else study_day(row.get("day", "")),
        )
        for n, row in sheet.rows.items()
        if row["file"] and n not in matches
    ]


def file_key(file: str) -> tuple[str, ...]:
    """A Windows path splits at both kinds of slash. NFKC joins macOS's accents and special spaces."""
    return PureWindowsPath(unicodedata.normalize("NFKC", file).casefold()).parts
