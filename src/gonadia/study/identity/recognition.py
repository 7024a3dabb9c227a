"""Tell what each file of a command is to the study: a stored input, a copy of one, or a new picture."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gonadia.analysis.calendar import calendar_of, day_indices
from gonadia.images.joined import channel_paths
from gonadia.images.sources import Source
from gonadia.study.identity.naming import Names, is_named_after
from gonadia.study.identity.picture import (
    FILE_NAME,
    Description,
    Picture,
    contradicts,
    day_in,
    merged,
    sample_in,
    stored_descriptions,
)
from gonadia.study.input_files import forget_drawings, shelve_overlays
from gonadia.study.records import REPLACED, ImageFacts
from gonadia.study.store import Input, Study

_MIN_CELLS, _CELLS_COMPARED = 8, 2000


def as_whole_images(study: Study, job: str, pictures: Sequence[Picture]) -> list[Picture]:
    """The file of one channel stands for the stored image that it is part of, and does not replace it."""
    stored = (entry for entry in study.inputs() if entry.job == job)
    joined = {path: entry for entry in stored for path in channel_paths(entry.path, entry.channel_files)}
    by_place: dict[tuple[Path, int], Picture] = {}
    for picture in pictures:
        whole = joined.get(picture.source.path)
        if whole and set(picture.source.channel_files) < set(whole.channel_files) and whole.is_intact():
            picture.source = whole.source
        by_place.setdefault((picture.source.path, picture.source.scene), picture)
    return list(by_place.values())


def recognise(study: Study, job: str, pictures: Sequence[Picture], copies: dict[str, str]) -> list[Picture]:
    """Find each picture's input or predecessor, and store the new places and names of moved files.

    Returns one picture for each input, in the order in which to store them. `copies` gets the name of each
    copy, with that of its input.
    """
    # An input may be known only by its file so far, or have been read with other names for its channels.
    met = {(picture.sha256, picture.source.scene): picture.pixels for picture in pictures}
    for entry in study.of_job(job):
        if (pixels := met.get((entry.sha256, entry.scene), entry.pixels)) != entry.pixels:
            study.update(replace(entry, pixels=pixels))
    matcher = _Matcher(study, job, pictures)
    pictures, found = matcher.in_order(), dict[Picture, Input]()
    for rule in (matcher.in_place, matcher.moved_as_it_was, matcher.moved):
        for picture in pictures:
            if picture not in found and (own := rule(picture)):
                found[picture] = own
                matcher.taken.add(own.id)
    _follow_moves(study, found)
    recognised = []
    for picture in pictures:
        if picture in found:
            recognised.append(picture)
        elif original := matcher.copied(picture):
            if not original.removal:
                copies[Source(picture.source.path, 2, original.scene).file] = original.file
            if original.id not in matcher.taken:  # its own file, or an earlier copy, is not in this command
                matcher.taken.add(original.id)
                recognised.append(Picture.of(original, statements=picture.statements, info=picture.info))
        else:
            matcher.find_predecessor(picture)
            recognised.append(picture)
    return recognised


def unlikeness(path: Path, other: Path) -> list[bool]:
    """A sorting key that puts first the paths with the same name, in folders of the same names."""
    return [a != b for a, b in zip(path.parts[::-1], other.parts[::-1], strict=False)]


class _Matcher:
    """Each rule returns the input that a picture is by that rule, or None."""

    def __init__(self, study: Study, job: str, pictures: Sequence[Picture]) -> None:
        self.taken: set[int] = set()  # the inputs that have found their picture
        self._pictures, self._known = pictures, defaultdict(Description, stored_descriptions(study))
        stored = [entry for entry in study.of_job(job) if entry.removal != REPLACED]
        self._replaced = [entry for entry in study.of_job(job) if entry.removal == REPLACED]
        self._by_content, self._by_place = defaultdict(list), defaultdict(list)
        for entry in sorted(stored, key=lambda entry: -entry.id):
            self._by_content[entry.pixels, entry.scene].append(entry)
            self._by_place[entry.path, entry.scene].append(entry)
        duplicates = study.duplicates()
        known_days = {self._known[entry.id].date for entry in stored if entry.id not in duplicates}
        self._new_days = {day_in(own.said) for own in pictures if not self._alike(own)} - known_days
        self._pixels_at = {picture.source.path: picture.pixels for picture in pictures}
        self._new_content: set[tuple[str, int]] = set()

    def in_order(self) -> list[Picture]:
        """Of equal pictures the first one counts: Monday's and not Tuesday's, `M4.jpg` and not `M4 (2).jpg`.

        Known pixels come before all new ones. After a stop, the days would no longer be new.
        """
        days = day_indices(filter(None, (day_in(own.said) for own in self._pictures)))
        places: dict[str, int] = {}
        for place, picture in enumerate(self._pictures):
            places.setdefault(picture.pixels, place)

        def rank(own: Picture) -> tuple[float, ...]:
            day = days.get(day_in(own.said), np.inf)
            return not self._alike(own), places[own.pixels], own.source.scene, day, len(own.source.file)

        return sorted(self._pictures, key=rank)

    def in_place(self, picture: Picture) -> Input | None:
        there = [entry for entry in self._alike(picture) if entry.path == picture.source.path]
        entry = min(there, key=lambda entry: not self._agrees(picture, entry), default=None)
        return entry if entry and not self._is_left_over(picture, entry) else None

    def moved_as_it_was(self, picture: Picture) -> Input | None:
        """Where a copy and its original have moved together, each must find its own input."""
        entry = self.moved(picture)
        is_same = entry and entry.path.name == picture.source.path.name and self._agrees(picture, entry)
        return entry if is_same else None

    def moved(self, picture: Picture) -> Input | None:
        free = (entry for entry in self._alike(picture) if entry.id not in self.taken)
        gone = [entry for entry in free if not (self._is_there(entry) or self._is_left_over(picture, entry))]
        gone.sort(key=lambda own: (not self._agrees(picture, own), unlikeness(own.path, picture.source.path)))
        return gone[0] if gone else None

    def copied(self, picture: Picture) -> Input | None:
        """A copy under another name is an input of its own, unless the picture was removed or replaced.

        A replaced picture comes back only if it is put in the place of an input again.
        """
        alike, source = self._alike(picture), picture.source
        if not (alike or self._by_place[source.path, source.scene]):
            alike = [
                own for own in self._replaced if own.pixels == picture.pixels and own.path != source.path
            ]
        is_removed = all(entry.removal for entry in alike)
        for entry in sorted(alike, key=lambda entry: (bool(entry.removal), entry.id)):
            if self._agrees(picture, entry) and (is_removed or entry.path.name == source.path.name):
                return entry
        return None

    def find_predecessor(self, picture: Picture) -> None:
        """A duplicate has none, and nor has a picture that is given another animal or day."""
        source, content = picture.source, (picture.pixels, picture.source.scene)
        if self._alike(picture) or content in self._new_content:
            return
        self._new_content.add(content)
        there = self._by_place[source.path, source.scene]
        there = [entry for entry in there if entry.id not in self.taken and not entry.removal]
        if retaken := [entry for entry in there if self._is_same_sample(picture, entry)]:
            picture.predecessor, picture.is_retake = retaken[0], True
        elif there and not contradicts(picture.said, self._known[there[0].id].values):
            picture.predecessor = there[0]

    def _alike(self, picture: Picture) -> list[Input]:
        return self._by_content[picture.pixels, picture.source.scene]

    def _is_there(self, entry: Input) -> bool:
        pixels = self._pixels_at.get(entry.path)
        return pixels == entry.pixels if pixels else entry.is_intact()

    def _agrees(self, picture: Picture, entry: Input) -> bool:
        """Whether the picture is given the input's animal and day, as they are or as they were once given."""
        known = self._known[entry.id]
        before = [merged({own: known.said.get(own, {}) for own in picture.statements}), *known.said.values()]
        return not contradicts(picture.said, known.values) or sample_in(picture.said) in map(
            sample_in, before
        )

    def _is_left_over(self, picture: Picture, entry: Input) -> bool:
        """Whether an earlier day's photograph is given as a later day's by mistake.

        It is if its file was written on the earlier day, if it comes with the later day's first photographs,
        or if it comes in another folder with that folder's sheet. Otherwise its date is being corrected.
        """
        then, now = self._known[entry.id].date, day_in(picture.said)
        if not (picture.is_day and then and now) or entry.removal or calendar_of(then) != calendar_of(now):
            return False
        if self._agrees(picture, entry) or (index := day_indices([then, now]))[now] <= index[then]:
            return False
        is_named = now == day_in(picture.statements.get(FILE_NAME, {}))
        is_elsewhere = not is_named and entry.path.parent != picture.source.path.parent
        return then == entry.written_on or now in self._new_days or is_elsewhere

    def _is_same_sample(self, picture: Picture, entry: Input) -> bool:
        """A smear that was written on another day is another day's, unless its name holds its date."""
        known, named = self._known[entry.id], picture.statements.get(FILE_NAME, {})
        if day_in(named) and named == known.said.get(FILE_NAME) and self._agrees(picture, entry):
            return True
        is_same_day = not picture.is_day or bool(day_in(named)) or picture.written_on == entry.written_on
        return is_same_day and sample_in(picture.said) == sample_in(known.values)


