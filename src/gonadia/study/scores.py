"""Store the stages that were scored by eye."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path

from gonadia.analysis.calendar import calendar_of, day_indices
from gonadia.sheets.scores import Score
from gonadia.study.database import Row
from gonadia.study.identity.describing import Describing
from gonadia.study.store import Study

APART_DAYS = 30  # days with a longer gap between them are of different stretches of scoring
SAME_SCORES = 6  # other animals do not get so many of the same scores by chance
BY_ITSELF, WITH_SHEET = 1, 2  # how a score was removed

Day = dict[str, str]  # one day's stage, by animal


def record_scores(
    study: Study, path: Path, scores: Sequence[Score], animals: Describing, replace_all: bool
) -> int:
    """Store a sheet's scores, and return how many earlier ones are changed or gone.

    A removed score stays out until a sheet gives its day another stage. A removed sheet stays out as long
    as it is given again without an edit.
    """
    spellings = animals.spellings({score.animal for score in scores})
    scores = [replace(score, animal=spellings.get(score.animal, score.animal)) for score in scores]
    path, stored = path.resolve(), study.db.get("SELECT * FROM scores ORDER BY turn")
    # A sheet of this name that is no longer in its place was this one, before it was moved.
    paths = {path} | {
        own for own in {row["path"] for row in stored} if own.name == path.name and not own.exists()
    }
    given, days = _stages(map(asdict, scores)), {score.date for score in scores}
    removed, earlier = ([row for row in stored if bool(row["removed"]) == own] for own in (True, False))
    if not replace_all and given == _stages(r for r in removed if r["path"] in paths and r["date"] in days):
        _note_left_out(animals, sum(map(bool, given.values())))
        return 0
    for row in earlier if replace_all else _outdated(earlier, paths, scores):
        # A score that is taken out of its sheet must not come back from an older version of that sheet.
        is_gone = not (row["is_covered"] or given.get((row["animal"], row["date"])))
        statement = "DELETE FROM scores WHERE animal = ? AND date = ? AND NOT removed AND (path = ? OR ?)"
        study.db.execute(statement, (row["animal"], row["date"], os.fsencode(row["path"]), is_gone))
    out = _stages(row for row in removed if row["removed"] == BY_ITSELF and not row["is_covered"])
    sheet = {"path": path, "turn": 1 + (stored[-1]["turn"] if stored else 0)}
    for score in scores:
        key, other = (score.animal, score.date), dict(score.other)
        animals.state_group(score.animal, other.pop("group", None))
        animals.scored.add(key)
        state = BY_ITSELF if key in out and score.stage in (None, out[key]) else 0
        if score.stage or not state:
            study.db.put("scores", asdict(score) | sheet | {"other": other, "removed": state})
    _note_left_out(animals, sum(bool(stage) and given.get(key) == stage for key, stage in out.items()))
    cover_scores(study)
    before = _stages(row for row in earlier if row["stage"] and not row["is_covered"])
    now = _stages(study.db.get("SELECT * FROM scores WHERE NOT (removed OR is_covered)"))
    changed = [key for key, stage in before.items() if stage != now.get(key)]
    for key in changed:
        study.history.changed(":".join(key), "stage", before[key], now.get(key))
    return len(changed)


def cover_scores(study: Study) -> None:
    """Where several sheets have an animal's day, the last to score it decides, unless it is removed."""
    study.db.execute(f"""
        UPDATE scores SET is_covered = rowid NOT IN (
            SELECT first_value(rowid) OVER (
                PARTITION BY animal, date ORDER BY removed = {WITH_SHEET}, stage IS NULL, turn DESC
            ) FROM scores
        )
    """)


def _note_left_out(animals: Describing, count: int) -> None:
    if count:
        animals.notes.append(f"Left out, since they were removed: {count:,} of this sheet's scores.")


def score_name(row: Row) -> str:
    return f"{row['animal']}:{row['date']}"


def _stages(rows: Iterable[Row]) -> dict[tuple[str, str], str | None]:
    return {(row["animal"], row["date"]): row["stage"] for row in rows}


def _outdated(earlier: list[Row], paths: set[Path], scores: Sequence[Score]) -> list[Row]:
    """The earlier scores that an edited sheet replaces: its own, on the days that it spans.

    People also save each day's or each cohort's scores under one name. So a sheet about other animals
    replaces nothing, unless they were only renamed. A day outside the span goes only if it was mistyped.
    """
    calendar, animals = calendar_of(scores[0].date), {score.animal for score in scores}
    earlier = [row for row in earlier if calendar_of(row["date"]) == calendar]
    index = day_indices([*(row["date"] for row in earlier), *(score.date for score in scores)])
    spans = [range(index[own[0]], index[own[-1]] + 1) for own in _stretches({s.date for s in scores}, index)]
    spanned = {day for day in index if any(index[day] in span for span in spans)}
    own = [row for row in earlier if row["path"] in paths]
    edited = [row for row in own if row["date"] in spanned]
    are_renamed = len(edited) >= SAME_SCORES and _records(edited) == _records(map(asdict, scores))
    if not (are_renamed or any(row["animal"] in animals for row in edited)):
        edited = []
    before, now = _by_day(earlier), _by_day(map(asdict, scores))
    mistyped = set(_in_wrong_year(before, now, index)) if calendar == "dates" else set()
    outdated = [row for row in earlier if row["date"] in mistyped and row["animal"] in animals]
    # A day after the sheet's new end was mistyped if its scores now stand on a day that had none.
    news = [stages for day, stages in now.items() if not stages.keys() & before.get(day, {}).keys()]
    redated = {
        day
        for day, stages in _by_day(own).items()
        if edited and index[day] >= spans[-1].stop and stages in news
    }
    return [*edited, *outdated, *(row for row in own if row["date"] in redated)]


def _records(rows: Iterable[Row]) -> Counter[frozenset]:
    """Each animal's days and stages, without its name."""
    by_animal = defaultdict(set)
    for row in rows:
        by_animal[row["animal"]].add((row["date"], row["stage"]))
    return Counter(map(frozenset, by_animal.values()))


def _in_wrong_year(before: Mapping[str, Day], now: Mapping[str, Day], index: Mapping[str, int]) -> list[str]:
    """The earlier days whose year was mistyped. The sheet gives their whole stretch in another year."""
    by_month_and_day = {day[5:]: stages for day, stages in now.items()}

    def is_given_again(day: str) -> bool:
        again = by_month_and_day.get(day[5:], {})
        is_to_come = day > date.today().isoformat()
        return day not in now and all(
            animal in again and (is_to_come or again[animal] == stage)
            for animal, stage in before[day].items()
        )

    return [day for days in _stretches(before, index) if all(map(is_given_again, days)) for day in days]


def _stretches(days: Iterable[str], index: Mapping[str, int]) -> list[list[str]]:
    stretches: list[list[str]] = []
    for day in sorted(days, key=index.__getitem__):
        if not stretches or index[day] - index[stretches[-1][-1]] > APART_DAYS:
            stretches.append([])
        stretches[-1].append(day)
    return stretches


def _by_day(rows: Iterable[Row]) -> dict[str, Day]:
    days: dict[str, Day] = defaultdict(dict)
    for row in rows:
        if row["stage"]:
            days[row["date"]][row["animal"]] = row["stage"]
    return dict(days)
