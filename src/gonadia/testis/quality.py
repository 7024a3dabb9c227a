"""Find the profiles that a histologist would set aside: cut off, grazing, torn, folded or blurred."""

from dataclasses import dataclass

import numpy as np

from gonadia.testis.epithelium import Epithelium
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.tubules import Tubule

MIN_DIAMETER_UM = 80  # a narrower profile does not reach the inner layers
MIN_CUT_DIAMETER_UM = 120  # with less than half this in view, the inner layers lie past the edge
GRAZING_SHARE = 0.7  # of the slide's usual diameter, for a profile without a lumen
MIN_NUCLEI = 5
MIN_PER_100UM = 1
FOLD_DENSITY = 1.7  # times the slide's usual amount of stain
# Each pair is the level that flags a profile, and the level that excludes it.
TORN_UM = (25, 90)
FOLDED_SHARE = (0.2, 0.4)
BLURRED_SHARE = (0.3, 0.7)
SHARP = 0.28


@dataclass(frozen=True)
class SlideBaseline:
    """What is usual on a slide. The density is that of well-filled epithelium, whatever lies beside it."""

    diameter_um: float
    density: float

    @classmethod
    def of(cls, tubules: list[Tubule], densities: np.ndarray) -> "SlideBaseline":
        """`densities` has the `density` of each of the slide's nuclei."""
        whole = [tubule.diameter_um for tubule in tubules if not tubule.touches_edge]
        return cls(
            float(np.median(whole or [0])), float(np.percentile(densities, 75)) if len(densities) else 0
        )


@dataclass(frozen=True)
class Quality:
    flags: list[str]
    excluded: bool


def judge_outline(tubule: Tubule) -> Quality:
    """What can be told without nuclei."""
    if tubule.diameter_um < (MIN_CUT_DIAMETER_UM if tubule.touches_edge else MIN_DIAMETER_UM):
        return Quality(["cut-off" if tubule.touches_edge else "grazing"], excluded=True)
    return Quality([], excluded=False)


def judge_profile(
    tubule: Tubule,
    nuclei: Nuclei,
    epithelium: Epithelium,
    usual: SlideBaseline,
    epithelial: int,
    is_sparse: bool,
) -> Quality:
    """`epithelial` counts the Sertoli and germ cells among `nuclei`."""
    if (quality := judge_outline(tubule)).excluded:
        return quality
    # A vessel, or a cleft under the capsule, must not pass for a depleted tubule.
    if epithelial < max(MIN_NUCLEI, MIN_PER_100UM * tubule.membrane.length / 100):
        return Quality(["no-nuclei"], excluded=True)
    # An atrophic tubule is narrow too, but it is hollow or sparse, and it must stay in the results.
    if tubule.diameter_um < GRAZING_SHARE * usual.diameter_um and not epithelium.lumen_um2 and not is_sparse:
        return Quality(["cut-off" if tubule.touches_edge else "grazing"], excluded=True)
    defects = {
        "torn": (0 if is_sparse else epithelium.bare_um, TORN_UM),
        "folded": ((nuclei.density > FOLD_DENSITY * usual.density).mean(), FOLDED_SHARE),
        "blurred": ((nuclei.sharpness < SHARP).mean(), BLURRED_SHARE),
    }
    flags = [name for name, (amount, levels) in defects.items() if amount > levels[0]]
    return Quality(flags, excluded=any(amount > levels[1] for amount, levels in defects.values()))
