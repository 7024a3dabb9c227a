"""Find the table in a sheet as people save it, and give its columns their roles."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path

from gonadia.errors import GonadiaError, cause_of
from gonadia.sheets.dates import is_clearly_a_day, study_day
from gonadia.sheets.grids import Grid, read_grids
from gonadia.sheets.headings import IGNORE, WORKSHEET, ColumnChoices, column_names, plain_name, roles_named
from gonadia.sheets.sheet import MissingColumn, Sheet, column_letters, listed

TOP_ROW = "top row"  # the heading, for --column, of the animals in a transposed table
HEADER_WITHIN_ROWS = 100
_NO_VALUE = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan")  # how R, pandas and people write an empty cell


def read_sheet(path: Path, required: Sequence[str]) -> Sheet:
    """Return the first table that has a column for each `required` role, as told by its headings."""

    def understand(sheet: Sheet) -> Sheet:
        for role in required:
            sheet.require(role, partial(sheet.headed_as, role))
        return sheet

    return find_sheets(path, understand)[0]


def find_sheets(
    source: Path | Grid, understand: Callable[[Sheet], Sheet], choices: ColumnChoices | None = None
) -> list[Sheet]:
    """Return the table of a text file, or of each worksheet, that `understand` finds its columns in.

    `understand` gives the columns their roles, or raises `MissingColumn`.
    """
    path = Path("the table") if isinstance(source, Grid) else source
    try:
        grids = [source] if isinstance(source, Grid) else read_grids(path)
    except Exception as error:  # a damaged workbook raises every kind
        raise GonadiaError(f"{path}: {cause_of(error)}") from error
    ranked = [(*_header(grid, choices), grid) for grid in grids if any(map(any, grid.rows))]
    if not ranked:
        raise GonadiaError(f"{path}: it is empty")
    if not grids[0].name:
        ranked = [max(ranked, key=lambda found: found[0])]
    sheets, refusals, unread = [], [], []
    for rank, start, grid in ranked:
        if grid.fault:
            raise GonadiaError(f"{path}: {grid.fault}")
        if grid.is_hidden and not all(other.is_hidden for *_, other in ranked):
            unread.append(grid.name)
            continue
        sheet = _table(path, grid.name, list(enumerate(grid.rows, grid.first_row))[start:])
        try:
            sheets.append(_checked(sheet, understand(_with_choices(sheet, choices))))
        except MissingColumn as error:
            refusals.append((rank, error))
            unread.append(grid.name)
    if not sheets:
        raise max(refusals, key=lambda refusal: refusal[0])[1]
    if unread:
        sheets[-1].notes.append(
            f"Worksheets not read, being hidden or without these columns: {listed(unread)}"
        )
    return sheets


def transposed(sheet: Sheet, days: str, others: Sequence[str]) -> Sheet:
    """Turn the table over, with the values of column `days` as its headings and without the `others`."""
    rows: list[tuple[int, list[str]]] = []
    for number, (name, heading) in enumerate(sheet.columns.items(), 1):
        first = "animal" if name == days else "" if name in sheet.unnamed else heading
        if name not in others:
            cells = [first, *(row[name] for row in sheet.rows.values())]
            rows.insert(0 if name == days else len(rows), (number, cells))
    turned = _table(sheet.path, sheet.worksheet, rows)
    turned.is_transposed, turned.columns["animal"] = True, TOP_ROW
    if others:
        headings = listed([sheet.columns[name] for name in others])
        turned.notes.append(f"Not read as animals, for want of stages: {headings}")
    return _with_choices(turned, sheet.choices)


def _header(grid: Grid, choices: ColumnChoices | None) -> tuple[tuple[int, ...], int]:
    """Return the rank and index of the row that is most like a header.

    That is the first of the rows that name the most roles, unless it is as narrow as a title.
    """
    rows = [(index, row) for index, row in enumerate(grid.rows) if any(row)][:HEADER_WITHIN_ROWS]

    def rank(row: list[str]) -> tuple[int, ...]:
        roles = roles_named(text for text in row if not study_day(text))
        roles |= {role for role, _ in (choices.found_in(row) if choices else [])}
        has_days = sum(map(is_clearly_a_day, set(row[:8]))) > 1
        count = len(roles - {"date", "day"}) + (has_days or bool(roles & {"date", "day"}))
        return len(set(row) - {""}) > 1, count, max(index for index, text in enumerate(row) if text)

    ranked = [(rank(row), index) for index, row in rows]
    best = max(found[0] for found in ranked)
    wide_enough = min(best[2], max(2, best[2] // 2))
    return next(found for found in ranked if found[0][:2] == best[:2] and found[0][2] >= wide_enough)


def _table(path: Path, worksheet: str, numbered_rows: list[tuple[int, list[str]]]) -> Sheet:
    (at, typed), *below = numbered_rows
    sheet, header = Sheet(path, worksheet, at, {}, {}), list(map(str.casefold, typed))
    # A header that is repeated, and a row of dashes or other marks, are layout.
    below = [(n, cells) for n, cells in below if list(map(str.casefold, cells)) != header]
    below = [(n, cells) for n, cells in below if any(map(str.isalnum, "".join(cells)))]
    names = column_names(typed)
    for index, heading in enumerate(typed):
        if heading and names[index] in sheet.columns:
            sheet.faults.append((at, f"two columns are called {names[index]}"))
        elif heading:
            sheet.columns[names[index]] = heading
        elif any(any(cells[index : index + 1]) for _, cells in below):
            names[index] = f"column {column_letters(index + 1).lower()}"
            sheet.columns[names[index]] = f"column {column_letters(index + 1)}"
            sheet.unnamed.add(names[index])
    for number, cells in below:
        if any(cells[len(names) :]):
            sheet.faults.append((number, "it has more values than the header has columns"))
        sheet.rows[number] = {name: text for name, text in zip_longest(names, cells, fillvalue="") if name}
    return sheet


def _with_choices(sheet: Sheet, choices: ColumnChoices | None) -> Sheet:
    """Give the chosen columns their roles. A column that had such a role by its heading loses it."""
    if not choices:
        return sheet
    sheet.choices = choices
    choices.mark_used(sheet.columns.values())
    values = {WORKSHEET: dict.fromkeys(sheet.rows, sheet.worksheet or sheet.path.stem)}
    values |= {heading: sheet.filled(name) for name, heading in sheet.columns.items()}
    found = choices.found_in(sheet.columns.values())
    taken = {parts[0] for _, parts in found if len(parts) == 1}
    roles = {role for role, _ in found}
    roles |= {"date"} if "day" in roles else set()
    for name, heading in list(sheet.columns.items()):
        if heading in taken:
            sheet.drop(name)
        elif name in roles:
            sheet.rename(name, f"sheet {plain_name(heading)}")
    for role, parts in found:
        if role != IGNORE:
            sheet.columns[role] = "+".join(parts)
            sheet.chosen.add(role)
            for number, row in sheet.rows.items():
                texts = [values[part].get(number, "") for part in parts]
                row[role] = "-".join(texts) if all(texts) else ""
    return sheet


def _checked(read: Sheet, understood: Sheet) -> Sheet:
    for sheet in (read, understood):
        if sheet.faults:
            raise sheet.error(*sheet.faults[0])
    for name in sorted(understood.unnamed):
        understood.notes.append(f"Not read, for want of a heading: {understood.columns[name]}")
        understood.drop(name)
    unnamed = [n for n, text in understood.filled("animal").items() if text in _NO_VALUE]
    if told := [n for n in unnamed if not set(understood.rows[n].values()) <= {"", *_NO_VALUE}]:
        more = f" and {len(told) - 1} more" * (len(told) > 1)
        understood.notes.append(f"Read as no animal: the NA in {understood.place(told[0])}{more}")
    for row in understood.rows.values():
        row |= {role: "" for role in ("animal", "date", "day") if row.get(role) in _NO_VALUE}
    return understood
