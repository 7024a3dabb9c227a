"""Tell when two spellings are one animal, when they are two, and when only the lab can say."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from gonadia.sheets.patterns import COPY_MARK
from gonadia.sheets.spellings import name_key


def same_animals(coming: Collection[str], known: Collection[str]) -> dict[str, str]:
    """The new names that a program, and no person, made of another: Excel's `1` for `01`, or `M4 (2)`."""
    by_key, found = by_name_key(known), {}
    for name in set(coming) - set(known):
        original, alike = COPY_MARK.sub("", name), by_key.get(name_key(name), [])
        if original != name and (original in known or original in coming):
            found[name] = original
        elif name.isdecimal() and len(alike) == 1 and alike[0].isdecimal() and alike[0] not in coming:
            found[name] = alike[0]
    return found


def lookalikes(names: Collection[str], known: Collection[str]) -> list[tuple[str, str]]:
    """Each of `names` that is not `known`, with another of them from which it differs in spelling alone."""
    by_key = by_name_key(names)
    pairs = {(name, other) for name in names for other in by_key.get(name_key(COPY_MARK.sub("", name)), [])}
    return sorted((a, b) for a, b in pairs | {(b, a) for a, b in pairs} if a != b and a not in known)


def by_name_key(names: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in names:
        found[name_key(name)].append(name)
    return dict(found)
