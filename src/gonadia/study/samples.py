"""Give images their animal and date from a sample sheet."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from gonadia.study.discovery import Source
from gonadia.study.sheets import Sheet, read_sheet


@dataclass(frozen=True)
class Sample:
    animal: str
    date: str | None  # YYYY-MM-DD
    other: dict[str, str]  # the sheet's further columns


@dataclass(frozen=True)
class Samples:
    by_path: dict[Path, Sample]
    rows_without_file: list[str]
    files_without_row: list[str]


def read_samples(path: Path | None, pattern: str | None, sources: Sequence[Source]) -> Samples:
    """Only the images of this call are matched: yesterday's `m1.jpg` must not take today's row."""
    if path is None:
        return Samples({}, [], [])
    sheet = read_sheet(path, ["file", "animal"])
    dates, matches = sheet.dates("date"), match_files(sheet, sources)
    spellings: dict[str, str] = {}
    by_path: dict[Path, Sample] = {}
    for number, source in matches.items():
        row = sheet.rows[number]
        if not (animal := unicodedata.normalize("NFC", row["animal"])):
            raise sheet.error(number, f"{row['file']} has no animal")
        if (known := spellings.setdefault(animal.casefold(), animal)) != animal:
            raise sheet.error(
                number, f"{animal!r} and {known!r} may be one animal or two; spell them alike or apart"
            )
        other = {name: text for name, text in row.items() if name not in ("file", "animal", "date")}
        sample = Sample(animal, dates[number].isoformat() if number in dates else None, other)
        if by_path.setdefault(source.path, sample) != sample:
            raise sheet.error(number, f"{row['file']} is in an earlier row too, with other values")
    return Samples(
        by_path,
        [row["file"] for number, row in sheet.rows.items() if row["file"] and number not in matches],
        [source.file for source in sources if source.path not in by_path],
    )


def match_files(sheet: Sheet, sources: Sequence[Source]) -> dict[int, Source]:
    """Each row's image: the one whose path ends in `file`, in any case, with or without its extension."""
    by_name, by_ending = defaultdict(list), defaultdict(list)
    for source in sources:
        by_name[_key(source.file)].append(source)
        for parts in {_key(str(source.path)), _key(str(source.path.with_suffix("")))}:
            for start in range(len(parts)):
                by_ending[parts[start:]].append(source)
    matches = {}
    for number, row in sheet.rows.items():
        candidates = by_name.get(_key(row["file"])) or by_ending.get(_key(row["file"]), [])
        candidates = [source for source in candidates if source.file == row["file"]] or candidates
        if len(candidates) > 1:
            raise sheet.error(number, f"{row['file']} could be {candidates[0].file} or {candidates[1].file}")
        if candidates:
            matches[number] = candidates[0]
    return matches


def _key(file: str) -> tuple[str, ...]:
    """A Windows path splits at both kinds of slash. NFKC joins macOS's accents and special spaces."""
    return PureWindowsPath(unicodedata.normalize("NFKC", file).casefold()).parts
