"""One image of a command, and what a study knows of the animal and day that it shows."""

from dataclasses import dataclass, field
from typing import Any

from gonadia.images.base import ImageInfo
from gonadia.images.sources import Source
from gonadia.sheets.samples import Values, day_in
from gonadia.sheets.spellings import name_key
from gonadia.study.store import Input, Study

FILE_NAME, TYPED = "its name", "typed"  # every other speaker is the path of a sheet

Statements = dict[str, Values]  # by speaker. Within one command, a later one outranks an earlier one.


@dataclass(frozen=True)
class Description:
    """The `values` of an image or an animal. `said` has what each speaker said last, to tell a repeat."""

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

    def updated(self, statements: Statements, insist: bool, is_renamed: bool = False) -> "Description":
        """Take in what is new in `statements`. An empty value takes a field away.

        With `insist`, a sheet holds even where it repeats itself. A file name that was never read before
        only fills gaps, unless the file `is_renamed`.
        """
        values, said = dict(self.values), self.said | statements
        for speaker, now in statements.items():
            before = self.said.get(speaker, {})
            for name in before.keys() - now.keys() - {"animal"}:
                if values.get(name) == before[name]:
                    values[name] = merged(said).get(name, "")
            if speaker == FILE_NAME:
                outranked = merged({other: own for other, own in statements.items() if other != speaker})
                gaps = now.keys() - merged(self.said).keys() - (set() if is_renamed else values.keys())
                news = [name for name in now if name in gaps or before.get(name, now[name]) != now[name]]
                news = [name for name in news if name not in outranked]
            elif insist or speaker == TYPED:
                news = list(now)
            else:  # a copy of a sheet, or the same one on another computer, only repeats it
                is_repeated = not before and now in self.said.values()
                news = [name for name in now if before.get(name) != now[name] and not is_repeated]
            values |= {name: now[name] for name in news}
        return Description({name: text for name, text in values.items() if text}, said)


@dataclass(eq=False)
class Picture:
    """A file of a command or one scene of it, or an input that the study has."""

    source: Source
    is_day: bool = False  # its date is a day of the animal's estrous cycle
    statements: Statements = field(default_factory=dict)  # of this command
    description: Description = field(default_factory=Description)
    # Read from its file. `Input` has fields of the same names.
    sha256: str = ""
    pixels: str = ""
    written_on: str = ""
    info: ImageInfo | None = None
    # What it is to the study.
    entry: Input | None = None  # the input with its pixels
    is_renamed: bool = False
    predecessor: Input | None = None  # an input with other pixels, whose file lay at its path
    is_retake: bool = False  # it shows the same sample as its predecessor, and takes that one's place

    @classmethod
    def of(cls, entry: Input, **more: Any) -> "Picture":
        """A stored input, with the file that the study knows."""
        more |= {"sha256": entry.sha256, "pixels": entry.pixels, "written_on": entry.written_on}
        return cls(entry.source, entry.is_day_of_cycle, entry=entry, **more)

    @property
    def file(self) -> str:
        return self.entry.file if self.entry else self.source.file

    @property
    def said(self) -> Values:
        return merged(self.statements)

    @property
    def earlier(self) -> Input | None:
        """The input whose names, description and options it takes over."""
        return self.entry or (self.predecessor if self.is_retake else None)


def merged(statements: Statements) -> Values:
    return {name: text for values in statements.values() for name, text in values.items()}


def sample_in(values: Values) -> tuple[str, str]:
    """The animal, whatever its spelling, and the day."""
    return name_key(values.get("animal", "")), day_in(values)


def contradicts(said: Values, known: Values) -> bool:
    """Whether both give an animal, or both a day, and these differ."""
    return any(a and b and a != b for a, b in zip(sample_in(said), sample_in(known), strict=True))


def stored_descriptions(study: Study) -> dict[int, Description]:
    """The description of each input that has an animal. Removed inputs and duplicates are among them."""
    found = {}
    for row in study.db.get("SELECT * FROM samples"):
        date = {"date": row["date"]} if row["date"] and row["date"] != day_in(row["other"]) else {}
        found[row["input"]] = Description({"animal": row["animal"]} | date | row["other"], row["said"])
    return found


def stored_pictures(study: Study, entries: list[Input]) -> list[Picture]:
    descriptions = stored_descriptions(study)
    return [Picture.of(entry, description=descriptions.get(entry.id, Description())) for entry in entries]


def store_description(study: Study, number: int, description: Description) -> None:
    """A description without an animal is not stored."""
    if description.animal:
        other = {name: text for name, text in description.values.items() if name not in ("animal", "date")}
        row = {"animal": description.animal, "date": description.date or None, "other": other}
        study.db.put("samples", row | {"input": number, "said": description.said})
