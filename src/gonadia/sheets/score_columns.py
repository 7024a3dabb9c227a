"""Tell the shape of a sheet of scores, and the roles of its columns, by their headings and their values."""

import re
import shlex
from collections import Counter
from functools import partial

from gonadia.errors import Remedy
from gonadia.sheets.dates import is_clearly_a_day, looks_like_day, study_day, time_of_day
from gonadia.sheets.headings import hints_at, is_summary, rules_out
from gonadia.sheets.reading import transposed
from gonadia.sheets.sheet import Sheet, listed
from gonadia.sheets.stages import Codes, plain_code, read_entry


def understand_scores(sheet: Sheet, codes: Codes) -> Sheet:
    """Return a long sheet, which has the column `stage`, or a wide one, which has a column per day."""
    for number in [number for number, row in sheet.rows.items() if _is_note(row)]:
        del sheet.rows[number]
    if "stage" not in sheet.chosen and (days := _column_of_days_above_animals(sheet, codes)):
        filled = [name for name in sheet.columns if name != days and sheet.filled(name)]
        # Columns of notes or weekdays are no animals.
        others = [n for n in filled if n in ("date", "day", "time") or not _has_a_score(sheet, n, codes)]
        return _wide(transposed(sheet, days, others), codes)
    has_day_column = bool({"date", "day"} & set(sheet.columns))
    is_long = "stage" in sheet.chosen or ("stage" in sheet.columns and has_day_column)
    is_wide = len(day_columns(sheet)) > ("stage" in sheet.columns) and _has_header(sheet, codes)
    return _wide(sheet, codes) if is_wide and not is_long else _long(sheet, codes)


def day_column(sheet: Sheet) -> str:
    """Return the column that holds the days of a long sheet."""
    return "date" if sheet.filled("date") or "day" not in sheet.columns else "day"


def day_columns(sheet: Sheet) -> list[str]:
    return [name for name in sheet.without_role() if looks_like_day(sheet.columns[name])]


def _is_note(row: dict[str, str]) -> bool:
    """Whether the row is one sentence, such as people write below a table."""
    texts = list(set(row.values()) - {""})
    return len(texts) == 1 and (len(texts[0].split()) > 3 or texts[0].startswith(("# ", "*")))


def _has_header(sheet: Sheet, codes: Codes) -> bool:
    """Whether the top row is a header, and not the first row of scores."""
    stages = [read_entry(text, codes) for text in sheet.columns.values() if not looks_like_day(text)]
    return len(day_columns(sheet)) > 2 or not any(entry and entry.stage for entry in stages)


def _holds_stages(sheet: Sheet, name: str, codes: Codes) -> bool:
    read = partial(read_entry, codes=codes)
    entries = map(read, set(sheet.filled(name).values()))
    return any(entry and entry.stage for entry in entries) and sheet.mostly(name, read)


def _is_score(text: str, codes: Codes) -> bool:
    """Whether a text gives a stage. Without `codes`, a digit may be a code that is not explained yet."""
    entry = read_entry(text, codes)
    return bool(entry.stage) if entry else not codes and bool(re.fullmatch(r"\d", plain_code(text)))


def _has_a_score(sheet: Sheet, name: str, codes: Codes) -> bool:
    return any(_is_score(text, codes) for text in sheet.filled(name).values())


def _long(sheet: Sheet, codes: Codes) -> Sheet:
    def holds_stages(name: str) -> bool:
        if hints_at("stage", sheet.columns[name]):
            return _holds_stages(sheet, name, codes)
        # Litters are numbered like the codes of stages, and a column of sexes may hold only M.
        texts = {text for text in sheet.filled(name).values() if not plain_code(text).isdecimal()}
        return len(texts) > 1 and _holds_stages(sheet, name, codes)

    def repeats_once_a_day(name: str) -> bool:
        pairs = [(row[name], row[day], row.get("time")) for row in sheet.rows.values() if row["stage"]]
        animals = {animal for animal, *_ in pairs}
        is_plain = "" not in animals and not any(re.fullmatch(r"\d+[.,]\d+", text) for text in animals)
        return is_plain and len(set(pairs)) == len(pairs) >= 2 * len(animals) > 2

    if not (sheet.filled("date") or sheet.filled("day")):
        dates = sheet.candidates("date", lambda name: sheet.mostly(name, is_clearly_a_day))
        if days := dates or sheet.headed_as("day"):
            if "date" in sheet.columns:
                sheet.drop("date")
            sheet.require("date", lambda: days)
        elif not {"date", "day"} & set(sheet.columns):
            raise sheet.missing("date", what="date or day, and no heading is a day")
    day = day_column(sheet)
    by_heading = sheet.headed_as("animal")
    if len(set(sheet.filled(day).values())) > 1:  # a column headed `No.` or `ID` may only count the rows
        by_heading = [name for name in by_heading if not _counts_from_1(sheet, name)]
    if len(by_heading) == 1:  # before the stages, for mice D1 and D2 are none
        sheet.require("animal", lambda: by_heading)
    sheet.require("stage", lambda: sheet.candidates("stage", holds_stages))
    times = [name for name in sheet.without_role() if sheet.mostly(name, time_of_day)]
    if "time" not in sheet.columns and len(times) == 1:
        sheet.rename(times[0], "time")
    sheet.require("animal", lambda: by_heading or sheet.candidates("animal", repeats_once_a_day, False))
    if not _has_header(sheet, codes) and is_clearly_a_day(sheet.columns[day]):
        raise sheet.error(
            sheet.header_row, "the sheet has no header; add a row of animal, date and stage above"
        )
    if unread := [sheet.columns[name] for name in sheet.without_role() if holds_stages(name)]:
        sheet.notes.append(f"Not read, though they hold stages too: {listed(unread)}")
    return sheet


