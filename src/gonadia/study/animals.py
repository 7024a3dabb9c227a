"""A study's animals and their groups."""

import re
from collections.abc import Iterable
from dataclasses import replace

from gonadia.errors import GonadiaError
from gonadia.sheets.samples import Sample, Values
from gonadia.sheets.scores import Score
from gonadia.sheets.spellings import group_key
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Study


def stored_scores(study: Study) -> list[Score]:
    """The scores by eye that count, each with its animal's values."""
    animals = study.animal_values()
    query = "SELECT * FROM scores WHERE NOT (removed OR is_covered OR animal IN removed_animals)"
    return [
        Score(row["animal"], row["date"], row["stage"], animals.get(row["animal"], {}) | row["other"])
        for row in study.db.get(query)
    ]


def animal_groups(study: Study) -> dict[str, str | None]:
    """Every animal's group, in the order of their names. A group keeps its first spelling."""
    names = {mention.animal for mention in mentions(study)} | _enrolled(study)
    groups: dict[str, str | None] = dict.fromkeys(sorted(names, key=lambda name: (natural(name), name)))
    spellings: Values = {}
    for name, values in study.animal_values().items():
        if name in groups and (group := values.get("group")):
            groups[name] = spellings.setdefault(group_key(group), group)
    return groups


def _enrolled(study: Study) -> set[str]:
    query = "SELECT name FROM animals WHERE enrolled AND name NOT IN removed_animals"
    return {name for (name,) in study.db.execute(query)}


def cycling_animals(study: Study) -> set[str]:
    """The animals that have a dated smear, or a place in a sheet of scores."""
    return {mention.animal for mention in mentions(study) if mention.date}


def awaited_animals(study: Study) -> set[str]:
    """The animals that are enrolled, and have no image or score yet."""
    return _enrolled(study) - {mention.animal for mention in mentions(study)}


def drop_animals(study: Study, names: Iterable[str]) -> None:
    """Take out animals that are enrolled, and have no image or score."""
    for name in names:
        if name not in awaited_animals(study):
            cause = (
                "it has images or scores; remove those" if name in animal_groups(study) else "there is none"
            )
            raise GonadiaError(f"animal {name}: {cause}")
        study.db.execute("UPDATE animals SET enrolled = 0 WHERE name = ?", (name,))
        study.history.log(f"animal {name}", "remove")


def natural(name: str) -> list[tuple[int, str]]:
    """A sorting key that puts M2 before M10."""
    return [
        (len(part.lstrip("0")) if part.isdecimal() else 0, part.lstrip("0"))
        for part in re.split(r"(\d+)", name.casefold())
    ]


def mentions(study: Study) -> list[Sample]:
    """Each image and score that counts for an animal. A slide has no date here, since it is no cycle day."""
    smears = {number for (number,) in study.db.execute("SELECT id FROM inputs WHERE job = ?", (SMEAR_JOB,))}
    images = [own if n in smears else replace(own, date=None) for n, own in study.samples().items()]
    return images + [Sample(score.animal, score.date, score.other) for score in stored_scores(study)]
