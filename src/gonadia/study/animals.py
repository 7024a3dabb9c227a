"""A study's animals and their groups."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gonadia.errors import GonadiaError
from gonadia.sheets.headings import folded
from gonadia.sheets.samples import Values
from gonadia.sheets.scores import Score
from gonadia.study.records import input_type
from gonadia.study.store import Study


@dataclass(frozen=True)
class Mention:
    """An image or a score of an animal. A slide's date is no `day` of a cycle."""

    animal: str
    day: str | None
    other: Values


def stored_scores(study: Study) -> list[Score]:
    """The scores by eye that count, each with its animal's values."""
    animals = study.animal_values()
    query = (
        "SELECT animal, date, stage, other FROM scores WHERE NOT removed AND animal NOT IN removed_animals"
    )
    return [
        Score(**row | {"other": animals.get(row["animal"], {}) | row["other"]}) for row in study.db.get(query)
    ]


def animal_groups(study: Study) -> dict[str, str | None]:
    """Every animal's group, in the order of their names. A group keeps its first spelling."""
    names = {mention.animal for mention in mentions(study)} | enrolled_animals(study)
    groups: dict[str, str | None] = dict.fromkeys(sorted(names, key=lambda name: (natural(name), name)))
    spellings: Values = {}
    for name, values in study.animal_values().items():
        if name in groups and (group := values.get("group")):
            groups[name] = spellings.setdefault(folded(group), group)
    return groups


def enrolled_animals(study: Study) -> set[str]:
    """Those that are in the study even without an image or a score."""
    return {
        name for (name,) in study.db.execute("SELECT name FROM animals WHERE enrolled")
    } - study.removed_animals()


def cycling_animals(study: Study) -> set[str]:
    """Those with a dated smear, or a place in a sheet of scores."""
    return {mention.animal for mention in mentions(study) if mention.day}


def awaited_animals(study: Study) -> set[str]:
    """Those that are enrolled, and have no image or score yet."""
    return enrolled_animals(study) - {mention.animal for mention in mentions(study)}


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


def mentions(study: Study) -> Iterator[Mention]:
    jobs = dict(study.db.execute("SELECT id, job FROM inputs"))
    for number, sample in study.samples().items():
        is_day = input_type(jobs[number]).is_day_of_cycle
        yield Mention(sample.animal, sample.date if is_day else None, sample.other)
    for score in stored_scores(study):
        yield Mention(score.animal, score.date, score.other)
