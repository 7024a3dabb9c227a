"""How a marker was measured and judged, in sentences for the report."""

from collections.abc import Sequence

from gonadia.report.wording import counted
from gonadia.testis.intensities import COVERAGE, RING_UM
from gonadia.testis.markers import Marker


def marker_method(on_slides: Sequence[Marker]) -> str:
    """`on_slides` is the one marker as each slide has it."""
    first = on_slides[0]
    region = "each nucleus" if first.region == "nucleus" else f"a ring of {RING_UM:g} µm around each nucleus"
    text = (
        f"{first.name} was measured in {counted(len(on_slides), 'slide')}, as the mean grey level of "
        f"{region}, with no background taken off. That assumes like staining and exposure throughout. "
    )
    thresholds = sorted({marker.threshold for marker in on_slides if marker.threshold is not None})
    if not thresholds:
        return (
            text
            + "No slide had a group of brighter cells, so there was no threshold, and no cell was judged."
        )
    text += (
        "A cell was positive if its mean was above the threshold, "
        f"and {COVERAGE[first.region]:.0%} of its pixels were above half of it. "
    )
    if len(thresholds) > 1:
        return text + f"The slides had different thresholds, from {thresholds[0]:g} to {thresholds[-1]:g}."
    how = "set by the investigator"
    if all(marker.automatic for marker in on_slides):
        how = (
            "chosen automatically, as the median of the levels that part dim from bright cells in each slide"
        )
    return text + f"The threshold was {thresholds[0]:g} for every slide, {how}."
