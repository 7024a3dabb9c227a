"""Tell each group's dose, to put the groups in order and to test for a trend."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

_NUMBER = re.compile(r"(?<![\d.,])(\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:[.,]\d+)?|\.\d+)")
_UNIT = re.compile(r"[\s_-]*(?:([nµμumk]?)(g|m|l|gy)|(ppm|ppb|mpk|mkd|iu|%))(?![a-z])")
_PREFIXES = {"n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "": 1, "k": 1e3}
_WORDS = [("low", "ld"), ("mid", "middle", "medium", "intermediate", "md"), ("high", "hd")]
_LEVELS = {word: level for level, words in enumerate(_WORDS, 1) for word in words}
_LEVEL = re.compile(rf"(?<![a-z])({'|'.join(_LEVELS)})(?![a-z])")


def order_groups(
    groups: Iterable[str], control: str | None, doses: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Return the groups in order, and those that are a series of doses. Both start with the control.

    A group's dose is taken from `doses`, as a sheet gives them, or else from its name.
    Groups form a series of doses if their texts differ only in the amount. The others, such as a
    recovery group or a positive control, keep their order after that series.
    """
    groups = list(groups)
    others = [group for group in groups if group != control]
    is_zero = bool(re.fullmatch(r"0+([.,]0+)?", control or ""))
    series: dict[str, dict[str, float]] = defaultdict(dict)
    for group in others:
        given = _dose_in(doses.get(group, ""), needs_unit=False)
        if dose := given or _dose_in(group, needs_unit=not is_zero):
            series[dose[0]][group] = dose[1]
    amounts = max(series.values(), key=len, default={})
    dosed = sorted(amounts, key=amounts.__getitem__)
    first = [control] if control in groups else []
    rising = [group for group in dosed if amounts[group] > 0]
    is_series = bool(first) and len({amounts[group] for group in rising}) == len(rising) > 1
    ordered = [*first, *dosed, *(group for group in others if group not in amounts)]
    return ordered, [*first, *rising] if is_series else []


def _dose_in(text: str, needs_unit: bool) -> tuple[str, float] | None:
    """The text without its amount, and the amount. A number without a unit may be a group's code."""
    text = re.sub(r"^(group|grp|g)\W*\d+\b\W*(?=\w)", "", text.lower().strip())
    numbers = list(_NUMBER.finditer(text))
    for number in numbers:
        if unit := _UNIT.match(text, number.end()):
            rest = f"{text[: number.start()]}#{unit[2] or unit[3]}{text[unit.end() :]}"
            return re.sub(r"\s", "", rest), _amount(number[0]) * _PREFIXES[unit[1] or ""]
    if level := _LEVEL.search(text):
        return re.sub(r"[\W_]|dose", "", _LEVEL.sub("level", text)), _LEVELS[level[0]]
    if len(numbers) == 1 and not needs_unit:
        return _NUMBER.sub("#", text), _amount(numbers[0][0])
    return None


def _amount(text: str) -> float:
    """`1,000` is a thousand, and `0,125` and `2,5` have a decimal comma."""
    is_grouped = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text)
    return float(text.replace(",", "" if is_grouped else "."))
