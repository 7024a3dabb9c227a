"""Take images, scores, sheets and animals out of every result, and put them back. Nothing is deleted."""

from dataclasses import replace
from pathlib import Path

from gonadia.analysis.calendar import calendar_of
from gonadia.errors import GonadiaError
from gonadia.options import PathLike, absolute
from gonadia.sheets.dates import read_days
from gonadia.sheets.spellings import name_key
from gonadia.study.animals import animal_groups
from gonadia.study.identity.lookup import inputs_named
from gonadia.study.identity.picture import Description, stored_descriptions
from gonadia.study.records import REMOVED
from gonadia.study.scores import BY_ITSELF, WITH_SHEET, cover_scores, score_name
from gonadia.study.store import Input, Row, Study


class Removal:
    """Takes things out, or with `removing` false puts them back. Use it within one transaction.

    What is out or back already may be named too, so that a command that was stopped can be repeated.
    """

    def __init__(self, study: Study, removing: bool) -> None:
        self._study, self._removing, self._action = study, removing, "remove" if removing else "restore"
        self._descriptions = stored_descriptions(study)

    def animal(self, text: str) -> None:
        """If an animal is put back that was not removed as a whole, its images and scores come back."""
        study, removed, scores = self._study, self._study.removed_animals(), self._scores()
        known = {*animal_groups(study), *removed, *(row["animal"] for row in scores)}
        if not (names := _called(text, known | {own.animal for own in self._descriptions.values()})):
            raise GonadiaError(f"--animal {text}: the study has no such animal")
        for name in names:
            if self._removing != (name in removed):
                if self._removing:
                    study.db.put("removed_animals", {"name": name})
                else:
                    study.db.execute("DELETE FROM removed_animals WHERE name = ?", (name,))
                study.history.log(f"animal {name}", self._action)
            elif not (self._removing or self._is_just_back(name)):
                for entry in study.inputs(removed=True):
                    if entry.removal == REMOVED and self._description(entry).animal == name:
                        self._image(entry)
                for row in (row for row in scores if row["animal"] == name):
                    self._score(row, BY_ITSELF)

    def file(self, file: PathLike) -> None:
        """An image, a sheet of scores, or a file that failed and is to be cleared from the report."""
        study, path = self._study, Path(file).resolve()
        scores = study.db.get("SELECT * FROM scores")
        scores = [row for row in scores if row["path"] == path or row["path"].name == file]
        if len(sheets := {row["path"] for row in scores}) > 1:
            raise GonadiaError(f"{file} could be {' or '.join(sorted(map(str, sheets)))}")
        failures = study.failures() if self._removing else []
        failed = [row["path"] for row in failures if row["file"] == file or row["path"] == absolute(file)]
        images = inputs_named(study, file, removed_first=not self._removing)
        if not (images or scores or failed):
            raise GonadiaError(f"{file}: the study has no such image or sheet of scores")
        for own in failed:
            study.forget_failed_file(own)
        for entry in images:
            self._image(entry)
        for row in scores:
            if not (self._removing and row["removed"] == BY_ITSELF):
                self._score(row, WITH_SHEET)
        cover_scores(study)

    def score(self, text: str) -> None:
        """One score by eye, given as `ANIMAL:DAY`."""
        animal, colon, day = map(str.strip, text.rpartition(":"))
        if not (animal and colon and day):
            raise GonadiaError(f"--score {text}: write ANIMAL:DAY, as in M4:2026-03-16")
        if calendar_of(day) != "dates without a year":  # which is taken as days.csv has it
            day = read_days({text: day}, lambda _, cause: GonadiaError(f"--score {text}: {cause}"))[text]
        scores = self._scores()
        names = _called(animal, {row["animal"] for row in scores})
        if not (found := [row for row in scores if row["animal"] in names and row["date"] == day]):
            raise GonadiaError(f"--score {text}: the study has no such score")
        for row in found:
            self._score(row, BY_ITSELF)

    def _image(self, entry: Input) -> None:
        if self._removing != bool(entry.removal):
            self._study.update(replace(entry, removal=REMOVED if self._removing else ""))
            self._study.history.log(entry.file, self._action, was=str(self._description(entry)))
        elif not self._removing:
            self._refuse_if_out(entry.file, self._description(entry).animal)

    def _score(self, row: Row, how: int) -> None:
        self._study.db.put("scores", row | {"removed": how if self._removing else 0})
        if row["stage"] and self._removing != bool(row["removed"]):
            self._study.history.log(score_name(row), self._action, was=row["stage"])
        elif not (self._removing or row["removed"]) and how == BY_ITSELF:
            self._refuse_if_out(score_name(row), row["animal"])

    def _refuse_if_out(self, name: str, animal: str) -> None:
        if animal in self._study.removed_animals():
            raise GonadiaError(f"{name}: it is out with its animal; put back the animal {animal}")

    def _scores(self) -> list[Row]:
        return self._study.db.get("SELECT * FROM scores WHERE NOT is_covered")

    def _is_just_back(self, animal: str) -> bool:
        """Whether it was put back after the last removal, so that this command only repeats that."""
        query = "SELECT action FROM history WHERE action = 'remove' OR (action, subject) = ('restore', ?)"
        return self._study.db.get(f"{query} ORDER BY id", f"animal {animal}")[-1:] == [{"action": "restore"}]

    def _description(self, entry: Input) -> Description:
        return self._descriptions.get(entry.id, Description())


def _called(animal: str, names: set[str]) -> list[str]:
    return [animal] if animal in names else sorted(own for own in names if name_key(own) == name_key(animal))


def removed_rows(study: Study) -> list[Row]:
    """Each animal, image and score that is out, with who took it out."""
    descriptions = stored_descriptions(study)
    rows: list[Row] = [
        {"name": f"animal {name}", "kind": "animal", "animal": name}
        for name in sorted(study.removed_animals())
    ]
    rows += [
        {"name": entry.file, "kind": entry.noun}
        | ({"animal": own.animal, "date": own.date or None} if (own := descriptions.get(entry.id)) else {})
        for entry in study.inputs(removed=True)
    ]
    rows += [
        {"name": score_name(row), "kind": "score", "animal": row["animal"], "date": row["date"]}
        for row in study.db.get("SELECT * FROM scores WHERE removed OR animal IN removed_animals")
        if row["stage"] and not row["is_covered"]
    ]
    steps = {
        step["now"] or step["subject"]: {"who": step["who"], "when": step["made"], "why": step["why"]}
        for step in study.history.rows()
        if step["action"] in ("remove", "replace")
    }
    return [row | steps.get(f"animal {row.get('animal')}", {}) | steps.get(row["name"], {}) for row in rows]
