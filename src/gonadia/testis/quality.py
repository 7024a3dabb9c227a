"""Find the profiles that a histologist would set aside: ducts, and those cut off, torn, folded or blurred."""

from dataclasses import dataclass

import numpy as np

from gonadia.models.card import Thresholds
from gonadia.testis.epithelium import Epithelium
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.tubules import Tubule

DUCT = "duct-or-vessel"
MIN_DIAMETER_UM = 80  # a narrower profile does not reach the inner layers
MIN_CUT_DIAMETER_UM = 120  # with less than half this in view, the inner layers lie past the edge
MIN_CUT_AREA_UM2 = 8000  # a quarter of a tubule; less cannot be told from the corner of a vessel
GRAZING_SHARE = 0.7  # of the slide's usual diameter, for a profile without a lumen
MIN_NUCLEI = 5
MIN_PER_100UM = 1
FOLD_DENSITY = 1.7  # times the slide's usual amount of stain
# Missing nuclei may only be out of focus where both the sharpness and the others' score are below a pair.
SOFT = (1.35, 0.72)  # the sharpness in units of the model's threshold
SOFTER_THAN_SLIDE = (0.78, 0.77)  # and in units of the slide's usual one
# Each pair is the level that flags a profile, and the level that excludes it.
TORN_UM = (25, 90)
FOLDED_SHARE = (0.2, 0.4)
BLURRED_SHARE = (0.3, 0.7)


@dataclass(frozen=True)
class SlideBaseline:
    """What a profile is judged against: the model's thresholds, and what is usual on its slide.

    The density and the sharpness are those of well-filled epithelium in focus, whatever lies beside it.
    """

    diameter_um: float
    density: float
    sharpness: float
    thresholds: Thresholds

    @classmethod
    def of(cls, tubules: list[Tubule], surroundings: np.ndarray, thresholds: Thresholds) -> "SlideBaseline":
        """`surroundings` has the density and the sharpness around each of the slide's nuclei."""
        whole = [
            tubule.diameter_um
            for tubule in tubules
            if not (tubule.touches_edge or tubule.foreign >= thresholds.foreign)
        ]
        density, sharpness = np.percentile(surroundings, 75, axis=0).tolist() if len(surroundings) else (0, 0)
        return cls(float(np.median(whole or [0])), density, sharpness, thresholds)


@dataclass(frozen=True)
class Quality:
    flags: list[str]
    excluded: bool


def judge_outline(tubule: Tubule, thresholds: Thresholds) -> Quality:
    """What can be told without counting cells."""
    if tubule.foreign >= thresholds.foreign:
        return Quality([DUCT], excluded=True)
    if tubule.diameter_um < (MIN_CUT_DIAMETER_UM if tubule.touches_edge else MIN_DIAMETER_UM):
        return _too_narrow(tubule)
    if tubule.touches_edge and tubule.outline.area < MIN_CUT_AREA_UM2:
        return _too_narrow(tubule)
    return Quality([], excluded=False)


def judge_profile(
    tubule: Tubule,
    nuclei: Nuclei,
    epithelium: Epithelium,
    baseline: SlideBaseline,
    epithelial: int,
    is_depleted: bool,
) -> Quality:
    """`epithelial` counts the Sertoli and germ cells among `nuclei`."""
    if (quality := judge_outline(tubule, baseline.thresholds)).excluded:
        return quality
    # A cleft under the capsule must not pass for a depleted tubule.
    if epithelial < max(MIN_NUCLEI, MIN_PER_100UM * tubule.membrane.length / 100):
        return Quality(["no-nuclei"], excluded=True)
    # An atrophic tubule is narrow too, but it is hollow or depleted, and it must stay in the results.
    is_solid = not (epithelium.lumen_um2 or is_depleted)
    if is_solid and tubule.diameter_um < GRAZING_SHARE * baseline.diameter_um:
        return _too_narrow(tubule)
    defects = {
        "torn": (0 if is_depleted else epithelium.bare_um, TORN_UM),
        "folded": ((nuclei.density > FOLD_DENSITY * baseline.density).mean(), FOLDED_SHARE),
        "blurred": ((nuclei.sharpness < baseline.thresholds.sharp).mean(), BLURRED_SHARE),
    }
    flags = [name for name, (amount, levels) in defects.items() if amount > levels[0]]
    is_unreadable = is_depleted and _may_hide_nuclei(nuclei, baseline)
    if is_unreadable and "blurred" not in flags:
        flags.append("blurred")
    return Quality(flags, is_unreadable or any(amount > levels[1] for amount, levels in defects.values()))


def _may_hide_nuclei(nuclei: Nuclei, baseline: SlideBaseline) -> bool:
    """Blur hides nuclei, so it takes a sharper picture to show that they are missing than to count them."""
    sharpness, score = np.median(nuclei.sharpness), np.median(nuclei.scores)
    limits = ((baseline.thresholds.sharp, SOFT), (baseline.sharpness, SOFTER_THAN_SLIDE))
    return any(sharpness < share * unit and score < faint for unit, (share, faint) in limits)


def _too_narrow(tubule: Tubule) -> Quality:
    return Quality(["cut-off" if tubule.touches_edge else "grazing"], excluded=True)
