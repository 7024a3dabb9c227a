"""The images that wait for their analysis, and what has been said about each.

The list lies in the study's folder, so it outlasts a stop, a reload and the app itself.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from gonadia.errors import GonadiaError
from gonadia.images.files import files_of
from gonadia.images.sources import Source
from gonadia.paths import replacing
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Study
from gonadia.web.uploads import UPLOADS

LIST = f"{UPLOADS}/waiting.json"
Text = Annotated[str, Field(max_length=200)]


class Answers(BaseModel):
    """What a person says about one image."""

    animal: Text = ""
    date: Text = ""
    um_per_px: float | None = Field(default=None, gt=0, le=100)
    nuclear_channel: int | None = Field(default=None, ge=0)  # from 0
    follows: dict[Text, Text] = {}  # by the name of an answer, the id of the image from which it was taken


class Waiting(Answers):
    """One image, and what its header says. Its `paths` are relative if they lie in the study's folder."""

    id: str
    name: str
    paths: list[str]
    channel_files: list[tuple[str, str]] = []
    width_px: int = 0
    scenes: int = 1
    stated_um_per_px: float | None = None
    channels: list[str] = []  # by name, where one of them may have to be chosen
    needs_channel: bool = False
    problem: str = ""  # why it could not be read or analysed
    sha256: str = ""  # unless it is too large to be read at once
    analysed_as: str = ""  # the job by which the study has analysed it already
    after_run: int | None = None  # the study's last run when the analysis of this image was asked for

    def source(self, study: Path) -> Source:
        return Source(study / self.paths[0], channel_files=tuple(self.channel_files))


class Intake(BaseModel):
    job: str = SMEAR_JOB
    rack: list[Text] = []  # the animals in the order in which they are photographed
    images: list[Waiting] = []
    left_out: list[Waiting] = []  # those that were last taken off the list, and can be put back


def read_intake(study: Path) -> Intake:
    try:
        return Intake.model_validate_json((study / LIST).read_bytes())
    except FileNotFoundError:
        return Intake()
    except ValidationError as error:
        raise GonadiaError(
            f"{study / LIST}: this list is damaged; delete it, and add the images again"
        ) from error


def still_waiting(study: Study) -> Intake:
    """Read the list, and drop the images that the study has analysed. A crash may have left them on it."""
    intake, runs = read_intake(study.folder), defaultdict(list)
    for entry in study.all_inputs():
        runs[entry.path].append(entry.run)
    intake.images = [
        image
        for image in intake.images
        if image.after_run is None
        or image.analysed_as not in ("", intake.job)  # its earlier result has yet to be taken out
        or sum(run > image.after_run for run in runs[study.folder / image.paths[0]]) < image.scenes
    ]
    return intake


@contextmanager
def changing_intake(study: Study) -> Iterator[Intake]:
    """Yield the list, and store it when the block ends."""
    yield (intake := still_waiting(study))
    with replacing(study.folder / LIST) as scratch:
        scratch.write_text(intake.model_dump_json(indent=1), encoding="utf-8")


def leave_out(study: Study, intake: Intake, ids: list[str]) -> None:
    """Take images off the list. Only these can be put back: the uploads of earlier ones are deleted."""
    held = {entry.path for entry in study.all_inputs()}
    held |= {study.folder / image.paths[0] for image in intake.images}
    delete_uploads(study.folder, intake.left_out, held)
    intake.left_out = [image for image in intake.images if image.id in ids]
    intake.images = [image for image in intake.images if image.id not in ids]
    for image in intake.left_out:
        study.forget_failed_file(study.folder / image.paths[0])


def delete_uploads(study: Path, images: list[Waiting], held: set[Path]) -> None:
    """Delete the study's copies of these images, unless one of their files is among those `held`."""
    for source in (image.source(study) for image in images):
        if source.path.is_relative_to(study / UPLOADS) and source.path.exists():
            parts = files_of(source.path, source.channel_files)
            for path in parts if held.isdisjoint(parts) else ():
                if path.resolve().is_relative_to((study / UPLOADS).resolve()) and path.is_file():
                    path.unlink()
