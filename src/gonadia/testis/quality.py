"""Find the profiles that a histologist would set aside: ducts, and those cut off, torn, folded or blurred."""

from dataclasses import dataclass

import numpy as np

from gonadia.models.card import Thresholds
from gonadia.testis.epithelium import Epithelium
from gonadia.testis.limits import Limits
from gonadia.testis.nuclei import Nuclei
from gonadia.testis.tubules import Tubule

DUCT = "duct-or-vessel"
FAR_DENSER = 1.7  # than the median
LEAST_DENSITY = 0.07  # of real DAPI tubules; below it, the background was cut off to black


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
        whole = [own for own in tubules if not (own.touches_edge or own.foreign >= thresholds.foreign)]
        diameter_um = float(np.median([own.diameter_um for own in whole] or [0]))
        density, sharpness = surroundings.T if len(surroundings) else np.zeros((2, 1))
        density = density.clip(LEAST_DENSITY)
        density = density[density <= FAR_DENSER * np.median(density)]  # or a large fold would pass for usual
        usual_density, usual_sharpness = (float(np.percentile(own, 75)) for own in (density, sharpness))
        return cls(diameter_um, usual_density, usual_sharpness, thresholds)


def outline_faults(tubule: Tubule, thresholds: Thresholds, limits: Limits) -> list[str]:
    """The flag that excludes a profile before any cell is counted, if there is one."""
    if tubule.foreign >= thresholds.foreign:
        return [DUCT]
    if not tubule.touches_edge:
        return ["grazing"] * (tubule.diameter_um < limits.least_diameter_um)
    is_small = (
        tubule.diameter_um < limits.least_cut_diameter_um or tubule.outline.area < limits.least_cut_area_um2
    )
    return ["cut-off"] * (is_small or tubule.membrane.is_empty)


def judge_profile(
    tubule: Tubule,
    nuclei: Nuclei,
    epithelium: Epithelium,
    baseline: SlideBaseline,
    limits: Limits,
    epithelial: int,
    condition: str,
) -> tuple[list[str], bool]:
    """Return a profile's flags, and whether it is excluded. `epithelial` counts Sertoli and germ cells."""
    if faults := outline_faults(tubule, baseline.thresholds, limits):
        return faults, True
    if epithelial < max(limits.least_nuclei, limits.least_nuclei_per_100um * tubule.membrane.length / 100):
        return ["no-nuclei"], True
    # An atrophic tubule is narrow too, but it is hollow or depleted, and it must stay in the results.
    is_depleted = condition != "normal"
    is_solid = not (epithelium.lumen_um2 or is_depleted)
    if is_solid and tubule.diameter_um < limits.grazing_share * baseline.diameter_um:
        return ["cut-off" if tubule.touches_edge else "grazing"], True
    is_dense = nuclei.density > limits.fold_density * baseline.density
    defects = {
        "torn": (0 if is_depleted else epithelium.bare_um, limits.torn_um),
        # Sertoli cells alone may fill a tubule with cytoplasm that is as dark as a fold.
        "folded": (0 if condition == "sertoli-only" else is_dense.mean(), limits.folded_share),
        "blurred": ((nuclei.sharpness < baseline.thresholds.sharp).mean(), limits.blurred_share),
    }
    flags = [name for name, (amount, levels) in defects.items() if amount > levels[0]]
    # Blur hides nuclei, so it takes a sharper picture to show that they are missing than to count them.
    is_unreadable = is_depleted and bool(np.median(nuclei.sharpness) < limits.soft_share * baseline.sharpness)
    if is_unreadable and "blurred" not in flags:
        flags.append("blurred")
    return flags, is_unreadable or any(amount > levels[1] for amount, levels in defects.values())
