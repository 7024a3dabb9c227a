"""What a batch does to each input. The analyser and its result are plain data, for a cluster to carry."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from gonadia import __version__
from gonadia.errors import InputError, cause_of
from gonadia.images.base import Image
from gonadia.images.sources import Source
from gonadia.models.folder import Model
from gonadia.models.network import on_device
from gonadia.study.records import ImageFacts, StageCall
from gonadia.study.store import Input, Row, Study
from gonadia.testis.slide import Tiling


@dataclass(frozen=True)
class Result:
    """All that one input gave. `outputs` maps a path, with `{}` for the input's name, to its content."""

    summary: str
    facts: ImageFacts
    calls: Sequence[StageCall]
    cells: bytes  # Parquet
    preview: bytes
    outputs: dict[str, bytes]


@dataclass(frozen=True)
class ImageAnalyser:
    analyse: Callable[[Image, Model, Tiling], Result]
    model: Model
    tiling: Tiling
    white_background: bool = True

    def __call__(self, source: Source) -> Result | InputError:
        try:
            with source.open(self.white_background) as image:
                return self.analyse(image, self.model, self.tiling)
        except Exception as error:  # image decoders raise every kind
            return InputError(cause_of(error))

    def on(self, device: str) -> "ImageAnalyser":
        return replace(self, model=replace(self.model, networks=on_device(self.model.networks, device)))


@dataclass(frozen=True)
class Job:
    name: str
    settings: Row
    work: ImageAnalyser
    at_once: int = 1  # inputs analysed side by side
    then: Callable[[Study, Input], None] = lambda *_: None  # for each input that is done, changed or not

    @property
    def fingerprint(self) -> str:
        """A hash of the version, model and settings: with the same one, an image gives the same calls."""
        card = self.work.model.card
        parts = [__version__, card.sha256, card.um_per_px, self.settings]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
