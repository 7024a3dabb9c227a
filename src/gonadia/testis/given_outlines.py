"""Take a person's outlines for a slide's tubules."""

from collections.abc import Sequence

import shapely

from gonadia.errors import InputError
from gonadia.geometry import largest_part
from gonadia.testis.slide import Slide
from gonadia.testis.tubules import Tubule


def given_tubules(slide: Slide, outlines_px: Sequence[shapely.Polygon], margin_um: float) -> list[Tubule]:
    """An outline is basement membrane, but for where it comes within `margin_um` of the field's rim."""
    tubules = []
    for number, outline_px in enumerate(outlines_px, 1):
        outline = shapely.transform(outline_px, lambda xy: xy * slide.um_per_px)
        inside = shapely.make_valid(outline, method="structure").intersection(slide.field_um)
        if not inside.area:
            raise InputError(f"outline {number} covers none of it; give the corners as x and y in its pixels")
        filled = shapely.Polygon(largest_part(inside).exterior)
        tubules.append(Tubule.within(filled, slide.field_um, margin_um))
    return tubules
