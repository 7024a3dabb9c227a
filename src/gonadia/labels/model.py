"""Labels gathered by image, as training and evaluation take them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import shapely

from gonadia.errors import RELINKING, GonadiaError, InputError, cause_of
from gonadia.images.base import Image
from gonadia.images.sources import Source
from gonadia.parallel import ordered_map
from gonadia.smear.cells import CELL_TYPES
from gonadia.study.label import Label
from gonadia.study.store import Input
from gonadia.testis.protocol import Protocol

Result = TypeVar("Result")
SMEAR_CYCLE = ["proestrus", "estrus", "metestrus", "diestrus"]


@dataclass(frozen=True)
class Objects:
    """An image's labelled tubules or cells. Unless they are `complete`, the rest of the image is unknown."""

    labels: list[Label] = field(default_factory=list)
    rejected: list[shapely.Geometry] = field(default_factory=list)  # where a person said that there is none
    complete: bool = False

    def __bool__(self) -> bool:
        return bool(self.labels or self.rejected or self.complete)

    @property
    def named(self) -> list[Label]:
        return [label for label in self.labels if label.name]

    @property
    def drawn(self) -> list[Label]:
        return [label for label in self.labels if label.is_drawn]


@dataclass(frozen=True)
class LabelledImage:
    """One image with its labels.

    `stages` holds a smear's one label or a slide's tubules. A slide that names no animal is its own `animal`.
    """

    source: Source
    file: str
    sha256: str
    animal: str | None
    stages: Objects
    cells: Objects = field(default_factory=Objects)
    um_per_px: float | None = None  # else the file's own
    nuclear_channel: str | None = None
    entry: Input | None = None  # in the study that the labels are from

    @property
    def stage(self) -> str:
        """A smear's stage, or that of a slide's first staged tubule. It is empty if there is none."""
        return next((label.name for label in self.stages.labels if label.name), "")

    def open(self, white_background: bool = True) -> Image:
        """Open the image, unless its file has changed since it was labelled in a study."""
        if self.entry and not self.entry.is_intact():
            raise InputError(f"it is no longer at {self.source.path}, or has changed" + RELINKING)
        return self.source.open(white_background)


@dataclass(frozen=True)
class Labels:
    """The labelled images of one source, and how to work through them. `protocol` is None for smears."""

    source: Path
    images: list[LabelledImage]
    failed: dict[str, str]  # the cause for each image that cannot be used; `map` adds to it
    notes: list[str]
    protocol: Protocol | None
    workers: int
    say: Callable[[str], object]  # takes a line of progress
    smear_stages: int = 4

    @property
    def cycle(self) -> list[str]:
        """The stages, in the order of their cycle."""
        if self.protocol:
            return list(self.protocol.stages)
        return [stage for stage in SMEAR_CYCLE if self.smear_stages == 4 or stage != "metestrus"]

    @property
    def cell_types(self) -> list[str]:
        return self.protocol.types if self.protocol else CELL_TYPES

    def in_stages(self, stages: int | None, least: int = 1) -> "Labels":
        """Return smears in 3 or 4 `stages`. By default there are 4 if `least` labels say metestrus."""
        if (stages or 3 + (sum(image.stage == "metestrus" for image in self.images) >= least)) == 4:
            return self
        images = [
            replace(image, stages=replace(image.stages, labels=list(map(_in_three, image.stages.labels))))
            for image in self.images
        ]
        return replace(self, images=images, smear_stages=3)

    def map(
        self, function: Callable[[LabelledImage], Result], images: list[LabelledImage]
    ) -> list[tuple[LabelledImage, Result]]:
        """Return each of `images` with its result. A bad file is noted in `failed`, and stops no other."""

        def work(image: LabelledImage) -> tuple[LabelledImage, Result | InputError]:
            try:
                return image, function(image)
            except Exception as error:  # image decoders raise every kind
                return image, InputError(cause_of(error))

        results, at_once = [], 1 if self.protocol else self.workers  # one slide takes all the workers
        for done, (image, result) in enumerate(ordered_map(work, images, at_once), 1):
            if isinstance(result, InputError):
                self.failed[image.file] = str(result)
            else:
                results.append((image, result))
            if done % math.ceil(len(images) / 20) == 0 or done == len(images):
                self.say(f"[{done}/{len(images)}] {image.file}")
        if not results:
            file, cause = next(iter(self.failed.items()))
            raise GonadiaError(f"no labelled image could be read. {file}: {cause}")
        return results


def _in_three(label: Label) -> Label:
    """Three-stage scoring counts metestrus as diestrus."""
    readings = {who: stage.replace("metestrus", "diestrus") for who, stage in label.readings.items()}
    return replace(label, name=label.name and label.name.replace("metestrus", "diestrus"), readings=readings)


def animals_of(images: list[LabelledImage]) -> list[str]:
    """Return each image's animal. Images without one count as a single animal, since they may be."""
    return [image.animal or "" for image in images]
