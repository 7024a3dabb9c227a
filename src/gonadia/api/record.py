"""Look at what a study has been told, and change it: its animals, its images, and which of them count."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from gonadia.api.publishing import publish
from gonadia.errors import GonadiaError
from gonadia.options import PathLike, as_list
from gonadia.outputs.record_tables import REMOVED_COLUMNS
from gonadia.pipeline.batch import Outcome
from gonadia.sheets.headings import ColumnChoices
from gonadia.sheets.samples import SampleSheet
from gonadia.study.acceptance import set_accepted
from gonadia.study.animals import animal_groups, drop_animals
from gonadia.study.design import CHOICES
from gonadia.study.identity.describing import Describing, describe_inputs
from gonadia.study.identity.picture import TYPED, Picture
from gonadia.study.identity.told import Told, read_told, typed_values
from gonadia.study.job_settings import job_settings, jobs_of
from gonadia.study.removal import Removal, removed_rows
from gonadia.study.store import Study, open_study


def create(study: PathLike) -> Outcome:
    """Make a study that has no images or scores yet. One that exists is left as it is.

    Args:
        study: The study's folder.

    Returns:
        The study's `tables` by name, and the `changes` that this call made.

    Examples:
        >>> api.create("study")
    """
    with Study(Path(study)) as opened:
        return publish(opened)


def settings(study: PathLike) -> dict[str, Any]:
    """Read the options that a study keeps.

    Args:
        study: The study's folder.

    Returns:
        Each option by name, such as `control`, and under `jobs` those of each job.

    Examples:
        >>> api.settings("study")["jobs"]
    """
    with open_study(Path(study)) as opened:
        jobs = {job: asdict(job_settings(opened, job)) for job in jobs_of(opened)}
        return {name: opened.setting(name) for name in CHOICES} | {"jobs": jobs}


def animals(study: PathLike) -> dict[str, str | None]:
    """List a study's animals.

    Args:
        study: The study's folder.

    Returns:
        Each animal's group, or None, by its name.

    Examples:
        >>> api.animals("study")
    """
    with open_study(Path(study)) as opened:
        return animal_groups(opened)


def set_animals(
    study: PathLike,
    groups: Mapping[str, str | None] | None = None,
    *,
    sheet: PathLike | None = None,
    columns: Sequence[str] = (),
    drop: Sequence[str] = (),
    who: str | None = None,
) -> Outcome:
    """Enrol animals, or give them other groups. They are in the study even before they have an image.

    Args:
        study: The study's folder.
        groups: Each animal's group, or None.
        sheet: A sheet with a row per animal.
        columns: What a column of the sheet is, as in `["animal=ID"]`.
        drop: Animals to take out, which have no image or score.
        who: The name for the history; by default the login.

    Returns:
        The study's `tables` by name, and the `changes` that this call made.

    Examples:
        >>> api.set_animals("study", {"M1": "vehicle", "M2": "high"})
    """
    rows = [
        typed_values(str(study), {"animal": name, "group": own or ""}) for name, own in (groups or {}).items()
    ]
    typed = Told(sheet=SampleSheet(by_animal={row.pop("animal"): row for row in rows}))
    with _changing(study, who) as (opened, outcome):
        told = read_told([], sheet, None, ColumnChoices(columns), has_animals=True)
        if sheet and not told.sheet.by_animal:
            raise GonadiaError(f"{sheet}: a sheet of animals has a row per animal, and no column of files")
        outcome.sheet_reading.extend(told.sheet.reading)
        drop_animals(opened, as_list(drop))
        for own in (told, typed):
            Describing(opened, outcome.notes, is_correction=True).finish(own, enrol=True)
    return outcome


def describe(study: PathLike, images: Mapping[str, Mapping[str, str]], *, who: str | None = None) -> Outcome:
    """Correct the `animal`, `date` or other values of images, given by their names in the tables.

    Args:
        study: The study's folder.
        images: Each image's values. Only these change, and an empty one is taken away.
        who: The name for the history; by default the login.

    Returns:
        The study's `tables` by name, and the `changes` that this call made.

    Examples:
        >>> api.describe("study", {"IMG_0001.jpg": {"date": "2026-03-17"}})
    """
    with _changing(study, who) as (opened, outcome):
        entries = {entry.file: entry for entry in opened.inputs()}
        if unknown := images.keys() - entries.keys():
            raise GonadiaError(f"{min(unknown)}: the study has no such image")
        typed = {file: {TYPED: typed_values(file, values)} for file, values in images.items()}
        told = Told([Picture.of(entries[file], statements=own) for file, own in typed.items()])
        describe_inputs(opened, told, outcome.notes, is_correction=True)
        duplicates = opened.duplicates()
        outcome.notes.extend(
            f"{file} is the same picture as another, and counts for no animal."
            for file in images
            if entries[file].id in duplicates
        )
    return outcome


def remove(
    study: PathLike,
    files: PathLike | Sequence[PathLike] = (),
    *,
    scores: Sequence[str] = (),
    animals: Sequence[str] = (),
    undo: bool = False,
    who: str | None = None,
    why: str = "",
) -> Outcome:
    """Take images or scores out of every result. No rerun brings them back, but `restore` does.

    Args:
        study: The study's folder.
        files: Images, by their names in the tables or their paths; sheets of scores; or files that failed.
        scores: Single scores by eye, each as `"ANIMAL:DAY"`.
        animals: Animals that stay out, with the images and scores that they have or get later.
        undo: Put them back, as `restore` does.
        who: The name for the history; by default the login.
        why: The reason, for the history.

    Returns:
        The study's `tables` by name, and the `changes` that this call made.

    Examples:
        >>> api.remove("study", "2026-03-17_M4.jpg", why="wrong cage")
    """
    if not (files or scores or animals):
        raise GonadiaError("name a file, a --score or an --animal")
    with _changing(study, who, why) as (opened, outcome):
        describing, duplicates = Describing(opened, outcome.notes), opened.duplicates()
        removal = Removal(opened, not undo)
        for names, change in ((animals, removal.animal), (files, removal.file), (scores, removal.score)):
            for name in as_list(names):
                change(name)
        if undo:
            describing.finish(Told())  # its animal may have been spelled otherwise since
        counting = duplicates.keys() & opened.samples().keys()
        outcome.notes.extend(
            f"{entry.file} is the same picture, and now counts."
            for entry in opened.inputs()
            if entry.id in counting
        )
    return outcome


def restore(
    study: PathLike,
    files: PathLike | Sequence[PathLike] = (),
    *,
    scores: Sequence[str] = (),
    animals: Sequence[str] = (),
    who: str | None = None,
    why: str = "",
) -> Outcome:
    """Put back what was removed or replaced, with its corrections.

    Args:
        study: The study's folder.
        files: Images, by their names in the tables or their paths; or sheets of scores.
        scores: Single scores, each as `"ANIMAL:DAY"`.
        animals: Animals, with all of their images and scores.
        who: The name for the study's history. By default, your login name.
        why: A reason, for the history.

    Returns:
        The study's `tables` by name, and the `changes` that this call made.

    Examples:
        >>> api.restore("study", "a.jpg")
    """
    return remove(study, files, scores=scores, animals=animals, undo=True, who=who, why=why)


def removed(study: PathLike) -> pd.DataFrame:
    """List the images and scores that are out of the results.

    Args:
        study: The study's folder.

    Returns:
        A row for each. Its `name` is what `restore` takes.

    Examples:
        >>> api.removed("study")
    """
    with open_study(Path(study)) as opened:
        return pd.DataFrame(removed_rows(opened), columns=REMOVED_COLUMNS)


def accept(
    study: PathLike,
    files: PathLike | Sequence[PathLike],
    *,
    undo: bool = False,
    who: str | None = None,
    why: str = "",
) -> Outcome:
    """Let slides count in the group results that were held back, for their pixel size or unfamiliar nuclei.

    The decision is about each slide's present analysis. A new one that is in doubt is held back again.

    Args:
        study: The study's folder.
        files: Slides, by their names in the tables or their paths.
        undo: Hold them back again.
        who: The name for the history; by default the login.
        why: The reason, for the history.

    Returns:
        The study's `tables` by name, and the `changes` that this call made.

    Examples:
        >>> api.accept("study", "dog4.svs", why="the outlines and cells look right")
    """
    if not files:
        raise GonadiaError("name the slide")
    with _changing(study, who, why) as (opened, outcome):
        for file in as_list(files):
            set_accepted(opened, file, not undo)
    return outcome


@contextmanager
def _changing(folder: PathLike, who: str | None, why: str = "") -> Iterator[tuple[Study, Outcome]]:
    """All of the block's changes are stored and published, or none."""
    with open_study(Path(folder)) as study:
        study.history.who, study.history.why = who, why
        outcome = Outcome(folder=study.folder)
        with study.db.transaction():
            yield study, outcome
        publish(study, outcome)
