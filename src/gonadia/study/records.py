"""Typed records of a study: its smears and slides, and the stage calls on smears and tubules.

All that differs between the two jobs in a study is declared on `SmearInput` and `SlideInput`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import shapely

from gonadia.errors import InputError
from gonadia.images.base import Image, ImageInfo
from gonadia.images.joined import ChannelFiles
from gonadia.images.sources import Source, current_hash
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.stage import FOUR_STAGES, UNSCORABLE
from gonadia.study.label import Label, consensus
from gonadia.testis.protocol import UNSTAGED, Protocol

SMEAR_JOB = "smear"  # every other job is named after its testis protocol
REMOVED, REPLACED = "removed", "replaced"  # by a person; by another picture of the same sample
CONDITIONS = ["normal", "depleted", "sertoli-only"]


@dataclass(frozen=True, kw_only=True)
class StageCall:
    """The model's stage for a smear or a tubule. The fields from `label` on come from the audit trail."""

    model_stage: str
    probabilities: dict[str, float]  # by stage
    flags: list[str]
    counts: dict[str, int]  # by cell type; empty where cells were not counted
    excluded: bool = False  # from the sums of a slide
    label: Label | None = None  # the latest stage that a person set or confirmed
    labels_by_reader: Mapping[str, Label] = field(default_factory=dict)  # each person's latest
    blind_readings: Mapping[str, str] = field(default_factory=dict)  # by reader; they change no stage
    drawn: bool = False  # a person drew or confirmed the outline
    day_decision: int = 0  # the id of the correction by which a smear's day was given this stage

    @property
    def stage(self) -> str:
        """A person's stage if there is one, and else the model's."""
        return (self.label and self.label.name) or self.model_stage

    @property
    def reviewed(self) -> bool:
        return self.label is not None

    @property
    def blind(self) -> bool:
        """Whether a person gave the stage without sight of the model's."""
        return self.label is not None and self.label.blind

    @property
    def confidence(self) -> float | None:
        return max(self.probabilities.values(), default=None)

    @property
    def reference_label(self) -> Label | None:
        """The label to learn from: a correction made in sight of the model, or else the blind consensus.

        The label's `readings` hold each person's blind reading, or their correction if they made none.
        """
        blind, latest = self.blind_readings, self.labels_by_reader.items()
        corrections = {who: label.name for who, label in latest if label.name and who not in blind}
        if not corrections and not blind:
            return None
        is_blind = self.label is None or self.label.blind
        return Label(
            name=consensus(blind.values()) if is_blind else self.stage,
            blind=is_blind,
            readings={**blind, **corrections},
            sighted_readers=frozenset(corrections),
        )


@dataclass(frozen=True, kw_only=True)
class SmearRecord(StageCall):
    """The call on one smear. A field is stored if the table `smears` has a column of its name."""


@dataclass(frozen=True, kw_only=True)
class TubuleRecord(StageCall):
    """One tubule and the call on it. A field is stored if the table `tubules` has a column of its name."""

    tubule: int  # its number in the slide, from 1
    profile: int  # shared by the parts of a profile that spans several stages
    outline: shapely.Polygon  # in pixels
    membrane: shapely.Geometry | None  # the outline without the image's edge and cuts; None if not known
    x_px: float
    y_px: float
    area_um2: float
    diameter_um: float
    touches_edge: bool
    condition: str | None = None
    most_advanced: str | None = None  # the most mature germ cell type
    lumen_um2: float | None = None
    epithelium_height_um: float | None = None
    basal_heads: int | None = None  # spermatid heads near the basement membrane
    cells_in_lumen: int | None = None
    vacuoles_um2: float | None = None  # in bright field only


@dataclass(frozen=True, kw_only=True)
class ImageFacts:
    """What an analysis learns of any image. These are stored as JSON, so a new field only needs a default."""

    width: int
    height: int
    um_per_px: float | None
    origin_px: tuple[int, int] = (0, 0)  # of the scanned area, from which QuPath counts
    y_stretch: float = 1.0  # our rows for each of the file's, whose pixels may not be square
    orientation: int = 1  # the EXIF tag by which a photograph was turned upright
    projection: str = ""  # how a stack was reduced to one plane
    nuclear_channel: int | None = None  # from 0; None in bright field
    has_nuclei: bool = False  # a slide that is fine enough for its nuclei to be typed
    preview_shows_calls: bool = True
    notes: list[str] = field(default_factory=list)


