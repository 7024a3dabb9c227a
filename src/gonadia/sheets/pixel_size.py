"""Read a slide's pixel size from its row of a sample sheet."""

import re
from collections.abc import Mapping

from gonadia.errors import GonadiaError
from gonadia.options import UM_PER_PX_RANGE
from gonadia.sheets.sheet import number_in

_HEADING = re.compile(r"[uμ]m( per | ?/ ?)(px|pixel)")


def read_pixel_size(file: str, values: Mapping[str, str]) -> float | None:
    """Return the value of the column `um_per_px`, or None if the row has none."""
    text = next((text for name, text in values.items() if _HEADING.fullmatch(name)), "")
    least, most = UM_PER_PX_RANGE
    if not text or least <= number_in(text) <= most:
        return number_in(text) if text else None
    raise GonadiaError(f"{file}: its um_per_px in the sheet, {text!r}, is no number from {least} to {most}")
