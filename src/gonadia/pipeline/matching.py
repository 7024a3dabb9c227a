"""Tell what each file of a command is to the study: a stored input, a copy of one, or a new picture.

A picture is known by its pixels. Its path, and the animal and day that it is given, settle what is left.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gonadia.analysis.calendar import calendar_of, day_indices
from gonadia.images.base import ImageInfo
from gonadia.images.sources import Source
from gonadia.sheets.samples import Values
from gonadia.sheets.spellings import name_key
from gonadia.study.descriptions import (
    FILE_NAME,
    Description,
    Statements,
    contradicts,
    day_in,
    merged,
    stored_descriptions,
)
from gonadia.study.originals import is_intact
from gonadia.study.records import REPLACED, input_type
from gonadia.study.relink import unlikeness
from gonadia.study.store import Input, Study


@dataclass(frozen=True)
class Picture:
    """A file of the command that could be read, or one scene of it."""

    source: Source
    sha256: str
    pixels: str
    info: ImageInfo
    written_on: str
    statements: Statements

    @property
    def said(self) -> Values:
        return merged(self.statements)


@dataclass(frozen=True)
class Match:
    picture: Picture
    entry: Input | None = None  # the stored input with its content
    is_copy: bool = False  # the file of `entry` is still where it was
    replaces: Input | None = None  # another picture of the same sample, which lay at its path
    follows: Input | None = None  # one that lay there, of a sample that may be another


def match_pictures(study: Study, job: str, pictures: Sequence[Picture]) -> list[Match]:
    """A match for each picture, in the order in which to store them."""
    return _Matcher(study, job, pictures).matches()


class _Matcher:
    def __init__(self, study: Study, job: str, pictures: Sequence[Picture]) -> None:
        self._pictures, self._is_day = pictures, input_type(job).is_day_of_cycle
        self._descriptions = defaultdict(Description, stored_descriptions(study))
        stored = [entry for entry in study.all_inputs() if entry.job == job]
        stored = sorted((entry for entry in stored if entry.removal != REPLACED), key=lambda entry: -entry.id)
        self._by_content, self._by_place = defaultdict(list), defaultdict(list)
        for entry in stored:
            self._by_content[entry.pixels, entry.scene].append(entry)
            self._by_place[entry.path, entry.scene].append(entry)
        duplicates = study.duplicates()
        known_days = {self._descriptions[entry.id].date for entry in stored if entry.id not in duplicates}
        self._new_days = {
            day_in(picture.said) for picture in pictures if not self._alike(picture)
        } - known_days
        self._hashes = {picture.source.path: picture.pixels for picture in pictures}
        self._taken: set[int] = set()

    def matches(self) -> list[Match]:
        found: dict[int, Match] = {}
        steps = (self._in_place, self._moved_as_it_was, self._moved, self._copied, self._new)
        for step in steps:
            for number, picture in enumerate(self._pictures):
                if number not in found and (match := step(picture)):
                    found[number] = match
                    if not match.is_copy and (taken := match.entry or match.replaces or match.follows):
                        self._taken.add(taken.id)
        # Duplicates are stored first, since a stopped run's new days would no longer tell them.
        order = sorted(found, key=lambda number: (not self._alike(self._pictures[number]), number))
        return _originals_first([found[number] for number in order])

    def _in_place(self, picture: Picture) -> Match | None:
        there = [entry for entry in self._alike(picture) if entry.path == picture.source.path]
        entry = min(there, key=lambda entry: not self._agrees(picture, entry), default=None)
        return Match(picture, entry) if entry and not self._is_left_over(picture, entry) else None

    def _moved_as_it_was(self, picture: Picture) -> Match | None:
        """Where a copy and its original have moved together, each must find its own input."""
        match = self._moved(picture)
        is_same = match and match.entry and match.entry.path.name == picture.source.path.name
        return match if is_same and match and match.entry and self._agrees(picture, match.entry) else None

    def _moved(self, picture: Picture) -> Match | None:
        gone = [
            entry
            for entry in self._alike(picture)
            if entry.id not in self._taken
            and not self._is_there(entry)
            and not self._is_left_over(picture, entry)
        ]
        gone.sort(
            key=lambda entry: (not self._agrees(picture, entry), unlikeness(entry.path, picture.source.path))
        )
        return Match(picture, gone[0]) if gone else None

    def _copied(self, picture: Picture) -> Match | None:
        """A copy under another name is an input of its own, unless the picture was removed."""
        alike = self._alike(picture)
        is_removed = all(entry.removal for entry in alike)
        for entry in sorted(alike, key=lambda entry: (bool(entry.removal), entry.id)):
            if self._agrees(picture, entry) and (is_removed or entry.path.name == picture.source.path.name):
                return Match(picture, entry, is_copy=True)
        return None

    def _new(self, picture: Picture) -> Match:
        source = picture.source
        there = [
            e for e in self._by_place[source.path, source.scene] if e.id not in self._taken and not e.removal
        ]
        if not there or self._alike(picture):  # a duplicate takes no picture's place
            return Match(picture)
        for entry in there:
            if self._is_same_sample(picture, entry):
                return Match(picture, replaces=entry)
        is_other = contradicts(picture.said, self._descriptions[there[0].id].values)
        return Match(picture, follows=None if is_other else there[0])

    def _alike(self, picture: Picture) -> list[Input]:
        return self._by_content[picture.pixels, picture.source.scene]

    def _is_there(self, entry: Input) -> bool:
        return self._hashes[entry.path] == entry.pixels if entry.path in self._hashes else is_intact(entry)

    def _agrees(self, picture: Picture, entry: Input) -> bool:
        """Whether the picture is given the input's animal and day, as they are or were once given."""
        description = self._descriptions[entry.id]
        before = [
            merged({s: description.said.get(s, {}) for s in picture.statements}),
            *description.said.values(),
        ]
        return not contradicts(picture.said, description.values) or _sample(picture.said) in map(
            _sample, before
        )

    def _is_left_over(self, picture: Picture, entry: Input) -> bool:
        """Whether an earlier day's photograph is given as a later day's, and not just dated anew.

        It is if its file was written on the earlier day, if it comes with the later day's first photographs,
        or if it comes in another folder under that folder's sheet.
        """
        then, now = self._descriptions[entry.id].date, day_in(picture.said)
        if not (self._is_day and then and now) or entry.removal or calendar_of(then) != calendar_of(now):
            return False
        if self._agrees(picture, entry) or (index := day_indices([then, now]))[now] <= index[then]:
            return False
        is_named = now == day_in(picture.statements.get(FILE_NAME, {}))
        is_elsewhere = not is_named and entry.path.parent != picture.source.path.parent
        return then == entry.written_on or now in self._new_days or is_elsewhere

    def _is_same_sample(self, picture: Picture, entry: Input) -> bool:
        """A smear that was written on another day is another day's, unless its name holds its date."""
        description, named = self._descriptions[entry.id], picture.statements.get(FILE_NAME, {})
        if day_in(named) and named == description.said.get(FILE_NAME) and self._agrees(picture, entry):
            return True
        is_same_day = not self._is_day or bool(day_in(named)) or picture.written_on == entry.written_on
        return is_same_day and _sample(picture.said) == _sample(description.values)


def _sample(values: Values) -> tuple[str, str]:
    return name_key(values.get("animal", "")), day_in(values)


def _originals_first(matches: list[Match]) -> list[Match]:
    """Of two inputs with one content the earlier counts: `M4.jpg` rather than `M4 (2).jpg`, and Monday's."""
    places = defaultdict(list)
    for place, match in enumerate(matches):
        if not match.entry:
            places[match.picture.pixels, match.picture.source.scene].append(place)
    ordered = list(matches)
    for own in (own for own in places.values() if len(own) > 1):
        days = [day_in(matches[place].picture.said) for place in own]
        index = day_indices(filter(None, days))
        ranks = {
            place: (
                index.get(day, len(days) + max(index.values(), default=0)),
                len(matches[place].picture.source.file),
            )
            for place, day in zip(own, days, strict=True)
        }
        first, *later = (matches[place] for place in sorted(own, key=ranks.__getitem__))
        for place, match in zip(
            own, [first, *(replace(m, replaces=None, follows=None) for m in later)], strict=True
        ):
            ordered[place] = match
    return ordered
