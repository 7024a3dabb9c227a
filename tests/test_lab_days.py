"""Play random days of a lab against a plain model of what the lab meant."""

import hashlib
import io
import random
import shutil
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gonadia import api
from gonadia.study.store import open_study

ANIMALS = ["01", "02", "03"]


@dataclass
class Photo:
    animal: str
    day: str
    path: Path | None  # None once the camera has written over it
    is_removed: bool = False


class Lab:
    """`photos` is what the lab means, by content. Each step acts on the disk and runs a command."""

    def __init__(self, folder, seed):
        self.folder, self.study, self.random = folder, folder / "study", random.Random(seed)
        self.pixels, self.day = np.random.default_rng(seed), date(2026, 3, 1)
        self.photos, self.groups = {}, dict.fromkeys(ANIMALS, "control")
        self.commands = {}  # by folder, the options of the command that added it

    def start(self):
        self.named_day(pattern="{animal}_{date}", stages=4)
        return api.report(self.study, sheet=self.sheet("groups", "animal,group", self.groups.items()))

    def named_day(self, **options):
        folder = self.next_day("photos")
        for animal in ANIMALS if options else self.some_animals():
            self.shoot(folder / f"{animal}_{self.day}.png", animal)
        return self.add(folder, **options)

    def camera_day(self):
        """The camera counts from 1 again, and Excel drops the zeros from the sheet."""
        self.next_day("photos")
        shutil.rmtree(card := self.folder / "card", ignore_errors=True)
        for photo in self.photos.values():
            photo.path = None if photo.path and photo.path.parent == card else photo.path
        rows = [
            (f"IMG_{number}.png", int(animal), self.day) for number, animal in enumerate(self.some_animals())
        ]
        for file, animal, _ in rows:
            self.shoot(card / file, f"{animal:02}")
        return self.add(card, sheet=self.sheet("today", "file,animal,date", rows))

    def year_mistyped_and_corrected(self):
        folder, animal = self.next_day("photos"), self.random.choice(ANIMALS)
        photo = self.shoot(folder / f"{animal}_{self.day.replace(year=2062)}.png", animal)
        self.add(folder)
        photo.path = photo.path.rename(folder / f"{animal}_{self.day}.png")
        return self.add(folder)

    def old_photo_among_todays(self):
        old, folder = self.on_disk(), self.next_day("photos")
        self.shoot(folder / f"01_{self.day}.png", "01")
        if not old.is_removed:
            shutil.copy(old.path, folder / f"02_{self.day}.png")
        return self.add(folder)

    def retake(self):
        photo = self.on_disk()
        if not (photo.is_removed or photo.path.name.startswith("IMG") or self.has_duplicate(photo)):
            self.photos = {key: own for key, own in self.photos.items() if own is not photo}
            self.shoot(photo.path, photo.animal, photo.day)
        return self.add(photo.path.parent)

    def folder_copied(self):
        folder = self.on_disk().path.parent
        copy = shutil.copytree(folder, self.folder / f"copy {self.random.random()}" / folder.name)
        return api.smear(copy, self.study, **self.commands[folder])

    def folder_moved(self):
        folder = self.on_disk().path.parent
        moved = folder.rename(self.folder / f"archive {self.random.random()}")
        self.commands[moved] = self.commands.pop(folder)
        for photo in self.photos.values():
            if photo.path and photo.path.parent == folder:
                photo.path = moved / photo.path.name
        outcome = self.add(moved)
        self.commands[moved] = {}  # the day's sheet is not archived
        return outcome

    def corrected_by_sheet(self):
        photo = self.on_disk()
        photo.animal = self.random.choice(ANIMALS)
        there = [
            own for own in self.inputs() if own.path == photo.path and self.photos.get(own.sha256) is photo
        ]
        name = there[0].file + " (1)" * (photo.path.parent.name == "card" and "(" not in there[0].file)
        name = name if photo.path.parent.name == "card" else photo.path
        return api.report(self.study, sheet=self.sheet("fix", "file,animal", [(name, photo.animal)]))

    def regrouped(self):
        animal = self.random.choice(ANIMALS)
        self.groups[animal] = self.random.choice(["control", "low", "high"])
        return api.report(
            self.study, sheet=self.sheet("move", "animal,group", [(animal, self.groups[animal])])
        )

    def removed_or_restored(self):
        photo = self.on_disk()
        if self.has_duplicate(photo):
            return self.rerun()
        photo.is_removed = not photo.is_removed
        return (api.remove if photo.is_removed else api.restore)(self.study, photo.path)

    def rerun(self):
        return self.add(self.on_disk().path.parent)

    def add(self, folder, **options):
        self.commands[folder] = options or self.commands.get(folder, {})
        return api.smear(folder, self.study, workers=1, **self.commands[folder])

    def next_day(self, parent):
        self.day += timedelta(1)
        return self.folder / parent / str(self.day)

    def some_animals(self):
        return self.random.sample(ANIMALS, self.random.randint(1, 2))

    def on_disk(self):
        return self.random.choice([photo for photo in self.photos.values() if photo.path])

    def has_duplicate(self, photo):
        return sum(self.photos.get(entry.sha256) is photo for entry in self.inputs()) > 1

    def shoot(self, path, animal, day=None):
        content = io.BytesIO()
        Image.fromarray(self.pixels.integers(200, 210, (64, 64, 3), np.uint8)).save(content, "PNG")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getvalue())
        photo = self.photos[hashlib.sha256(content.getvalue()).hexdigest()] = Photo(
            animal, day or str(self.day), path
        )
        return photo

    def sheet(self, name, header, rows):
        (path := self.folder / f"{name}.csv").write_text(
            "\n".join([header, *(",".join(map(str, row)) for row in rows)])
        )
        return path

    def inputs(self):
        with open_study(self.study) as study:
            return [*study.inputs(), *study.inputs(removed=True)]

    def check(self, outcome, steps):
        content, smears = {entry.file: entry.sha256 for entry in self.inputs()}, outcome.tables["smears"]
        counted = smears.dropna(subset="animal")
        got = zip(counted.file.map(content), counted.animal, counted.date, counted.group, strict=True)
        meant = [
            (key, own.animal, own.day, self.groups[own.animal])
            for key, own in self.photos.items()
            if not own.is_removed
        ]
        assert sorted(got) == sorted(meant), steps
        days = outcome.tables["days"]
        assert set(zip(days.animal, days.date, strict=True)) == {row[1:3] for row in meant}, steps
        assert len(counted) + smears.filter(["duplicate_of"]).count().sum() == len(smears), steps
        assert not outcome.failed and "to_redo" not in outcome.tables, steps
        assert api.settings(self.study)["jobs"]["smear"]["stages"] == 4


STEPS = [
    *(
        Lab.named_day,
        Lab.camera_day,
        Lab.camera_day,
        Lab.year_mistyped_and_corrected,
        Lab.old_photo_among_todays,
    ),
    *(Lab.retake, Lab.folder_copied, Lab.folder_moved, Lab.corrected_by_sheet, Lab.regrouped),
    *(Lab.removed_or_restored, Lab.removed_or_restored, Lab.rerun, Lab.rerun),
]


@pytest.mark.parametrize("seed", range(2))
def test_a_study_holds_what_the_lab_meant(tmp_path, seed):
    lab = Lab(tmp_path, seed)
    lab.check(lab.start(), [])
    steps = lab.random.sample(STEPS, len(STEPS))
    for done, step in enumerate(steps, 1):
        lab.check(step(lab), [step.__name__ for step in steps[:done]])