def _follow_moves(study: Study, found: Mapping[Picture, Input]) -> None:
    """Give each picture its input, and store the path, name and checksum that its file has now."""
    renamed = {own: entry for own, entry in found.items() if not is_named_after(entry, own.source)}
    renamed = {picture: entry for picture, entry in renamed.items() if not entry.removal}
    names, changed = Names(study, freed=list(renamed.values())), []
    for picture, entry in found.items():
        now = entry.found_at(picture.source.path, picture.sha256)
        if picture in renamed:
            shelve_overlays(study, entry)
            now = replace(now, **names.take(picture.source))
        if has_channels_of(entry, picture.source):
            now = replace(now, channel_files=picture.source.channel_files)
        picture.entry, picture.is_renamed, picture.written_on = now, now.file != entry.file, entry.written_on
        if now != entry:
            changed.append(now)
            forget_drawings(study, now)
            study.history.changed(now.file, "checksum", entry.sha256[:8], now.sha256[:8])
            study.history.changed(now.file, "file", entry.file, now.file)
    study.update(*changed)


def has_channels_of(entry: Input, source: Source) -> bool:
    """Whether their channels have the same names, whatever their files are called."""
    return list(dict(entry.channel_files)) == list(dict(source.channel_files))


def recognise_saved_again(study: Study, picture: Picture, facts: ImageFacts, cells: bytes) -> None:
    """A picture whose cells lie where its predecessor's do was only compressed again, or retouched.

    It stays that input, with its corrections. `cells` is the Parquet table of its analysis.
    """
    old, places = picture.predecessor, ["x_px", "y_px"]
    if not old or (old.width, old.height) != (facts.width, facts.height):
        return
    then = study.cells(old, places).to_numpy(float)
    now = pd.read_parquet(io.BytesIO(cells), columns=places).to_numpy(float)
    # Both ways round, since dust on the lens is in two pictures that are otherwise unlike.
    if min(len(then), len(now)) >= _MIN_CELLS and _are_among(then, now) and _are_among(now, then):
        if not picture.is_retake:
            before, told = stored_descriptions(study).get(old.id, Description()), picture.description
            picture.description = Description(before.values | told.values, before.said | told.said)
        picture.entry, picture.predecessor, picture.is_retake = old, None, False


def _are_among(cells_px: np.ndarray, others_px: np.ndarray) -> bool:
    """In another picture, the nearest cell is about as far away as its cells are from each other."""
    others, step = KDTree(others_px), 1 + min(len(cells_px), len(others_px)) // _CELLS_COMPARED
    spacing = np.median(others.query(others_px[::step], 2)[0][:, 1])
    return bool(np.median(others.query(cells_px[::step])[0]) < 0.15 * spacing)


def outdated_by(study: Study, job: str, picture: Picture) -> list[Input]:
    """The input that it is a retake of, and those whose files are now its channels or its merged picture."""
    source = picture.source
    paths = {*channel_paths(source.path, source.channel_files), *source.merged_files} - {source.path}
    stored = study.of_job(job) if paths else []
    joined = [own for own in stored if own.path in paths and own.scene == source.scene and not own.removal]
    return [picture.predecessor, *joined] if picture.predecessor and picture.is_retake else joined
