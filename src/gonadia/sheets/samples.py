"""Read a sample sheet: a row per file or per animal, with its animal, date, group and more."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath

from gonadia.errors import GonadiaError
from gonadia.images.files import IMAGE_SUFFIXES
from gonadia.images.sources import Source
from gonadia.options import UM_PER_PX_RANGE
from gonadia.sheets.cohorts import check_cohorts, check_further_columns
from gonadia.sheets.dates import check_not_months_apart, is_date, study_day, time_of_day
from gonadia.sheets.headings import ColumnChoices
from gonadia.sheets.reading import find_sheets
from gonadia.sheets.sheet import Sheet, number_in
from gonadia.sheets.spellings import check_letter_case, group_key

Values = dict[str, str]
_REMARKS = re.compile("note|comment|remark")
_PIXEL_SIZE = re.compile(r"[uμ]m( per | ?/ ?)(px|pixel)")  # as a heading


@dataclass(frozen=True)
class Sample:
    animal: str
    date: str | None  # YYYY-MM-DD, or a study day's number
    other: Values  # group, side and any further columns


@dataclass(frozen=True)
class SampleSheet:
    """A sample sheet whose rows are not matched with images yet."""

    by_file: list[Sheet] = field(default_factory=list)  # its worksheets with a row per file
    by_animal: dict[str, Values] = field(default_factory=dict)  # of those with a row per animal
    reading: list[str] = field(default_factory=list)  # lines that say how it was understood
    is_animal_chosen: bool = False  # by `--column animal=`, which settles what a cohort means


def read_sample_sheet(
    path: Path | None,
    sources: Sequence[Source],
    names: Collection[Values],
    has_animals: bool,
    columns: ColumnChoices | None,
    has_smears: bool,
) -> SampleSheet:
    """Read the sheet at `path`, if there is one. `names` has the values that a pattern read from file names.

    If those or the study give the animals, the sheet may have a row per animal.
    """
    has_animals = has_animals or any("animal" in values for values in names)
    has_dates = any("date" in values or "day" in values for values in names)
    understand = partial(_understand, sources=sources, has_animals=has_animals, has_dates=has_dates)
    worksheets = find_sheets(path, understand, columns) if path else []
    check_cohorts(worksheets, across_worksheets=False)
    found = SampleSheet(is_animal_chosen=bool(columns and "animal" in dict(columns.pairs)))
    days: Values = {}
    file_rows: list[tuple[Sheet, int, Values]] = []
    for sheet in worksheets:
        check_spellings(sheet)
        rows = row_values(sheet)
        check_further_columns(sheet, ((day_in(values), number) for number, values in rows.items()))
        if "file" in sheet.columns:
            found.by_file.append(sheet)
            file_rows += [(sheet, number, values) for number, values in rows.items()]
        else:
            _add_animals(sheet, rows, found.by_animal)
        found.reading.extend(sheet.describe(f"a row per {'file' if 'file' in sheet.columns else 'animal'}"))
        days |= {text: rows[n]["date"] for n, text in sheet.filled("date").items() if n in rows}
    for sheet, number, values in file_rows:
        if (animal := values.get("animal")) in found.by_animal:
            with_other_row(found.by_animal[animal], values, sheet, number, f"animal {animal}")
    if has_smears:  # slides may well be taken once a month
        check_not_months_apart(days, lambda cause: GonadiaError(f"{path}: {cause}"))
    return found


def row_values(sheet: Sheet) -> dict[int, Values]:
    """Return what each row says of its file. In a sheet without files, it is what it says of its animal."""
    subject, dates, rows = "file" if "file" in sheet.columns else "animal", sheet.dates("date"), {}
    for number in sheet.filled(subject):
        values = {name: text for name, text in sheet.rows[number].items() if text}
        at = time_of_day(values.get("date") or values.get("day", ""))
        if subject == "file" and at and (at.hour or at.minute):  # programs add midnight to a plain date
            values.setdefault("time", f"{at:%H:%M}")
        values |= {"date": dates[number].isoformat()} if number in dates else {}
        rows[number] = {name: text for name, text in values.items() if name not in (subject, "scene")}
    return rows


def day_in(values: Values) -> str:
    """Return the date among these values, or else the number of the study day, or else an empty text."""
    return values.get("date") or study_day(values.get("day", "")) or ""


def read_pixel_size(file: str, values: Values) -> float | None:
    """Return the value of the column `um_per_px`, or None if the row has none."""
    text = next((text for name, text in values.items() if _PIXEL_SIZE.fullmatch(name)), "")
    least, most = UM_PER_PX_RANGE
    if not text or least <= number_in(text) <= most:
        return number_in(text) if text else None
    raise GonadiaError(f"{file}: its um_per_px in the sheet, {text!r}, is no number from {least} to {most}")


def with_other_row(known: Values, values: Values, sheet: Sheet, row: int, subject: str) -> Values:
    """Join what two worksheets say of one file or animal. They may add to each other, but not disagree.

    Remarks change no result, so they may differ.
    """
    for name, text in values.items():
        if group_key(known.get(name, text)) != group_key(text) and not _REMARKS.search(name):
            raise sheet.error(
                row,
                f"{subject} has the {name} {known[name]} in another worksheet, and here {text}; "
                "correct one, or give the two columns different headings",
            )
    return values | known


def _add_animals(sheet: Sheet, rows: dict[int, Values], by_animal: dict[str, Values]) -> None:
    own: dict[str, Values] = {}
    for number, animal in sheet.filled("animal").items():
        if own.setdefault(animal, values := rows[number]) != values:
            raise sheet.error(number, f"animal {animal} is in an earlier row too, and no column names a file")
        known = by_animal.get(animal, {})
        by_animal[animal] = with_other_row(known, values, sheet, number, f"animal {animal}")


def check_spellings(sheet: Sheet) -> None:
    """Refuse animals that differ in case alone, and one in two groups. A group keeps its first spelling."""
    check_letter_case(sheet)
    for column in ("group", "period"):
        spellings: Values = {}
        for number, text in sheet.filled(column).items():
            sheet.rows[number][column] = spellings.setdefault(group_key(text), text)
    groups: Values = {}
    for number, group in sheet.filled("group").items():
        if (animal := sheet.rows[number].get("animal")) and groups.setdefault(animal, group) != group:
            raise sheet.error(
                number, f"animal {animal} is in group {groups[animal]} in an earlier row, and here in {group}"
            )


def _understand(sheet: Sheet, sources: Sequence[Source], has_animals: bool, has_dates: bool) -> Sheet:
    """Give the columns their roles. If the animals are known already, files or animals may be missing."""
    stems = {file_key(path.stem) for source in sources for path in source.names}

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


def file_key(file: str) -> tuple[str, ...]:
    """Return a path's parts for comparing. Letter case, the kind of slash and macOS's accents are ignored."""
    return PureWindowsPath(unicodedata.normalize("NFKC", file).casefold()).parts
