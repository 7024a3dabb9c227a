"""Find an installed font for each letter of a figure. Animals and groups may be named in any script."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, findSystemFonts, fontManager, get_font
from matplotlib.text import Text

PREFERRED = [
    *("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Arial Unicode MS", "Noto Sans CJK JP"),
]


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """The fonts that `text` needs, in order, and its letters that no installed font has."""
    names, lacking = list[str](), set(filter(str.isprintable, text))
    for font in _installed():
        with suppress(OSError, RuntimeError):  # it has been removed, or is damaged
            if found := {letter for letter in lacking if get_font(font.fname).get_char_index(ord(letter))}:
                names, lacking = [*names, font.name], lacking - found
        if not lacking:
            break
    return names, lacking


def tag_names(figure: Figure, lacking: set[str]) -> None:
    """In each text, write one tag for its `lacking` letters. They would else be boxes that all look alike.

    The same letters always get the same tag. For example, `小鼠 12` may become `[3F2A] 12`.
    """

    def tagged(text: Text) -> str:
        old = text.get_text()
        if not (lost := "".join(letter for letter in old if letter in lacking)):
            return old
        new = old.replace(lost[0], f"[{zlib.crc32(lost.encode()) % 16**4:04X}]", 1)
        return "".join(letter for letter in new if letter not in lacking).strip()

    for axis in figure.findobj(Axis):  # it writes its labels anew each time that it is drawn
        if any(lacking & set(label.get_text()) for label in axis.get_ticklabels()):
            axis.set_ticklabels(list(map(tagged, axis.get_ticklabels())))
    for text in figure.findobj(Text):
        text.set_text(tagged(text))


def _installed() -> Iterator[FontEntry]:
    """The preferred fonts come first. The last are those that were installed after Matplotlib's first run."""
    known = [font for font in fontManager.ttflist if "lastresort" not in font.fname.lower()]  # it has boxes
    yield from sorted(known, key=lambda font: ([*PREFERRED, font.name].index(font.name), font.name))
    for path in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):
            first = len(fontManager.ttflist)
            fontManager.addfont(path)
            yield fontManager.ttflist[first]
