"""Read stages that were scored by eye, from a long or a wide sheet."""

import re
from dataclasses import dataclass
from pathlib import Path

from gonadia.errors import GonadiaError
from gonadia.sheets.dates import looks_like_day, read_days
from gonadia.sheets.reading import Sheet, find_sheets, folded
from gonadia.sheets.samples import Values, check_spellings

_SPELLINGS = {
    "proestrus": r"p|pro|pro?-?o?estr(o?us)?",
    "estrus": r"[eo]|o?est|o?estr(o?us)?",
    "metestrus": r"m|met|met-?o?estr(o?us)?",
    "diestrus": r"d|di|die|diest|di-?o?estr(o?us)?",
}
_UNSCORED = re.compile(
    r"[-\u2013\u2014?.]*|#?n[/.]?[ad]\.?|nan|none|null|missing|unknown|unscored|unscorable"
)
Codes = dict[str, str | None]


@dataclass(frozen=True)
class Score:
    animal: str
    date: str
    stage: str | None
    other: Values


def stage_named(text: str) -> str | None:
    """The stage that `P`, `pro`, `Proestrus` or `prooestrus` means."""
    plain = folded(text).replace("œ", "oe").removesuffix(".")
    return next((stage for stage, spelled in _SPELLINGS.items() if re.fullmatch(spelled, plain)), None)


def parse_codes(text: str) -> Codes:
    """`1=P,2=E,0=?` gives each code its stage, or None for one that marks an unscored day."""
    codes: Codes = {}
    for pair in filter(str.strip, re.split("[,;]", text)):
        code, equals, meaning = pair.partition("=")
        stage = stage_named(meaning)
        if not (equals and code.strip() and (stage or _UNSCORED.fullmatch(_plain(meaning)))):
            raise GonadiaError(
                f"--codes: {pair.strip()!r} is not a code and its stage, as in 1=P,2=E,3=M,4=D"
            )
        if codes.setdefault(_plain(code), stage) != stage:
            raise GonadiaError(f"--codes: {code.strip()} is given two stages")
    return codes


def read_scores(path: Path, codes: Codes) -> list[Score]:
    """A score for each animal and day that the sheet has a place for, filled or not."""
    sheets = find_sheets(path, lambda names: _is_long(names) or _is_wide(names), limit=2)
    if not sheets:
        raise GonadiaError(
            f"{path}: no header row names animal, date or day, and stage; nor animal and a column per day"
        )
    if len(sheets) > 1:
        raise GonadiaError(f"{path}: several worksheets hold scores; save each as a file of its own")
    (sheet,) = sheets
    for number in [number for number, row in sheet.rows.items() if _is_note(row)]:
        del sheet.rows[number]
    check_spellings(sheet)
    scores: dict[tuple[str, str], Score] = {}
    for number, day, text, other in _long(sheet) if _is_long(list(sheet.columns)) else _wide(sheet):
        animal, stage = sheet.rows[number]["animal"], _stage(sheet, number, text, codes)
        if stage and not (animal and day):
            raise sheet.error(number, f"it has a stage but no {'day' if animal else 'animal'}")
        earlier = scores.get((animal, day))
        if earlier and earlier.stage and stage not in (earlier.stage, None):
            raise sheet.error(number, f"animal {animal} has another stage for {day} in an earlier row")
        if animal and day and (stage or not earlier):
            scores[animal, day] = Score(animal, day, stage, other)
    if not any(score.stage for score in scores.values()):
        raise sheet.error(sheet.header_row, "no stage is scored below this header")
    return list(scores.values())


def _is_long(names: list[str]) -> bool:
    return {"animal", "stage"} <= set(names) and ("date" in names or "day" in names)


def _is_wide(names: list[str]) -> bool:
    """One day would do, but a title such as `Mouse, 12` must not pass for a header."""
    days = [name for name in names if "animal" in names and looks_like_day(name)]
    return "stage" not in names and any(len(days) > 1 or not day.isdecimal() or len(day) == 8 for day in days)


def _is_note(row: Values) -> bool:
    """A sentence on its own, as people write below a table."""
    texts = [text for text in row.values() if text]
    return len(texts) == 1 and (len(texts[0].split()) > 3 or texts[0].startswith(("# ", "*")))


def _long(sheet: Sheet) -> list[tuple[int, str, str, Values]]:
    column = "date" if sheet.filled("date") or "day" not in sheet.columns else "day"
    days = read_days(sheet.filled(column), sheet.error)
    return [
        (number, days.get(number, ""), row["stage"], _other(row, {column, "stage"}))
        for number, row in sheet.rows.items()
    ]


def _wide(sheet: Sheet) -> list[tuple[int, str, str, Values]]:
    headings = {name: typed for name, typed in sheet.columns.items() if looks_like_day(typed)}
    days = read_days(headings, lambda _, cause: sheet.error(sheet.header_row, cause))
    if twice := [day for day in days.values() if list(days.values()).count(day) > 1]:
        raise sheet.error(sheet.header_row, f"two columns are for the day {twice[0]}")
    others = {number: _other(row, set(days)) for number, row in sheet.rows.items()}
    return [
        (number, day, row[name], others[number])
        for number, row in sheet.rows.items()
        for name, day in days.items()
    ]


def _other(row: Values, used: set[str]) -> Values:
    return {name: text for name, text in row.items() if text and name not in used and name != "animal"}


def _stage(sheet: Sheet, number: int, text: str, codes: Codes) -> str | None:
    if (plain := _plain(text)) in codes:
        return codes[plain]
    if (stage := stage_named(text)) or _UNSCORED.fullmatch(plain):
        return stage
    example = "1=P,2=E,3=M,4=D" if plain.isdecimal() and not codes else f"{text}=D, or {text}=? for no score"
    raise sheet.error(number, f"{text!r} is not a stage; say what it means with --codes, as in {example}")


def _plain(code: str) -> str:
    """A spreadsheet may have saved the code 1 as 1.0 or 1,00."""
    try:
        return f"{float(folded(code).replace(',', '.')):g}"
    except ValueError:
        return folded(code)
