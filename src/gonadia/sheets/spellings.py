"""Tell the names of animals that differ in spelling alone."""

import re
from collections.abc import Iterable

from gonadia.sheets.headings import folded
from gonadia.sheets.sheet import Sheet


def name_key(name: str) -> str:
    """What is left without letter case, leading zeros, and gaps between a letter and a number."""
    joined = re.sub(r"(?<=[^\W\d_])[-_ .#]+(?=\d)|(?<=\d)[-_ ]+(?=[^\W\d_])", "", folded(name))
    return re.sub(r"(?<![\d.])0+(?=\d)", "", joined)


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
