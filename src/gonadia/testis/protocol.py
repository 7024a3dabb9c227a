"""A species' staging scheme under one stain, read from `protocols/<name>.toml`."""

import tomllib
from functools import cache
from importlib.resources import files

import numpy as np
from pydantic import BaseModel

from gonadia.errors import GonadiaError
from gonadia.testis.limits import Limits

UNSTAGED = "unstaged"
SERTOLI = "Sert"
OTHER = "other"
# The cell types of the shipped protocols, in words.
TYPE_NAMES = {
    "SG/PL": "spermatogonia and preleptotene spermatocytes",
    "SP": "spermatocytes",
    "M": "meiotic figures",
    "R": "round spermatids",
    "E": "elongating and elongated spermatids",
    "Sert": "Sertoli cells",
    "Spg": "spermatogonia",
    "Spc-prePach": "spermatocytes before pachytene",
    "Spc-Pach": "pachytene spermatocytes",
    "m2m": "meiotic figures",
    "Spc-sec": "secondary spermatocytes",
    "RS": "round spermatids",
    "elSpt-early": "elongating spermatids",
    "elSpt-late": "elongated spermatids",
}

_FOLDER = files("gonadia.testis") / "protocols"


class Reference(BaseModel, frozen=True, extra="forbid"):
    """How often each stage occurs in normal animals, and who says so."""

    source: str
    percent: dict[str, float]  # by stage


class Protocol(BaseModel, frozen=True, extra="forbid"):
    name: str
    species: str
    stain: str
    fluorescent: bool
    scheme: str  # named in every output, since authors number the stages differently
    types: list[str]  # germ cells from young to mature
    spermatids: list[str]
    heads: str  # the type whose depth and bundling tell stages of the same cell mix apart
    spermatocyte: str  # the type whose growth marks the passing of the cycle
    base: str | None = None  # the shipped protocol that a lab's starts from
    min_score: float | None = None  # replaces the model's threshold of that name
    sure_score: float | None = None  # and so does this
    nucleus_um: float = 7.1  # the median diameter of round nuclei, by which a pixel size is checked
    depleted_below_per_100um: float  # germ cells per length of basement membrane
    stages: dict[str, list[str]]  # in cycle order, each with the types that it must hold
    within_um: dict[str, float] = {}  # types that lie no farther than this from the membrane
    beyond_um: dict[str, float] = {}  # and those that lie no nearer than this
    alike: list[tuple[str, str]] = []  # where its place rules out one of a pair, a nucleus is the other
    min_area_um2: float = 0  # what is smaller is a speck, and no nucleus
    basal_from_um2: dict[str, float] = {}  # types that a smaller nucleus on the membrane cannot be
    without_signs: dict[str, str] = {}  # what a stage becomes without the types that mark it
    min_signs: int = 1  # how many cells of those types it takes
    needs_per_100um: dict[str, dict[str, float]] = {}  # by stage, the layer that it cannot be called without
    only_in: dict[str, list[str]]  # types that occur in these stages alone
    counts_as: dict[str, dict[str, str]] = {}  # by stage, types that are counted as another
    per_spermatocyte: dict[str, dict[str, float]] = {}  # by stage, types that are flagged below this ratio
    after_release: list[str] = []  # the stages that follow the release of the mature spermatids
    hard_to_tell: list[tuple[str, str]] = []  # pairs of stages that only the spermatid heads tell apart
    limits: Limits = Limits()
    gallery: tuple[str, str] | None = None  # the stage and type that every report pictures and tests first
    reference: Reference | None = None  # drawn beside a study's stage frequencies

    @property
    def germ_types(self) -> list[str]:
        return [name for name in self.types if name not in (SERTOLI, OTHER)]

    def signs(self, stage: str | None = None) -> list[str]:
        """The types that occur in one stage alone, such as meiotic figures: those of `stage`, or of any."""
        return [name for name, own in self.only_in.items() if own == ([stage] if stage else own[:1])]

    def counts(self, kinds: np.ndarray) -> dict[str, int]:
        """The number of cells of each type. `kinds` has each cell's index into `types`."""
        return dict(zip(self.types, np.bincount(kinds, minlength=len(self.types)).tolist(), strict=True))

    def layers(self, counts: dict[str, int]) -> list[str]:
        """The germ cell types of which a tubule has too many for all to be mistyped, from young to mature."""
        germ = sum(counts[name] for name in self.germ_types)
        least = max(self.limits.layer_cells, self.limits.layer_share * germ)
        return [name for name in self.germ_types if counts[name] >= least]

    def check_channels(self, are_named: bool) -> None:
        """Refuse a call that names channels or markers, unless this is fluorescence."""
        if are_named and not self.fluorescent:
            raise GonadiaError(
                f"channels and markers are for fluorescence, and {self.name} reads {self.stain}"
            )


def protocol_names() -> list[str]:
    return sorted(
        entry.name.removesuffix(".toml") for entry in _FOLDER.iterdir() if entry.name.endswith(".toml")
    )


@cache
def load_protocol(name: str) -> Protocol:
    if name not in protocol_names():
        raise GonadiaError(f"unknown protocol {name!r}; choose from {', '.join(protocol_names())}")
    return Protocol(
        name=name, base=name, **tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    )
