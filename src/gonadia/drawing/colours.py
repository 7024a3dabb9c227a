"""The one palette of overlays, figures, the review app and QuPath.

No stage or cell type is pink or purple, as stains are, or white, as paper is. Groups are never drawn on
tissue, so those hues are theirs.
"""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from gonadia.testis.protocol import SERTOLI

Colour = tuple[int, int, int]

GREY: Colour = (150, 150, 150)
YELLOW: Colour = (245, 228, 50)
_GREEN, _ORANGE, _BLUE = (0, 158, 115), (230, 120, 0), (0, 80, 230)
_SKY, _RED, _TEAL = (90, 205, 245), (175, 0, 20), (0, 95, 115)
_BROWN, _LIME = (125, 80, 20), (150, 235, 130)

_NO_CALL = dict.fromkeys(["unscorable", "unstaged", "other"], GREY)
# A smear's cell type has the colour of the stage that it marks.
_SMEAR: dict[str, Colour] = {
    **dict.fromkeys(["proestrus", "nucleated"], _GREEN),
    **dict.fromkeys(["estrus", "cornified"], _ORANGE),
    "metestrus": YELLOW,
    **dict.fromkeys(["diestrus", "leukocytes"], (0, 114, 178)),
}
# A kind of cell has one colour, whichever protocol names it.
_TESTIS: dict[str, Colour] = {
    SERTOLI: _ORANGE,
    **dict.fromkeys(["SG/PL", "Spg"], _GREEN),
    "Spc-prePach": _TEAL,
    **dict.fromkeys(["SP", "Spc-Pach"], _SKY),
    **dict.fromkeys(["M", "m2m"], _RED),
    "Spc-sec": _BROWN,
    **dict.fromkeys(["R", "RS"], _BLUE),
    "elSpt-early": _LIME,
    **dict.fromkeys(["E", "elSpt-late"], YELLOW),
}
_SPARE: list[Colour] = [*dict.fromkeys(_TESTIS.values()), (150, 150, 20), (20, 80, 20), (0, 255, 200)]
# A scheme's stages are spread evenly along these, so that colour tells the place in the cycle.
_CYCLE = [(40, 100, 220), (0, 195, 205), (50, 160, 50), (240, 200, 20), (215, 65, 10)]
_CONTROL: Colour = (110, 110, 110)
_GROUPS: list[Colour] = [
    *((150, 120, 215), (215, 100, 165), (110, 25, 90), (70, 130, 180)),
    *((190, 150, 90), (45, 45, 130), (120, 170, 150), (235, 170, 160)),
]


def colours_for(names: Sequence[str]) -> dict[str, Colour]:
    """The colours of a whole list of cell types, or of stages in cycle order. No call is grey."""
    called = [name for name in names if name not in _NO_CALL]
    if all(name in _SMEAR for name in called):
        colours = _SMEAR
    elif SERTOLI in names:
        taken = {_TESTIS.get(name) for name in names}
        spare = cycle(colour for colour in _SPARE if colour not in taken)
        colours = {name: _TESTIS.get(name) or next(spare) for name in called}
    else:
        places = np.linspace(0, len(_CYCLE) - 1, len(called))
        channels = (np.interp(places, range(len(_CYCLE)), own).round() for own in np.transpose(_CYCLE))
        colours = {name: (int(r), int(g), int(b)) for name, r, g, b in zip(called, *channels, strict=True)}
    return {name: _NO_CALL.get(name) or colours[name] for name in names}


def group_colours(groups: Sequence[str], control: str | None) -> dict[str, Colour]:
    """The control is grey, and the others are coloured in their order."""
    palette = cycle(_GROUPS)
    return {group: _CONTROL if group == control else next(palette) for group in groups}


def as_hex(colour: Colour) -> str:
    return "#" + bytes(colour).hex()
