"""Play random days of a lab against a plain model of what the lab meant."""

import hashlib
import io
import random
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image
from reviewing import ask, change, correct, drop, finished, run

from gonadia import api
from gonadia.study.store import open_study
from gonadia.web.app_server import App
from gonadia.web.tasks import Task

pytestmark = pytest.mark.usefixtures("stand_in_networks")
ANIMALS = ["01", "02", "03"]


@dataclass
class Photo:
    animal: str
    day: str
    path: Path | None  # None once the camera has written over it
    is_removed: bool = False
    stage: str = ""  # that a person gave
    decided: int = 0  # when they did


class Lab:
    """`photos` is what the lab means, by content. Each step acts on the disk and runs a command."""

    def __init__(self, folder, seed):
        self.folder, self.study, self.random = folder, folder / "study", random.Random(seed)
        self.pixels, self.day = np.random.default_rng(seed), date(2026, 3, 1)
        self.photos, self.groups = {}, dict.fromkeys(ANIMALS, "control")
        self.commands = {}  # by folder, the options of the command that added it
        self.scores, self.out = {}, set()  # the stages by eye, by animal and day; the removed animals
        self.tagged = {}  # by the checksum of a tagged file, that of the first one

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

    def tagged_and_moved(self):
        """A program writes a caption into a photograph, which may be a removed one."""
        photo = self.random.choice(
            [own for own in self.photos.values() if own.path and own.is_removed] or [self.on_disk()]
        )
        photo.path.write_bytes(content := photo.path.read_bytes() + b"a caption")
        self.tagged[hashlib.sha256(content).hexdigest()] = next(
            k for k, own in self.photos.items() if own is photo
        )
        return self.folder_moved(photo.path.parent)

    def all_moved_and_a_score_mended(self):
        """The study, the photographs and the sheets go to another disk together."""
        day = str(self.next_day("photos").name)
        self.scores |= {("01", day): "estrus", ("02", day): "diestrus"}
        api.cycles(self.sheet("eye", "animal,date,stage", [("01", day, "E"), ("22", day, "D")]), self.study)
        before, self.folder = (
            self.folder,
            self.folder.rename(self.folder.with_name(f"disk {self.random.random()}")),
        )

        def moved(path):
            return self.folder / path.relative_to(before) if isinstance(path, Path) else path

        self.study = moved(self.study)
        self.commands = {moved(k): {n: moved(v) for n, v in own.items()} for k, own in self.commands.items()}
        for photo in self.photos.values():
            photo.path = moved(photo.path)
        return api.cycles(
            self.sheet("eye", "animal,date,stage", [("01", day, "E"), ("02", day, "D")]), self.study
        )

    def wrong_sheet_and_right_one(self):
        day = str(self.next_day("photos").name)
        wrong = self.sheet(f"wrong {day}", "animal,date,stage", [("01", day, "P"), ("03", day, "E")])
        api.cycles(wrong, self.study)
        api.remove(self.study, wrong)
        self.scores |= {("01", day): "proestrus", ("03", day): "diestrus"}
        return api.cycles(
            self.sheet(day, "animal,date,stage", [("01", day, "P"), ("03", day, "D")]), self.study
        )

    def animal_removed_or_restored(self):
        """Ctrl+C comes before the tables are written, and the command is repeated."""
        command = api.restore if self.out else api.remove
        animals = [*self.out] or [self.random.choice(ANIMALS)]
        self.out ^= set(animals)
        with (
            patch("gonadia.api.publishing.build_tables", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            command(self.study, animals=animals)
        return command(self.study, animals=animals)

    def killed_in_the_app(self):
        """The second of two photographs waits, and is given another animal after the restart."""
        folder = self.next_day("desktop")
        photos = [self.shoot(folder / f"IMG_{n}.png", animal) for n, animal in enumerate(ANIMALS[:2])]
        with self.app() as study, patch.object(Task, "finished", side_effect=OSError):
            waiting = drop(study, {photo.path.name: photo.path for photo in photos})
            answers = {
                w["id"]: {"animal": p.animal, "date": p.day} for w, p in zip(waiting, photos, strict=True)
            }
            ask(study, "intake", {"answers": answers})
            ask(study, "analyse", {})
            finished(study)
        photos[0].path, photos[1].path, photos[1].animal = None, None, "03"
        with self.app() as study:
            answer = {"animal": "03", "date": str(self.day)}
            ask(
                study,
                "intake",
                {"answers": {image["id"]: answer for image in ask(study, "intake")["images"]}},
            )
            run(study, "analyse")
        return api.report(self.study)

    def corrected_in_the_app_and_redone(self):
        """A day is given a stage, a photograph another animal, and a folder is analysed anew."""
        with self.app() as study:
            counted = [image for image in ask(study, "inputs")["images"] if image["animal"]]
            staged, described = self.random.choice(counted), self.random.choice(counted)
            photos = {entry.file: self.photo_of(entry) for entry in self.inputs()}
            photo = photos[staged["file"]]
            photo.stage = self.random.choice([own for own in ("proestrus", "estrus") if own != photo.stage])
            photo.decided = 1 + max(own.decided for own in self.photos.values())
            correct(study, change(ask(study, f"images/{staged['key']}/smear"), value=photo.stage))
            animal = photos[described["file"]].animal = self.random.choice(ANIMALS)
            ask(
                study,
                "inputs/describe",
                {"file": described["file"], "animal": animal, "date": described["date"]},
            )
        for overlay in (self.study / "overlays").iterdir():
            overlay.unlink()
        return self.rerun()

    @contextmanager
    def app(self):
        with App(self.folder) as app:
            yield SimpleNamespace(url=f"{app.url}studies/{ask(app, 'studies')['studies'][0]['key']}/")

    def folder_copied(self):
        folder = self.on_disk().path.parent
        copy = shutil.copytree(folder, self.folder / f"copy {self.random.random()}" / folder.name)
        return api.smear(copy, self.study, **self.commands[folder])

    def folder_moved(self, folder=None):
        folder = folder or self.on_disk().path.parent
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
        there = [own for own in self.inputs() if own.path == photo.path and self.photo_of(own) is photo]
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
        if self.has_duplicate(photo) or photo.animal in self.out:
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

    def photo_of(self, entry):
        return self.photos.get(self.tagged.get(entry.sha256, entry.sha256))

    def has_duplicate(self, photo):
        return sum(self.photo_of(entry) is photo for entry in self.inputs()) > 1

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
            return study.all_inputs()

    def check(self, outcome, steps):
        content = {entry.file: self.tagged.get(entry.sha256, entry.sha256) for entry in self.inputs()}
        smears = outcome.tables["smears"]
        counted = smears.dropna(subset="animal")
        got = zip(counted.file.map(content), counted.animal, counted.date, counted.group, strict=True)
        meant = [
            (key, own.animal, own.day, self.groups[own.animal])
            for key, own in self.photos.items()
            if not own.is_removed and own.animal not in self.out
        ]
        assert sorted(got) == sorted(meant), steps
        days = outcome.tables["days"]
        photos = sorted((self.photos[key] for key, *_ in meant), key=lambda own: own.decided)
        stages = {(own.animal, own.day): own.stage or "unscorable" for own in photos}
        stages |= {key: stage for key, stage in self.scores.items() if key[0] not in self.out}
        assert days.set_index(["animal", "date"]).stage.to_dict() == stages, steps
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
    *(Lab.removed_or_restored, Lab.removed_or_restored, Lab.rerun, Lab.tagged_and_moved),
    *(Lab.all_moved_and_a_score_mended, Lab.wrong_sheet_and_right_one, Lab.killed_in_the_app),
    *(Lab.animal_removed_or_restored, Lab.animal_removed_or_restored, Lab.corrected_in_the_app_and_redone),
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 4])
def test_a_study_holds_what_the_lab_meant(tmp_path, seed):
    lab = Lab(tmp_path / "lab", seed)
    lab.check(lab.start(), [])
    steps = lab.random.sample(STEPS, len(STEPS))
    for done, step in enumerate(steps, 1):
        lab.check(step(lab), [step.__name__ for step in steps[:done]])
