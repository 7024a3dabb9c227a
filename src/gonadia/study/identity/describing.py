"""Store what a command says of its images and animals. Refuse what would merge two animals, or split one."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from gonadia.analysis.calendar import calendar_of
from gonadia.errors import GonadiaError, Remedy
from gonadia.sheets.cohorts import one_or_two
from gonadia.sheets.headings import folded, is_fixed_for_an_animal
from gonadia.sheets.samples import Sample, Values
from gonadia.sheets.spellings import (
    by_name_key,
    group_key,
    lookalikes,
    name_key,
    one_animal_or_two,
    same_animals,
)
from gonadia.study.animals import animal_groups, mentions, stored_scores
from gonadia.study.identity.picture import (
    Description,
    Picture,
    contradicts,
    merged,
    store_description,
    stored_descriptions,
)
from gonadia.study.identity.told import Told
from gonadia.study.store import Row, Study

_MOVING = Remedy("`gonadia report STUDY --sheet FILE` with the columns animal and group", "the page Animals")
_NAMED = 6  # images in a note


class Describing:
    """Make it before a command's changes, and call `finish` after them, all within one transaction.

    `notes` gets lines for the summary. A command that `is_correction` holds even where it repeats itself.
    """

    def __init__(self, study: Study, notes: list[str], is_correction: bool = False) -> None:
        self._study, self.notes, self._is_correction = study, notes, is_correction
        self._before, self._known = mentions(study), {*animal_groups(study), *study.removed_animals()}
        self._rows = {row["name"]: row for row in study.db.get("SELECT * FROM animals ORDER BY rowid")}
        self._groups: dict[str, dict[str, str]] = defaultdict(dict)  # as images and scores state them
        self.scored: set[tuple[str, str]] = set()  # the animal and day of each score of this command

    def spellings(self, names: Collection[str]) -> dict[str, str]:
        """The study's own name for each of `names` that only looks new."""
        waiting = {name for name in self._rows if name.startswith("0")}
        return self._noted(same_animals(names, self._known | waiting))

    def state_group(self, animal: str, group: str | None) -> None:
        """Note the group that an image or a score gives its animal."""
        if group:
            self._groups[animal].setdefault(group_key(group), group)

    def finish(self, told: Told, enrol: bool = False) -> None:
        """Give each picture its description, store those of stored inputs and of animals, and check them.

        With `enrol`, the animals of the sheet are in the study even before they have an image or a score.
        """
        study, coming = self._study, self._describe_pictures(told)
        after, removed = [*mentions(study), *coming], study.removed_animals()
        names = {*animal_groups(study), *removed, *(mention.animal for mention in coming)}
        listed, elsewhere = self._listed(told.sheet.by_animal, names), self._with_other_data(told.pictures)
        for animal, values in listed.items():
            self._describe_animal(animal, told.speaker, values)
            if enrol:
                self._rows[animal]["enrolled"] = True
                names.add(animal)
        for animal, groups in self._groups.items():
            self._regroup(animal, groups, animal in elsewhere, "group" in listed.get(animal, {}))
        for row in self._rows.values():
            study.db.put("animals", row)
        given = {*listed, *(mention.animal for mention in coming), *(animal for animal, _ in self.scored)}
        self.notes.extend(f"Animal {name} was removed, and stays out." for name in sorted(given & removed))
        if pairs := lookalikes(names, self._known):
            raise self._refusal(one_animal_or_two(pairs))
        self._check(after, told.sheet.is_animal_chosen)

    def _describe_pictures(self, told: Told) -> list[Sample]:
        """Returns what the pictures that are not stored yet will say of their animals."""
        stored, coming, kept = stored_descriptions(self._study), [], []
        spellings = self.spellings({picture.said.get("animal", "") for picture in told.pictures} - {""})
        for picture in told.pictures:
            before, said = (
                stored.get(picture.earlier.id if picture.earlier else 0, Description()),
                picture.said,
            )
            now = before.updated(picture.statements, self._is_correction, picture.is_renamed)
            values = {name: text for name, text in now.values.items() if name != "group"}
            values |= {"animal": spellings[now.animal]} if now.animal in spellings else {}
            own = picture.description = replace(now, values=values)
            if picture.entry and own != before:
                for name, was in before.values.items():
                    self._study.history.changed(picture.file, name, was, values.get(name))
                store_description(self._study, picture.entry.id, own)
            if not own.animal or (picture.entry and picture.entry.removal):
                continue
            if name_key(said.get("animal", now.animal)) in map(name_key, (now.animal, own.animal)):
                self.state_group(own.animal, said.get("group"))
            if told.speaker in picture.statements and contradicts(said, now.values):
                kept.append(f"{picture.file} ({own})")
            if not picture.entry:
                coming.append(Sample(own.animal, own.date if picture.is_day else None, values))
        if kept:
            more = f" and {len(kept) - _NAMED:,} more" if len(kept) > _NAMED else ""
            self.notes.append(
                f"Kept as corrected, though the sheet still says otherwise: {'; '.join(kept[:_NAMED])}{more}."
                + Remedy(" `gonadia report STUDY --sheet FILE` makes a sheet hold again.")
            )
        return coming

    def _with_other_data(self, pictures: Sequence[Picture]) -> set[str]:
        """The animals that have images or scores of which this command says nothing."""
        given = {picture.earlier.id for picture in pictures if picture.earlier and picture.statements}
        scored = {
            own.animal for own in stored_scores(self._study) if (own.animal, own.date) not in self.scored
        }
        return scored | {own.animal for number, own in self._study.samples().items() if number not in given}

    def _listed(self, by_animal: Mapping[str, Values], names: set[str]) -> dict[str, Values]:
        """The sheet's rows per animal, under the `names` that images and scores give these animals.

        Such a row adds no animal to a count, so it may spell one in any way that is clear. That also holds
        for a stored row that came before its animal's first image.
        """
        waiting = by_name_key(self._rows.keys() - names)
        for name in sorted(names - self._rows.keys()):
            if len(alike := waiting.pop(name_key(name), [])) == 1:
                self._study.db.execute("DELETE FROM animals WHERE name = ?", alike)
                self._rows[name] = self._rows.pop(alike[0]) | {"name": name}
        known = by_name_key(names | self._rows.keys())
        pairs = ((own, known.get(key, [])) for key, own in by_name_key(by_animal).items())
        found = self._noted({a[0]: b[0] for a, b in pairs if len(a) == len(b) == 1 and a != b})
        return {found.get(name, name): values for name, values in by_animal.items()}

    def _noted(self, spellings: dict[str, str]) -> dict[str, str]:
        if spellings:
            pairs = ", ".join(f"{name} as {own}" for name, own in sorted(spellings.items()))
            self.notes.append(f"Read as animals of the study: {pairs}.")
        return spellings

    def _row(self, animal: str) -> Row:
        new = {"name": animal, "other": {}, "said": {}, "stated_groups": [], "enrolled": False}
        return self._rows.setdefault(animal, new)

    def _describe_animal(self, animal: str, speaker: str, values: Values) -> None:
        row, values = self._row(animal), {name: text for name, text in values.items() if name != "date"}
        now = Description(row["other"], row["said"]).updated({speaker: values}, self._is_correction)
        for name in sorted(row["other"].keys() | now.values.keys()):
            if (was := row["other"].get(name)) != now.values.get(name):
                self._study.history.changed(f"animal {animal}", name, was, now.values.get(name))
                self._clear_from_data(animal, name)
        row |= {"other": now.values, "said": now.said}
        if "group" in values and group_key(values["group"]) != group_key(now.values.get("group", "")):
            self._note_kept(animal, values["group"])

    def _clear_from_data(self, animal: str, name: str) -> None:
        """An image's or a score's own value would hide its animal's new one."""
        for table in ("samples", "scores"):
            for row in self._study.db.get(f"SELECT * FROM {table} WHERE animal = ?", animal):
                if row["other"].pop(name, None):
                    self._study.db.put(table, row)

    def _regroup(self, animal: str, groups: dict[str, str], is_elsewhere: bool, is_listed: bool) -> None:
        """Images and scores move an animal only if the command has all of them, and they agree."""
        row = self._row(animal)
        current, stated = row["other"].get("group", ""), {group_key(group) for group in row["stated_groups"]}
        others = [group for key, group in groups.items() if key != group_key(current)]
        news = [group for group in others if group_key(group) not in stated]
        row["stated_groups"] += [group for key, group in groups.items() if key not in stated]
        if is_listed or not others:
            return
        is_settled = len(groups) == 1 and not (current and is_elsewhere)
        is_outranked = "group" in merged(row["said"])
        if is_settled and (self._is_correction or (news and not is_outranked)):
            self._study.history.changed(f"animal {animal}", "group", current, others[0])
            row |= {"other": row["other"] | {"group": others[0]}, "stated_groups": others}
        elif news and not is_settled:
            first = current or next(group for group in others if group != news[0])
            raise self._refusal(
                f"animal {animal} would be in the groups {first} and {news[0]}. "
                "Give each animal a name of its own, or move it by " + _MOVING
            )
        elif news or self._is_correction:
            self._note_kept(animal, others[0])

    def _note_kept(self, animal: str, group: str) -> None:
        kept = self._rows[animal]["other"].get("group", "no group")
        self.notes.append(f"Animal {animal} stays in {kept}, not {group}. To move it, use " + _MOVING + ".")

    def _check(self, after: list[Sample], may_change_cohort: bool) -> None:
        """Refuse what this command gives a second spelling, a second kind of day, or a second cohort."""

        def conflicts(pair_of: Callable[[Sample], tuple[str, str | None]]) -> list[tuple[str, str, str]]:
            before, now = _by_key(map(pair_of, self._before)), _by_key(map(pair_of, after))
            twice = {key: own for key, own in now.items() if len(own) > 1 and set(own) - set(before[key])}
            return [(key, values[0], values[-1]) for key, values in twice.items()]

        for _, a, b in conflicts(
            lambda own: (group_key(own.other.get("period", "")), own.other.get("period"))
        ):
            raise self._refusal(f"{b!r} and {a!r} may be one period or two; spell them alike or apart")
        for animal, a, b in conflicts(lambda own: (own.animal, own.date and calendar_of(own.date))):
            raise self._refusal(f"animal {animal} would have both {a} and {b}; use one kind")
        names = set() if may_change_cohort else {name for mention in after for name in mention.other}
        for name in sorted(filter(is_fixed_for_an_animal, names)):
            for animal, a, b in conflicts(lambda own: (own.animal, folded(own.other.get(name, "")))):  # noqa: B023
                both = "be in the cohorts" if name == "cohort" else f"have both {name}"
                advice = one_or_two(shlex.quote(f"animal={name}+HEADING"), "animal=HEADING")
                raise self._refusal(f"animal {animal} would {both} {a} and {b}. " + advice)

    def _refusal(self, cause: str) -> GonadiaError:
        return GonadiaError(f"{self._study.folder}: " + cause)


def describe_inputs(study: Study, told: Told, notes: list[str], is_correction: bool) -> None:
    """Store what is told of images that the study has. Each must have an animal afterwards."""
    Describing(study, notes, is_correction).finish(told)
    for picture in told.pictures:
        if not picture.description.animal:
            raise GonadiaError(f"{picture.file}: nothing gives it an animal")


def _by_key(pairs: Iterable[tuple[str, str | None]]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for key, value in dict.fromkeys(pairs):
        if value:
            found[key].append(value)
    return found
