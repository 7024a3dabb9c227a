"""Read an image's animal, date and more from its name, by a pattern such as `{date}_*_{animal}`."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime

from gonadia.errors import GonadiaError
from gonadia.images.sources import Source
from gonadia.sheets.dates import read_dates
from gonadia.sheets.headings import plain_name

_PIECE = re.compile(r"\{([^{}]*)\}|(\*)|([^{}*]+)|.")
_ANY_DATE = r"\d{8}|\d{6}|\d{1,4}[-_. ](?:\d\d?|[a-z]{3})[-_. ](?:\d{4}|\d\d?)|\d\d?[a-z]{3}(?:\d{4}|\d\d)"
_DATE_PARTS = {"YYYY": "%Y", "YY": "%y", "MM": "%m", "DD": "%d"}
MAX_WILDCARDS = 8  # each multiplies the ways to match a name
# What a system adds to a name that is taken.
COPY_MARK = re.compile(r"(?: \(\d+\)|(?: -)? copy(?: \d+)?)+$", re.IGNORECASE)


def read_names(
    pattern: str, sources: Sequence[Source], must_fit: bool = True
) -> dict[Source, dict[str, str]]:
    """Return the values in each file name that fits the pattern. Each `/` includes one more folder."""
    pattern = unicodedata.normalize("NFC", pattern).replace("\\", "/")
    expression, names, order = _compiled(pattern)
    found = {}
    for source in sources:
        # The extension may be spelled out or left off, and that of slide.ome.tif has two parts.
        path = unicodedata.normalize("NFC", Source(source.path, pattern.count("/") + 1).file)
        stem = re.sub(r"(?i)(\.ome)?\.\w+$", "", path)
        matches = map(expression.fullmatch, (stem, path, COPY_MARK.sub("", stem)))
        if match := next(filter(None, matches), None):
            found[source] = dict(zip(names, map(str.strip, match.groups()), strict=True))
    if must_fit and not found:
        raise GonadiaError(f"--pattern {pattern}: it fits none of the images, such as {sources[0].file}")
    texts = {source: values["date"] for source, values in found.items() if "date" in values}
    for source, day in _dates(texts, order).items():
        found[source]["date"] = day.isoformat()
    return found


def _compiled(pattern: str) -> tuple[re.Pattern[str], list[str], str]:
    """Return the pattern's regular expression, the names of its values, and the order of its date."""
    expression, names, order = "", [], ""
    for field, star, literal in (match.groups() for match in _PIECE.finditer(pattern)):
        name, _, form = (field or "").partition(":")
        name, parts = plain_name(name), sorted(re.findall("Y+|M+|D+", form.upper()))
        is_date = name == "date" and parts in (["DD", "MM", "YY"], ["DD", "MM", "YYYY"])
        if literal:
            expression += re.escape(literal)
        elif star or (field is not None and not name):
            expression += "[^/]*?"
        elif not name or name in names or (form and not is_date):
            raise GonadiaError(
                f"--pattern {pattern}: name each value once, as in {{date:YYMMDD}}_*_{{animal}}"
            )
        else:
            names.append(name)
            order = form.upper() or order
            stated = re.sub("[YMD]", r"\\d", re.escape(form.upper()))
            expression += f"({stated or _ANY_DATE})" if name == "date" else "([^/]+?)"
    if not names or expression.count("[^/]") > MAX_WILDCARDS:
        raise GonadiaError(f"--pattern {pattern}: it needs 1 to {MAX_WILDCARDS} values, such as {{animal}}")
    return re.compile(expression, re.IGNORECASE), names, order


def _dates(texts: dict[Source, str], order: str) -> dict[Source, date]:
    if not order:
        advice = "give the order in --pattern, as in {date:YYMMDD}"
        return read_dates(texts, lambda source, cause: GonadiaError(f"{source.file}: {cause}"), advice)
    form, dates = re.sub("Y+|M+|D+", lambda part: _DATE_PARTS[part[0]], order), {}
    for source, text in texts.items():
        try:
            dates[source] = datetime.strptime(text, form).date()
        except ValueError:
            raise GonadiaError(f"{source.file}: {text!r} is not a date of the form {order}") from None
    return dates
