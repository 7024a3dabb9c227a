"""What a study knows of an image or an animal, and how file names and sheets change that.

A value is what was said last. A daily command repeats its pattern and its sheet, and that says nothing anew,
so it undoes no correction. To tell the two apart, a description keeps what each source said before.
"""

from dataclasses import dataclass, field

from gonadia.sheets.dates import study_day
from gonadia.sheets.samples import Values
from gonadia.sheets.spellings import name_key
from gonadia.study.store import Study

FILE_NAME, TYPED = "its name", "typed"  # every other source is the path of a sheet

Statements = dict[str, Values]  # by source. Of one command's, a later one outranks an earlier one.


@dataclass(frozen=True)
class Description:
    values: Values = field(default_factory=dict)
    said: Statements = field(default_factory=dict)

    @property
    def animal(self) -> str:
        return self.values.get("animal", "")

    @property
    def date(self) -> str:
        return day_in(self.values)

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.animal, self.date)))

    def updated(
        self, statements: Statements, insist: bool = False, is_new_name: bool = False
    ) -> "Description":
        """Take in what is new in `statements`. An empty value takes a field away.

        With `insist`, a sheet holds even where it repeats itself. A file name that was never read before
        only fills gaps, unless `is_new_name`.
        """
        values, said = dict(self.values), self.said | statements
        for source, now in statements.items():
            before = self.said.get(source, {})
            for name in before.keys() - now.keys() - {"animal"}:
                if values.get(name) == before[name]:
                    values[name] = merged(said).get(name, "")
            if source == FILE_NAME:
                outranked = merged({other: own for other, own in statements.items() if other != source})
                by_sheets = merged(self.said)
                news = [name for name in now if before.get(name, now[name]) != now[name]]
                news += [
                    name for name in now if name not in by_sheets and (is_new_name or name not in values)
                ]
                news = [name for name in news if name not in outranked]
            elif insist or source == TYPED:
                news = list(now)
            else:  # a copy of a sheet, or the same one on another computer, only repeats it
                is_repeated = not before and now in self.said.values()
                news = [name for name in now if before.get(name) != now[name] and not is_repeated]
            values |= {name: now[name] for name in news}
        return Description({name: text for name, text in values.items() if text}, said)


def merged(statements: Statements) -> Values:
    return {name: text for values in statements.values() for name, text in values.items()}


def day_in(values: Values) -> str:
    return values.get("date") or study_day(values.get("day", "")) or ""


def contradicts(said: Values, known: Values) -> bool:
    """Whether `said` gives another animal or day than `known`. A value that either lacks is no other."""
    animals = [name_key(values.get("animal", "")) for values in (said, known)]
    return any(all(pair) and pair[0] != pair[1] for pair in (animals, [day_in(said), day_in(known)]))


def stored_descriptions(study: Study) -> dict[int, Description]:
    """By input, those that are removed or duplicates among them."""
    found = {}
    for row in study.db.get("SELECT * FROM samples"):
        date = {"date": row["date"]} if row["date"] and row["date"] != day_in(row["other"]) else {}
        found[row["input"]] = Description({"animal": row["animal"]} | date | row["other"], row["said"])
    return found


def store_description(study: Study, number: int, description: Description) -> None:
    """An image without an animal has no description."""
    if description.animal:
        other = {name: text for name, text in description.values.items() if name not in ("animal", "date")}
        row = {"animal": description.animal, "date": description.date or None, "other": other}
        study.db.put("samples", row | {"input": number, "said": description.said})
