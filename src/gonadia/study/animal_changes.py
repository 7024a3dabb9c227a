"""Take in what one command says of animals, and refuse what would merge two of them or split one."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from gonadia.analysis.calendar import calendar_of
from gonadia.errors import GonadiaError, Remedy
from gonadia.sheets.cohorts import one_or_two
from gonadia.sheets.headings import folded, is_fixed_for_an_animal
from gonadia.sheets.samples import Values
from gonadia.sheets.spellings import name_key, one_animal_or_two
from gonadia.study.animal_names import by_name_key, lookalikes, same_animals
from gonadia.study.animals import Mention, animal_groups, awaited_animals, mentions, stored_scores
from gonadia.study.database import Row
from gonadia.study.descriptions import Description, merged
from gonadia.study.store import Study

_MOVING = Remedy("`gonadia report STUDY --sheet FILE` with the columns animal and group", "the page Animals")


class AnimalChanges:
    """Make it, use it and call `finish` within one transaction. `notes` gets lines for the summary.

    A command that `is_correction` holds even where it repeats what has since been changed.
    """

    def __init__(self, study: Study, notes: list[str], is_correction: bool = False) -> None:
        self._study, self.notes, self.is_correction = study, notes, is_correction
        self._before, self._known = list(mentions(study)), {*animal_groups(study), *study.removed_animals()}
        self._rows = {row["name"]: row for row in study.db.get("SELECT * FROM animals ORDER BY rowid")}
        self._groups: dict[str, dict[str, str]] = defaultdict(dict)  # as images and scores state them
        self.scored: set[tuple[str, str]] = set()  # the animal and day of each score of this command

    def spellings(self, names: Collection[str]) -> dict[str, str]:
        """The study's own name for each of `names` that only looks new."""
        found = same_animals(names, self._known | {name for name in self._rows if name.startswith("0")})
        self._note_spellings(found)
        return found

    def state_group(self, animal: str, group: str | None) -> None:
        """Note the group that an image or a score gives its animal."""
        if group:
            self._groups[animal].setdefault(folded(group), group)

    def finish(
        self,
        by_animal: Mapping[str, Values],
        source: str,
        coming: Sequence[Mention] = (),
        elsewhere: Collection[str] = (),
        may_change_cohort: bool = False,
        enrol: bool = False,
    ) -> None:
        """Store the animals' values, those of the sheet `source` among them, and check the result.

        The images `coming` are not stored yet. The animals `elsewhere` have images outside this command.
        With `enrol`, the animals of the sheet are in the study even without data.
        """
        scored = {
            score.animal
            for score in stored_scores(self._study)
            if (score.animal, score.date) not in self.scored
        }
        elsewhere = {*elsewhere, *scored}
        after = [*mentions(self._study), *coming]
        removed = self._study.removed_animals()
        names = {*animal_groups(self._study), *removed, *(mention.animal for mention in coming)}
        self._adopt_waiting_rows(names)
        listed = self._with_study_spellings(by_animal, names)
        for animal, values in listed.items():
            self._describe(animal, source, values)
            if enrol:
                self._rows[animal]["enrolled"] = True
                names.add(animal)
        for animal, groups in self._groups.items():
            self._regroup(animal, groups, animal in elsewhere, "group" in listed.get(animal, {}))
        for row in self._rows.values():
            self._study.db.put("animals", row)
        given = {*listed, *(mention.animal for mention in coming), *(animal for animal, _ in self.scored)}
        self.notes.extend(f"Animal {name} was removed, and stays out." for name in sorted(given & removed))
        if pairs := lookalikes(names, self._known):
            raise self._refusal(one_animal_or_two(pairs))
        self._check(after, may_change_cohort)

    def _note_spellings(self, found: Mapping[str, str]) -> None:
        if found:
            pairs = ", ".join(f"{name} as {own}" for name, own in sorted(found.items()))
            self.notes.append(f"Read as animals of the study: {pairs}.")

    def _adopt_waiting_rows(self, names: set[str]) -> None:
        """A sheet of animals may have come before an animal's first image, and have spelled it otherwise."""
        waiting = by_name_key(self._rows.keys() - names)
        for name in sorted(names - self._rows.keys()):
            if len(alike := waiting.pop(name_key(name), [])) == 1:
                self._study.db.execute("DELETE FROM animals WHERE name = ?", alike)
                self._rows[name] = self._rows.pop(alike[0]) | {"name": name}

    def _with_study_spellings(self, by_animal: Mapping[str, Values], names: set[str]) -> dict[str, Values]:
        """A row per animal adds no animal to a count, so it may spell one in any way that is clear."""
        by_key, listed = by_name_key(names | self._rows.keys()), by_name_key(by_animal)
        found = {
            name: alike[0]
            for name in by_animal
            if len(alike := by_key.get(name_key(name), [])) == len(listed[name_key(name)]) == 1
            and alike[0] != name
        }
        self._note_spellings(found)
        return {found.get(name, name): values for name, values in by_animal.items()}

    def _row(self, animal: str) -> Row:
        new = {"name": animal, "other": {}, "said": {}, "stated_groups": [], "enrolled": False}
        return self._rows.setdefault(animal, new)

    def _describe(self, animal: str, source: str, values: Values) -> None:
        row, values = self._row(animal), {name: text for name, text in values.items() if name != "date"}
        now = Description(row["other"], row["said"]).updated({source: values}, self.is_correction)
        for name in sorted(row["other"].keys() | now.values.keys()):
            if row["other"].get(name) != now.values.get(name):
                self._study.history.changed(
                    f"animal {animal}", name, row["other"].get(name), now.values.get(name)
                )
                self._clear_from_data(animal, name)
        row |= {"other": now.values, "said": now.said}
        if "group" in values and folded(values["group"]) != folded(now.values.get("group", "")):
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
        current, stated = row["other"].get("group", ""), {folded(group) for group in row["stated_groups"]}
        others = [group for key, group in groups.items() if key != folded(current)]
        news = [group for group in others if folded(group) not in stated]
        row["stated_groups"] += [group for key, group in groups.items() if key not in stated]
        if is_listed or not others:
            return
        is_settled = len(groups) == 1 and not (current and is_elsewhere)
        is_outranked = "group" in merged(row["said"])
        if is_settled and (self.is_correction or (news and not is_outranked)):
            self._study.history.changed(f"animal {animal}", "group", current, others[0])
            row |= {"other": row["other"] | {"group": others[0]}, "stated_groups": others}
        elif news and not is_settled:
            first = current or next(group for group in others if group != news[0])
            raise self._refusal(
                f"animal {animal} would be in the groups {first} and {news[0]}. "
                "Give each animal a name of its own, or move it by " + _MOVING
            )
        elif news or self.is_correction:
            self._note_kept(animal, others[0])

    def _note_kept(self, animal: str, group: str) -> None:
        kept = self._rows[animal]["other"].get("group", "no group")
        self.notes.append(f"Animal {animal} stays in {kept}, not {group}. To move it, use " + _MOVING + ".")

    def _check(self, after: list[Mention], may_change_cohort: bool) -> None:
        for _, (a, b) in self._new_conflicts(after, lambda m: _spelling(m.other.get("period", ""))):
            raise self._refusal(f"{b!r} and {a!r} may be one period or two; spell them alike or apart")
        for animal, (a, b) in self._new_conflicts(after, lambda m: (m.animal, m.day and calendar_of(m.day))):
            raise self._refusal(f"animal {animal} would have both {a} and {b}; use one kind")
        names = set() if may_change_cohort else {name for mention in after for name in mention.other}
        for name in sorted(filter(is_fixed_for_an_animal, names)):
            self._check_fixed(after, name)

    def _check_fixed(self, after: list[Mention], name: str) -> None:
        for animal, (a, b) in self._new_conflicts(after, lambda m: (m.animal, folded(m.other.get(name, "")))):
            both = f"be in the cohorts {a} and {b}" if name == "cohort" else f"have both {name} {a} and {b}"
            raise self._refusal(
                f"animal {animal} would {both}. "
                + one_or_two(shlex.quote(f"animal={name}+HEADING"), "animal=HEADING")
            )

    def _new_conflicts(
        self, after: list[Mention], pair_of: Callable[[Mention], tuple[str, str | None]]
    ) -> list[tuple[str, list[str]]]:
        """The keys that this command gives a second value, each with two of its values."""
        before, now = _values_by_key(map(pair_of, self._before)), _values_by_key(map(pair_of, after))
        return [
            (key, [values[0], values[-1]])
            for key, values in now.items()
            if len(values) > 1 and set(values) - set(before.get(key, ()))
        ]

    def _refusal(self, cause: str) -> GonadiaError:
        return GonadiaError(f"{self._study.folder}: " + cause)


def drop_animals(study: Study, names: Iterable[str]) -> None:
    """Take out enrolled animals. One that has data goes with its data."""
    for name in names:
        if name not in awaited_animals(study):
            cause = (
                "it has images or scores; remove those" if name in animal_groups(study) else "there is none"
            )
            raise GonadiaError(f"animal {name}: {cause}")
        study.db.execute("UPDATE animals SET enrolled = 0 WHERE name = ?", (name,))
        study.history.log(f"animal {name}", "remove")


def _spelling(name: str) -> tuple[str, str]:
    return folded(name), name


def _values_by_key(pairs: Iterable[tuple[str, str | None]]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for key, value in dict.fromkeys(pairs):
        if value:
            found[key].append(value)
    return found