def geometry_of(info: ImageInfo) -> dict[str, Any]:
    """The fields of `ImageFacts` that an image's header gives."""
    names = "width", "height", "origin_px", "y_stretch", "orientation", "projection"
    return {name: getattr(info, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class SlideFacts(ImageFacts):
    um_per_px: float
    protocol: Protocol  # the rules that it was analysed by
    preview_shows_calls: bool = False
    stage_classifier: dict | None = None  # the model's, to stage the parts of a tubule that a person splits
    doubts: list[str] = field(default_factory=list)  # about the analysis as a whole, such as `pixel-size`
    accepted_by: str = ""  # the person who let this analysis count despite them

    @property
    def is_held_back(self) -> bool:
        """Whether it is kept out of the group results."""
        return bool(self.doubts) and not self.accepted_by


@dataclass(frozen=True, kw_only=True)
class Input(ImageFacts, ABC):
    """One analysed image of a study."""

    id: int
    job: str
    path: Path
    scene: int  # from 1 in a file of several, else 0
    file: str  # its name in the tables
    name: str  # the stem of its output files
    sha256: str  # of its file
    pixels: str  # the checksum by which the picture is known, whatever tags its file is given
    fingerprint: str  # of the method behind its calls
    run: int
    written_on: str = ""  # the day on which its file was last written
    removal: str = ""  # why it is in no result. It is also in none while its animal is removed.
    earlier_sha256: list[str] = field(default_factory=list)  # before its file was tagged or saved again
    channel_files: ChannelFiles = ()  # of an image in a file per channel, of which `path` is the first

    noun: ClassVar[str]
    staged_object: ClassVar[Literal["smear", "tubule"]]
    call_table: ClassVar[str]
    no_stage: ClassVar[str]  # the call on what cannot be judged
    is_day_of_cycle: ClassVar[bool]  # its date places it in the animal's estrous cycle

    @property
    def fluorescent(self) -> bool:
        return self.nuclear_channel is not None

    @property
    def source(self) -> Source:
        return Source(self.path, self.file.count("/") + 1, self.scene, self.channel_files)

    def had_file(self, sha256: str) -> bool:
        return sha256 == self.sha256 or sha256 in self.earlier_sha256

    def found_at(self, path: Path, sha256: str) -> Self:
        """This input with the place and checksum that its file has now. New tags change the checksum."""
        earlier = self.earlier_sha256 if sha256 == self.sha256 else [*self.earlier_sha256, self.sha256]
        return replace(self, path=path, sha256=sha256, earlier_sha256=earlier)

    def open(self) -> Image:
        """Open the image's file as it was read for the analysis."""
        return self.source.open(not self.fluorescent)

    def is_intact(self) -> bool:
        """Whether its file is still the picture that was analysed."""
        return current_hash(self.path, self.channel_files) == self.sha256

    def open_original(self) -> Image:
        """`open`, to draw the calls on. Raises `InputError` if the file is another picture now."""
        if current_hash(self.path, self.channel_files) not in (self.sha256, ""):
            raise InputError("it has changed since it was analysed")
        return self.open()

    @property
    @abstractmethod
    def stages(self) -> list[str]:
        """The stages that a person may give, without `no_stage`."""

    @property
    @abstractmethod
    def cell_types(self) -> list[str]: ...

    @property
    @abstractmethod
    def title(self) -> str:
        """A heading for the images of this job."""

    @property
    @abstractmethod
    def scheme(self) -> str:
        """The staging scheme, where authors differ."""

    def choices(self, kind: str, field: str) -> list:
        """The values that a person may give to a field of an object. Empty if there is no such field."""
        is_stage = kind == self.staged_object and field in ("stage", "reading")
        return [*self.stages, self.no_stage] if is_stage else []


@dataclass(frozen=True, kw_only=True)
class SmearInput(Input):
    """A photograph of a vaginal smear, which gets one stage."""

    noun = "smear"
    staged_object = "smear"
    call_table = "smears"
    no_stage = UNSCORABLE
    is_day_of_cycle = True
    stages = FOUR_STAGES
    cell_types = CELL_TYPES
    title = "Smears"
    scheme = ""


@dataclass(frozen=True, kw_only=True)
class SlideInput(SlideFacts, Input):
    """A testis slide, in which each tubule gets a stage."""

    noun = "slide"
    staged_object = "tubule"
    call_table = "tubules"
    no_stage = UNSTAGED
    is_day_of_cycle = False

    @property
    def stages(self) -> list[str]:
        return list(self.protocol.stages)

    @property
    def cell_types(self) -> list[str]:
        return self.protocol.types

    @property
    def title(self) -> str:
        return f"{self.protocol.species.capitalize()} testis, {self.protocol.stain}"

    @property
    def scheme(self) -> str:
        return self.protocol.scheme

    def choices(self, kind: str, field: str) -> list:
        further: dict[tuple[str, str], list] = {
            ("tubule", "condition"): CONDITIONS,
            ("tubule", "excluded"): [False, True],
            ("tubule", "counted"): [False, True],
            ("cell", "type"): self.cell_types,
        }
        return further.get((kind, field)) or super().choices(kind, field)


def input_type(job: str) -> type[SmearInput] | type[SlideInput]:
    return SmearInput if job == SMEAR_JOB else SlideInput
