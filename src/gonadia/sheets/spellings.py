"""Tell when two spellings are one animal, when they are two, and when only the lab can say."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from gonadia.sheets.headings import folded
from gonadia.sheets.patterns import COPY_MARK
from gonadia.sheets.sheet import Sheet

_NUMBER = re.compile(r"(\d+)(\.0)?")  # pandas writes 1101 as 1101.0 if its column has a gap


def group_key(name: str) -> str:
    """Return a group's or a period's name for comparing, without letter case or a final full stop."""
    return folded(name).removesuffix(".")


def name_key(name: str) -> str:
    """Return an animal's name for comparing, so that `M-01` and `m1` are equal."""
    name = number[1] if (number := _NUMBER.fullmatch(name)) else folded(name)
    joined = re.sub(r"(?<=[^\W\d_])[-_ .#]+(?=\d)|(?<=\d)[-_ ]+(?=[^\W\d_])", "", name)
    return re.sub(r"(?<![\d.])0+(?=\d)", "", joined)


def same_animals(coming: Collection[str], known: Collection[str]) -> dict[str, str]:
    """Map each name that a program changed to the true one. Excel makes `1` of `01`; a copy is `M4 (2)`."""
    by_key, found = by_name_key(known), {}
    for name in set(coming) - set(known):
        original, alike = COPY_MARK.sub("", name), by_key.get(name_key(name), [])
        if original != name and (original in known or original in coming):
            found[name] = original
        elif len(alike) == 1 and alike[0] not in coming and all(map(_NUMBER.fullmatch, [name, *alike])):
            found[name] = alike[0]
    return found


def lookalikes(names: Collection[str], known: Collection[str]) -> list[tuple[str, str]]:
    """Return the pairs of `names` that differ only in spelling. The first of a pair is not `known` yet."""
    by_key = by_name_key(names)
    pairs = {(name, other) for name in names for other in by_key.get(name_key(COPY_MARK.sub("", name)), [])}
    return sorted((a, b) for a, b in pairs | {(b, a) for a, b in pairs} if a != b and a not in known)


def by_name_key(names: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in names:
        found[name_key(name)].append(name)
    return dict(found)


def one_animal_or_two(pairs: Iterable[tuple[str, str]]) -> str:
    """Return the cause of a refusal that names each pair once."""
    once: dict[frozenset[str], str] = {}
    for name, other in pairs:
        once.setdefault(frozenset((name, other)), f"{name!r} and {other!r}")
    first, *others = once.values()
    more = f", as may {', '.join(others)}" if others else ""
    return f"{first} may be one animal or two{more}; spell them alike or apart"


def check_letter_case(sheet: Sheet) -> None:
    """Refuse animals that differ in case alone. The message also names those that a study would refuse."""
    first: dict[str, str] = {}
    names = sheet.filled("animal")
    pairs = {n: (name, first.setdefault(name_key(name), name)) for n, name in names.items()}
    pairs = {number: (name, other) for number, (name, other) in pairs.items() if name != other}
    if len(set(map(folded, names.values()))) < len(set(names.values())):
        raise sheet.error(min(pairs), one_animal_or_two(pairs.values()))
