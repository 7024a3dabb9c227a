"""The card that says what a model is, what it learned from and what it was tested on."""

from typing import Literal

from pydantic import BaseModel

FORMAT = 1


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
    sha256: dict[str, str] = {}  # per file of the folder
    command: str = ""
    training: list[Source]
    tests: list[Test] = []
    caution: str = ""  # shown at the top of every report
    limits: list[str]
