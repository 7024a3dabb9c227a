"""What a study knows of its animals: their images' descriptions, their scores by eye and their groups."""

import os
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from gonadia.analysis.calendar import calendar_of, day_indices
from gonadia.errors import GonadiaError
from gonadia.sheets.reading import folded
from gonadia.sheets.samples import Samples, Values
from gonadia.sheets.scores import Score
from gonadia.study.records import input_type
from gonadia.study.store import Study


def record_animals(study: Study, by_animal: Mapping[str, Values]) -> None:
    """Give every image and score of these animals their values. Dates stay as they are."""
    values = {
        name: {key: text for key, text in own.items() if key != "date"} for name, own in by_animal.items()
    }
    with study.db.transaction():
        for number, sample in study.samples().items():
            if sample.animal in values:
                described = replace(sample, other=sample.other | values[sample.animal])
                study.db.put("samples", {"input": number, **asdict(described)})
        for row in study.db.get("SELECT * FROM scores"):
            if row["animal"] in values:
                study.db.put("scores", row | {"other": row["other"] | values[row["animal"]]})


def record_scores(study: Study, path: Path, scores: list[Score], replace_all: bool) -> int:
    """Store a sheet's scores, and return how many earlier ones are changed or gone.

    An edited sheet replaces what it gave before, but only from its first day to its last, and only if it is
    still about the same animals: people also save each day's or each cohort's scores under one name.
    """
    path, earlier = path.resolve(), study.db.get("SELECT * FROM scores")
    index = day_indices([*(row["date"] for row in earlier), *(score.date for score in scores)])
    days, calendar = [index[score.date] for score in scores], calendar_of(scores[0].date)
    span, animals = range(min(days), max(days) + 1), {score.animal for score in scores}
    outdated = [row for row in earlier if row["path"] == path and calendar_of(row["date"]) == calendar]
    outdated = [row for row in outdated if index[row["date"]] in span]
    outdated = earlier if replace_all else outdated * any(row["animal"] in animals for row in outdated)
    with study.db.transaction():
        for row in outdated:
            study.db.execute("DELETE FROM scores WHERE animal = ? AND date = ?", (row["animal"], row["date"]))
        kept = {(score.animal, score.date) for score in stored_scores(study) if score.stage}
        groups = {} if replace_all else {row["animal"]: row["other"].get("group") for row in earlier}
        for score in scores:
            if score.stage or (score.animal, score.date) not in kept:
                group = {"group": groups[score.animal]} if groups.get(score.animal) else {}
                study.db.put(
                    "scores", asdict(score) | {"other": group | score.other, "path": os.fspath(path)}
                )
    now = {(score.animal, score.date): score.stage for score in stored_scores(study)}
    return sum(
        bool(row["stage"]) and now.get((row["animal"], row["date"])) != row["stage"] for row in earlier
    )


def stored_scores(study: Study) -> list[Score]:
    return [Score(**row) for row in study.db.get("SELECT animal, date, stage, other FROM scores")]


def animal_groups(study: Study) -> dict[str, str | None]:
    """Every animal's group, in the order of their names. Any one image or score can give it."""
    groups: dict[str, str | None] = {}
    spellings: Values = {}
    for animal, _, other in _mentions(study):
        group = other.get("group", "")
        groups[animal] = groups.get(animal) or spellings.setdefault(folded(group), group) or None
    return {animal: groups[animal] for animal in sorted(groups, key=natural)}


def cycling_animals(study: Study) -> set[str]:
    """Those with a dated smear, or a place in a sheet of scores."""
    return {animal for animal, day, _ in _mentions(study) if day}


def check_animals(study: Study, job: str | None = None, coming: Samples | None = None) -> None:
    """Refuse what would merge two animals, or split one, across the sheets and runs of a study.

    `coming` describes images of `job` that are about to be added, or described anew.
    """
    coming = coming or Samples()
    redone = {entry.id for entry in study.inputs() if entry.job == job and coming.of(entry.path, entry.scene)}
    is_day = job is not None and input_type(job).is_day_of_cycle
    mentions = [
        *(
            (animal, day, other | coming.by_animal.get(animal, {}))
            for animal, day, other in _mentions(study, redone)
        ),
        *((new.animal, new.date if is_day else None, new.other) for new in coming.by_image.values()),
    ]
    seen: dict[tuple[str, str], str] = {}
    for animal, day, other in mentions:
        group = other.get("group")
        for kind, name in (("animal", animal), ("period", other.get("period"))):
            if name and (known := seen.setdefault((kind, folded(name)), name)) != name:
                raise GonadiaError(
                    f"{study.folder}: {name!r} and {known!r} may be one {kind} or two; "
                    "spell them alike or apart"
                )
        if group and folded(known := seen.setdefault(("group of", animal), group)) != folded(group):
            raise GonadiaError(
                f"{study.folder}: animal {animal} would be in the groups {known} and {group}. "
                "Give each animal a name of its own, or move it with `gonadia report STUDY --sheet FILE`"
            )
        if day and (known := seen.setdefault(("days of", animal), calendar_of(day))) != calendar_of(day):
            raise GonadiaError(
                f"{study.folder}: animal {animal} would have both {known} and {calendar_of(day)}; "
                "use one kind"
            )


def natural(name: str) -> list[tuple[int, str]]:
    """A sorting key that puts M2 before M10."""
    return [
        (len(part.lstrip("0")) if part.isdecimal() else 0, part.lstrip("0"))
        for part in re.split(r"(\d+)", name.casefold())
    ]


def _mentions(study: Study, but_inputs: Container[int] = ()) -> Iterator[tuple[str, str | None, Values]]:
    """The animal, day and further values of each image and score. A slide's date is no day of a cycle."""
    smears = {
        number
        for number, job in study.db.execute("SELECT id, job FROM inputs")
        if input_type(job).is_day_of_cycle
    }
    for number, sample in study.samples().items():
        if number not in but_inputs:
            yield sample.animal, sample.date if number in smears else None, sample.other
    for score in stored_scores(study):
        yield score.animal, score.date, score.other
