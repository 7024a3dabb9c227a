"""The card that says what a model is, what it learned from and what it was tested on."""

import hashlib
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

FORMAT = 4
DIGEST_LENGTH = 16


class Source(BaseModel):
    name: str
    credit: str
    licence: str


class Test(BaseModel):
    data: str
    measure: str
    value: float
    n: int
    interval: tuple[float, float] | None = None  # 95%
    reference: Literal["expert", "the lab", "another tool", "model-labelled", "simulated"]


class Thresholds(BaseModel, frozen=True):
    """Where a testis model's scores turn into decisions. They are fitted to its networks."""

    min_score: float = 0.5  # of a nucleus' centre
    sure_score: float = 0  # fainter germ cells may be cytoplasm, and leave a tubule Sertoli-only
    min_core: float = 0.5  # mean probability of a tubule's core
    foreign: float = 0.5  # probability from which a profile is a duct or a vessel
    nuclei_say: float = 0  # from 0 to 1: how much the nuclei of a profile count in that decision
    sharp: float = 0  # fine contrast over coarse contrast, below which tissue is blurred
    familiar: float = 0  # mean probability of a slide's cell types, below which its tissue is unfamiliar


class Card(BaseModel):
    format: int = FORMAT
    name: str
    task: Literal["smear", "testis"]
    protocol: str | None = None
    species: str
    stain: str
    classes: list[str]  # stages
    cell_types: list[str]
    um_per_px: dict[str, float] = {}  # per network; a smear's zoom is found from its cells
    views: Literal[1, 2, 3, 4] = 4  # mirror images, over which the tubule network's maps are averaged
    thresholds: Thresholds = Thresholds()  # testis only
    sha256: dict[str, str] = {}  # per file of the folder
    command: str = ""
    made: dict[str, str] = {}  # per network of a testis model, how its weights came about
    training: list[Source]
    tests: list[Test] = []
    caution: str = ""  # shown at the top of every report
    limits: list[str]
    training_images: list[str] = []  # the start of each file's SHA-256, so that tests can leave them out
    training_animals: list[str] = []  # the start of the SHA-256 of each one's name

    def was_trained_on(self, sha256: str) -> bool:
        return sha256[:DIGEST_LENGTH] in self.training_images

    def adding_images(self, sha256s: Iterable[str]) -> "Card":
        digests = {*self.training_images, *(digest[:DIGEST_LENGTH] for digest in sha256s)}
        return self.model_copy(update={"training_images": sorted(digests)})

    def knows_animal(self, name: str) -> bool:
        return _digest(name) in self.training_animals

    def adding_animals(self, names: Iterable[str]) -> "Card":
        digests = {*self.training_animals, *map(_digest, names)}
        return self.model_copy(update={"training_animals": sorted(digests)})


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:DIGEST_LENGTH]
