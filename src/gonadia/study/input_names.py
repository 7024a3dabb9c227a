"""Find the stored inputs that a name in a sheet or a command means."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from gonadia.images.sources import Source
from gonadia.sheets.samples import file_key, name_endings
from gonadia.sheets.sheet import Sheet
from gonadia.study.descriptions import Description, day_in
from gonadia.study.records import Input

# What the tables add to a path: a scene, and then the number of a later or a replaced picture at that path.
ADDITIONS = re.compile(r"(#\d+)?( \((replaced)? ?\d*\))?$")


def source_of(entry: Input) -> Source:
    return Source(entry.path, entry.file.count("/") + 1, entry.scene, entry.channel_files)


class InputNames:
    def __init__(self, entries: Sequence[Input]) -> None:
        self._by_ending: dict[tuple[str, ...], list[Input]] = defaultdict(list)
        for entry in entries:
            # The first of several pictures at one path has no number in the tables, and answers to 1.
            in_tables = {file_key(entry.file), file_key(f"{entry.file} (1)")}
            for ending in name_endings(source_of(entry)) | in_tables:
                self._by_ending[ending].append(entry)

    def matching(self, text: str, scene: str = "") -> list[list[Input]]:
        """The pictures whose path or name in the tables ends in `text`, each as its scenes."""
        entries = self._by_ending.get(file_key(text), [])
        if not entries and text.rpartition("#")[2].isdecimal():
            text, _, scene = text.rpartition("#")
            entries = self._by_ending.get(file_key(text), [])
        # Names that differ in letter case alone are told apart by it.
        exact = [entry for entry in entries if PurePosixPath(text).name == entry.path.name]
        pictures = defaultdict(list)
        for entry in exact or entries:
            if not scene.isdecimal() or max(entry.scene, 1) == int(scene):
                pictures[(entry.path, entry.sha256) if entry.scene else entry.id].append(entry)
        return list(pictures.values())

    def choice_between(self, pictures: Sequence[Sequence[Input]]) -> str:
        """`a or b`, in names that each fit one of `pictures` alone."""
        return " or ".join(self._clear_name(scenes[0]) for scenes in pictures[:4])

    def rows_of(
        self, sheet: Sheet, path: Path, stored: Mapping[int, Description]
    ) -> dict[int, tuple[int, ...]]:
        """The inputs of each row of the sheet at `path`. `stored` has the inputs' descriptions.

        Of pictures with one name, a row means the one that no other row names, or else the sheet's own.
        """
        found = {n: self.matching(row["file"], row.get("scene", "")) for n, row in sheet.rows.items()}
        named, dates = {own[0][0].id for own in found.values() if len(own) == 1}, sheet.dates("date")
        for number in [number for number, pictures in found.items() if len(pictures) > 1]:
            pictures = [own for own in found[number] if own[0].id not in named] or found[number]
            day = dates[number].isoformat() if number in dates else day_in(sheet.rows[number])
            found[number] = _of_sheet(pictures, path, day, stored)
            if len(found[number]) > 1:
                choice = self.choice_between(pictures)
                raise sheet.error(
                    number, f"{sheet.rows[number]['file']} could be {choice}; write one of these"
                )
        return {number: tuple(entry.id for entry in own[0]) for number, own in found.items() if own}

    def _clear_name(self, entry: Input) -> str:
        paths = [Source(entry.path, parts).file for parts in range(1, len(entry.path.parts))]
        names = [entry.file, *paths, f"{entry.file} (1)"]
        return next((name for name in names if len(self.matching(name)) == 1), entry.file)


def _of_sheet(
    pictures: list[list[Input]], sheet: Path, day: str, stored: Mapping[int, Description]
) -> list[list[Input]]:
    """The pictures that lie beside the sheet, or that it has described. All of them, if that is in doubt.

    A sheet may be written anew each day, so it is if another picture has the row's `day`, or no animal.
    """
    known = {own[0].id: stored.get(own[0].id, Description()) for own in pictures}
    beside = [own for own in pictures if own[0].path.parent.resolve() == sheet.parent]
    described = [own for own in pictures if os.fspath(sheet) in known[own[0].id].said]
    chosen = beside or described
    others = [known[own[0].id] for own in pictures if own not in chosen]
    is_in_doubt = any((day and other.date == day) or not (beside or other.animal) for other in others)
    return pictures if is_in_doubt or not chosen else chosen
