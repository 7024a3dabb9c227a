"""Find the image that a name in a sheet or a command means."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from gonadia.errors import GonadiaError
from gonadia.images.sources import Source
from gonadia.options import PathLike, absolute
from gonadia.sheets.samples import day_in, file_key, row_values
from gonadia.sheets.sheet import Sheet
from gonadia.study.identity.picture import Picture, stored_pictures
from gonadia.study.records import REPLACED
from gonadia.study.store import Input, Study

Scenes = tuple[Picture, ...]  # of one file


class Lookup:
    """An image answers to the end of its path, in any letter case, with or without its extension."""

    def __init__(self, pictures: Sequence[Picture]) -> None:
        self.entries = [picture.entry for picture in pictures if picture.entry]
        self._by_name: dict[tuple[str, ...], list[Picture]] = defaultdict(list)
        for picture in pictures:
            paths = [own for path in picture.source.names for own in (path, path.with_suffix(""))]
            paths += [path.with_suffix("") for path in paths if path.suffix.lower() == ".ome"]
            endings = {key[start:] for key in map(file_key, map(str, paths)) for start in range(len(key))}
            # The first of several pictures at one path has no number in the tables, and answers to 1.
            for name in endings | {file_key(picture.file), file_key(f"{picture.file} (1)")}:
                self._by_name[name].append(picture)

    def matching(self, text: str, scene: str = "") -> list[Scenes]:
        """Each file that answers to `text`. `slide.czi#2`, or a `scene` of 2, picks its second scene."""
        if file_key(text) not in self._by_name and text.rpartition("#")[2].isdecimal():
            text, _, scene = text.rpartition("#")
        pictures = self._by_name.get(file_key(text), [])
        same_case = [picture for picture in pictures if PurePosixPath(text).name == picture.source.path.name]
        files = defaultdict(list)
        for picture in same_case or pictures:
            if not scene.isdecimal() or max(picture.source.scene, 1) == int(scene):
                file = (picture.source.path, picture.sha256) if picture.source.scene else picture
                files[file].append(picture)
        return list(map(tuple, files.values()))

    def of_rows(self, sheet: Sheet) -> dict[int, Scenes]:
        """The file of each row that has one. A row that could mean two is refused."""
        found = {n: self.matching(row["file"], row.get("scene", "")) for n, row in sheet.rows.items()}
        named = {files[0][0] for files in found.values() if len(files) == 1}
        unclear = {number: files for number, files in found.items() if len(files) > 1}
        rows = row_values(sheet) if unclear else {}
        for number, files in unclear.items():
            text = sheet.rows[number]["file"]
            if files[0][0].entry:
                files = [own for own in files if own[0] not in named] or files
                found[number] = _of_sheet(files, sheet.path.resolve(), day_in(rows[number]))
            else:  # `a.png` is the one in the folder that was given, and not `day 2/a.png`
                whole_names = {own: replace(own[0].source, scene=0).file for own in files}
                found[number] = [own for own in files if file_key(whole_names[own]) == file_key(text)]
            if len(found[number]) != 1:
                raise sheet.error(number, f"{text} could be {self.choice_between(files)}; write one of these")
        return {number: files[0] for number, files in found.items() if files}

    def choice_between(self, files: Sequence[Scenes]) -> str:
        """`a or b`, in names that each fit one of `files` alone."""
        return " or ".join(self._clear_name(scenes[0]) for scenes in files[:4])

    def _clear_name(self, picture: Picture) -> str:
        path = picture.source.path
        endings = [Source(path, parts).file for parts in range(1, len(path.parts))]
        names = [picture.file, *endings, f"{picture.file} (1)"]
        return next((name for name in names if len(self.matching(name)) == 1), picture.file)


def _of_sheet(files: list[Scenes], sheet: Path, day: str) -> list[Scenes]:
    """Of stored images with one name, those beside the sheet, or else those that it has described before.

    A lab may write its sheet anew each day. So if another of them has the row's `day`, or has no animal yet,
    the row could mean any.
    """
    beside = [own for own in files if own[0].source.path.parent.resolve() == sheet.parent]
    chosen = beside or [own for own in files if os.fspath(sheet) in own[0].description.said]
    others = [own[0].description for own in files if own not in chosen]
    is_in_doubt = any((day and other.date == day) or not (beside or other.animal) for other in others)
    return files if is_in_doubt or not chosen else chosen


def match_files(sheet: Sheet, sources: Sequence[Source]) -> dict[int, Source]:
    """Each row's image, outside a study. Files are opened only if the sheet may name scenes."""
    if "scene" in sheet.columns or any("#" in text for text in sheet.filled("file").values()):
        sources = [scene for source in sources for scene in source.scenes()]
    found = Lookup(list(map(Picture, sources))).of_rows(sheet)
    return {n: replace(own.source, scene=0) if rest else own.source for n, (own, *rest) in found.items()}


def inputs_named(study: Study, file: PathLike, removed_first: bool = False) -> list[Input]:
    """The scenes of the stored image that a command names.

    A text is first of all a name in the tables. A path means the picture that lies there now. The end of a
    path means an image that is in the results, or else a removed one.
    """
    entries, path = sorted(study.all_inputs(), key=lambda entry: entry.id), absolute(file)
    if named := [entry for entry in entries if entry.file == file]:
        return named
    there = (own for own in entries if own.path == path and own.removal != REPLACED and own.is_intact())
    if latest := {entry.scene: entry for entry in there}:
        return list(latest.values())
    for removed in (removed_first, not removed_first):
        lookup = Lookup(stored_pictures(study, study.inputs(removed)))
        files = lookup.matching(str(path)) or ([] if path.exists() else lookup.matching(os.fspath(file)))
        if len(files) > 1:
            raise GonadiaError(f"{file} could be {lookup.choice_between(files)}")
        if files:
            return [picture.entry for picture in files[0] if picture.entry]
    return []
