"""Labels gathered by image, as training and evaluation take them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import shapely

from gonadia.images.base import Image
from gonadia.images.files import open_image
from gonadia.images.joined import ChannelFiles
from gonadia.study.label import Label
from gonadia.study.store import Input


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

    path: Path
    file: str
    sha256: str
    animal: str | None
    stages: Objects
    cells: Objects = field(default_factory=Objects)
    scene: int = 0
    channel_files: ChannelFiles = ()
    um_per_px: float | None = None  # else the file's own
    nuclear_channel: str | None = None
    entry: Input | None = None  # in the study that the labels are from

    def open(self, white_background: bool = True) -> Image:
        return open_image(self.path, white_background, self.scene, self.channel_files)

    def renamed(self, old: str, new: str) -> "LabelledImage":
        """Return a copy in which the stage `old` is called `new`."""
        labels = [
            replace(
                label,
                name=new if label.name == old else label.name,
                readings={who: new if name == old else name for who, name in label.readings.items()},
            )
            for label in self.stages.labels
        ]
        return replace(self, stages=replace(self.stages, labels=labels))


@dataclass(frozen=True)
class Labels:
    """The labelled images of one source. `failed` gives the cause for each that cannot be used."""

    source: Path
    images: list[LabelledImage]
    failed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def animals_of(images: list[LabelledImage]) -> list[str]:
    """Return each image's animal. Images without one count as a single animal, since they may be."""
    return [image.animal or "" for image in images]
