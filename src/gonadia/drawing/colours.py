"""One colour per stage and cell type, the same in overlays, the page and QuPath."""

from collections.abc import Sequence
from itertools import cycle

Colour = tuple[int, int, int]

# The Okabe-Ito colours, which colour-blind readers can tell apart, then white and others for long schemes.
_PALETTE: list[Colour] = [
    (0, 114, 178),
    (230, 159, 0),
    (0, 158, 115),
    (204, 121, 167),
    (240, 228, 66),
    (213, 94, 0),
    (86, 180, 233),
    (255, 255, 255),
    (100, 60, 200),
    (136, 34, 85),
    (153, 153, 51),
    (120, 72, 32),
    (153, 221, 170),
    (255, 187, 170),
]
_NO_CALL = dict.fromkeys(["unscorable", "unstaged", "other"], (150, 150, 150))


def colours_for(names: Sequence[str]) -> dict[str, Colour]:
    """Colours in the order of `names`. Whatever stands for no call is grey."""
    palette = cycle(_PALETTE)
    return {name: _NO_CALL.get(name) or next(palette) for name in names}
