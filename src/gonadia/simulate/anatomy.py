"""What a species' epithelium looks like at each stage, read from `species/<name>.toml`."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np
from pydantic import BaseModel

Range = tuple[float, float]


class Look(BaseModel, frozen=True, extra="forbid"):
    """One appearance of a nucleus. Several looks may share a cell `type`."""

    type: str
    bright_field_type: str | None = None  # where H&E tells fewer types apart than DAPI does
    size_um: Range  # long and short diameter
    level: float  # chromatin density; a bright DAPI nucleus is about 1
    grain: float  # contrast of the chromatin texture
    grain_um: float = 0.9
    spots: tuple[int, int] = (0, 0)  # fewest and most chromocentres or nucleoli
    spot_um: float = 1.6
    spot_level: float = 0
    rim: float = 0  # extra chromatin on the nuclear envelope
    rough: float = 0.035  # departure of the outline from an ellipse
    taper: float = 0  # how pointed one end is
    hook: float = 0  # how far the ends bend aside, in half widths
    lie: Literal["any", "flat", "radial"] = "any"  # long axis against the basement membrane
    body_um: float = 0  # width of the cell, where it is round
    acrosome_um: float = 0  # width of the vesicle that H&E leaves unstained
    sheds: float = 0  # residual bodies per nucleus


class Layer(BaseModel, frozen=True, extra="forbid"):
    """The nuclei of one look in one stage."""

    look: str
    per_100um: float  # of basement membrane
    depth: Range | None = None  # 0 at the membrane, 1 at the lumen; None rests on the membrane
    bundle: int = 1  # mean number of nuclei that lie together


class Anatomy(BaseModel, frozen=True, extra="forbid"):
    diameter_um: Range
    height_um: Range
    gap_um: Range  # between neighbouring tubules
    wall_um: float = 0  # of fibres and myoid cells around each tubule
    long_share: float  # of profiles that are cut lengthwise
    looks: dict[str, Look]
    stages: dict[str, list[list[Layer]]]  # each stage has one or more variants

    def types_in(self, stage: str) -> list[str]:
        """The cell types that form a layer in `stage`, with two nuclei or more per 100 um."""
        layers = (layer for variant in self.stages[stage] for layer in variant if layer.per_100um >= 2)
        return list(dict.fromkeys(self.looks[layer.look].type for layer in layers))

    def pyknotic(self, severity: float) -> "Anatomy":
        """With nuclei shrunken and solid, as a poor fixation leaves them. `severity` is from 0 to 1."""

        def shrunken(look: Look) -> Look:
            length, width = look.size_um
            if length > 1.8 * width:  # already condensed
                return look
            changes = {
                "size_um": (length * (1 - 0.25 * severity), width * (1 - 0.36 * severity)),
                "level": look.level + severity * (0.8 - 0.4 * look.level),
                "grain": look.grain * (1 - 0.75 * severity),
                "rim": look.rim * (1 - severity),
                "spot_level": look.spot_level * (1 - 0.8 * severity),
                "rough": look.rough + 0.08 * severity,
            }
            return look.model_copy(update=changes)

        return self.model_copy(update={"looks": {name: shrunken(look) for name, look in self.looks.items()}})

    def sertoli_only(self, rng: np.random.Generator) -> "Anatomy":
        """Without germ cells. The Sertoli nuclei then crowd, and rise from the membrane in a palisade."""
        look = self.looks["sertoli"].model_copy(
            update=_any_oval(rng) | {"lie": rng.choice(["radial", "any"])}
        )
        lowest = rng.uniform(0.03, 0.35)
        layer = Layer(
            look="sertoli", per_100um=rng.uniform(4, 16), depth=(lowest, lowest + rng.uniform(0.15, 0.5))
        )
        stages = {stage: [[layer]] for stage in self.stages}
        return self.model_copy(update={"looks": self.looks | {"sertoli": look}, "stages": stages})

    def with_thick_walls(self, rng: np.random.Generator) -> "Anatomy":
        """As in a man, an old animal or an atrophic testis. Such a wall looks like the coat of a duct."""
        wall_um = rng.uniform(4, 15)
        return self.model_copy(update={"wall_um": wall_um, "gap_um": (1.6 * wall_um, 2 * wall_um + 35)})

    def with_other_ducts(self, rng: np.random.Generator) -> "Anatomy":
        """With another look for the nuclei of ducts, which differ along the epididymis."""
        changed = {
            name: self.looks[name].model_copy(update=_any_oval(rng)) for name in ("columnar", "interstitial")
        }
        return self.model_copy(update={"looks": self.looks | changed})

    def in_bright_field(self) -> "Anatomy":
        """The same anatomy, with the cell types that H&E tells apart."""
        looks = {
            name: look.model_copy(update={"type": look.bright_field_type or look.type})
            for name, look in self.looks.items()
        }
        return self.model_copy(update={"looks": looks})


def _any_oval(rng: np.random.Generator) -> dict[str, object]:
    width_um = rng.uniform(4.5, 7)
    return {
        "size_um": (width_um * rng.uniform(1.15, 1.8), width_um),
        "level": rng.uniform(0.3, 0.9),
        "spot_level": rng.uniform(0.2, 0.9),
    }


@cache
def load_anatomy(species: str) -> Anatomy:
    text = (files("gonadia.simulate") / "species" / f"{species}.toml").read_text(encoding="utf-8")
    return Anatomy.model_validate(tomllib.loads(text))