def _wide(sheet: Sheet, codes: Codes) -> Sheet:
    days = day_columns(sheet)

    def names_each_row(name: str) -> bool:
        texts = [row[name] for row in sheet.rows.values() if any(_is_score(row[day], codes) for day in days)]
        is_before_days = list(sheet.columns).index(name) < list(sheet.columns).index(days[0])
        return is_before_days and "" not in texts and max(Counter(texts).values(), default=0) == 1

    if not days:
        raise sheet.missing("date", what="date or day")
    corner = next(iter(sheet.columns))
    if corner in ("date", "day") and "animal" not in sheet.columns and not sheet.headed_as("animal"):
        sheet.rename(corner, "animal")  # the corner names the days beside it
    if sheet.worksheet and all(_is_measured(sheet, day, codes) for day in days):
        raise sheet.missing("stage")
    sheet.require("animal", lambda: sheet.headed_as("animal") or sheet.candidates("animal", names_each_row))
    for number, animal in sheet.filled("animal").items():
        if is_summary(animal):
            del sheet.rows[number]
            sheet.notes.append(f"Not read as an animal: {animal!r}")
    _check_days_are_not_animals(sheet, [sheet.columns[name] for name in days])
    if "stage" in sheet.columns:
        sheet.rename("stage", "sheet stage")
    order = list(sheet.columns)
    among_days = order[order.index(days[0]) : order.index(days[-1])]
    for name in sheet.without_role():
        if name in days or not _holds_stages(sheet, name, codes):
            continue
        heading = sheet.columns[name]
        if name in among_days or re.search(r"\d", heading) or name in sheet.unnamed:
            advice = f", or pass it over with --column 'ignore={heading}'" * (not sheet.is_transposed)
            raise sheet.error(
                sheet.header_row,
                f"{heading!r} holds stages, but is not headed by a day; correct that{advice}",
            )
        sheet.notes.append(f"Not read as scores, because its heading is no day: {heading!r}")
    return sheet


def _check_days_are_not_animals(sheet: Sheet, headings: list[str]) -> None:
    """Refuse headings such as 101, 102 above the rows 1, 2, 3. They may be animals above their days."""
    numbers = [int(text) for text in headings if text.isdecimal() and len(text) < 4]
    if "animal" in sheet.chosen or sheet.is_transposed or len(numbers) < len(headings):
        return
    if _counts_from_1(sheet, "animal") and (min(numbers) >= 100 or numbers != sorted(numbers)):
        down, across = (shlex.quote(f"{role}={sheet.columns['animal']}") for role in ("day", "animal"))
        options = f"If the days run down, add --column {down}; if across, add --column {across}"
        advice = Remedy(options, "Write the days as Day 1, Day 2")
        raise sheet.error(sheet.header_row, f"{headings[0]} could be a day or an animal. " + advice)


def _counts_from_1(sheet: Sheet, name: str) -> bool:
    texts = list(sheet.filled(name).values())
    return texts == [str(n + 1) for n in range(len(texts))]


def _is_measured(sheet: Sheet, name: str, codes: Codes) -> bool:
    """Whether a column is empty, or holds numbers such as body weights."""
    is_numbers = sheet.mostly(name, lambda text: re.fullmatch(r"\d\d[\d.,]*", text))
    return not sheet.filled(name) or (is_numbers and not _holds_stages(sheet, name, codes))


def _column_of_days_above_animals(sheet: Sheet, codes: Codes) -> str | None:
    """Return the column of days, if the sheet has a row per day and a column per animal."""
    headings = [sheet.columns[name] for name in sheet.without_role()]
    if "stage" in sheet.columns or sum(map(is_clearly_a_day, headings)) > len(headings) / 2:
        return None
    first = next(iter(sheet.columns))
    has_days = [name for name in ("date", "day") if sheet.filled(name)] or [
        name
        for name in sheet.columns
        if not rules_out("date", sheet.columns[name]) and _lists_days(sheet, name, name == first)
    ]
    if not has_days or ("animal" in sheet.columns and has_days[0] != "animal"):
        return None
    down = list(sheet.filled(has_days[0]).values())
    is_sure = has_days[0] in sheet.chosen or sheet.mostly(has_days[0], is_clearly_a_day)
    # With numbers both across and down, those that start from 1 are the days.
    is_across = _starts_at_1(headings) and all(map(study_day, down)) and not _starts_at_1(down)
    if not is_sure and (is_across or not any(map(looks_like_day, down))):
        return None
    scored = [
        name for name in sheet.without_role() if name != has_days[0] and _has_a_score(sheet, name, codes)
    ]
    # A long sheet names its animals or its stages in a heading, and has few columns of stages.
    is_long = any(hints_at("stage", sheet.columns[name]) for name in scored) or any(
        not re.search(r"\d", name) for name in sheet.headed_as("animal") if name != has_days[0]
    )
    is_once_each = len(set(down)) > 0.9 * len(down)
    has_animals = len(scored) > 1 or len(sheet.columns) - 1 == len(scored) == 1
    return has_days[0] if has_animals and is_once_each and not is_long else None


def _starts_at_1(texts: list[str]) -> bool:
    return "1" in map(study_day, texts)


def _lists_days(sheet: Sheet, name: str, is_first: bool) -> bool:
    if sheet.mostly(name, is_clearly_a_day):
        return True
    # Under headings that are no days, `1, 2, 3` or `d1, d2, d3` down the first column are.
    is_hinted = hints_at("date", sheet.columns[name]) or hints_at("day", sheet.columns[name])
    return (is_hinted or (is_first and not day_columns(sheet))) and sheet.mostly(name, looks_like_day)
