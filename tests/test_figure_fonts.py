"""Names in scripts that the usual fonts lack."""

from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import gonadia
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.font_manager import fontManager
from PIL import Image

pytestmark = pytest.mark.usefixtures("drawing")
RARE = "\U00031340", "\U00031341"  # two Chinese letters that no usual font has


def heat_map(folder, animal, group):
    """The files of one animal's heat map, without their endings."""
    folder.mkdir()
    (folder / "s.csv").write_text(f"animal,group,1,3\n{animal},{group},P,D\n", encoding="utf-8")
    gonadia("cycles", folder / "s.csv", "--out", folder / "study")
    return folder / "study" / "figures" / "heat-map" / "animals"


def test_names_that_no_font_can_show_are_still_told_apart(tmp_path):
    names = [(RARE[0], RARE[0]), (RARE[1], RARE[0]), (RARE[0], RARE[1])]
    figures = [heat_map(tmp_path / str(n), *own) for n, own in enumerate(names)]
    first, *others = (np.asarray(Image.open(figure.with_suffix(".png"))) for figure in figures)
    assert not any(np.array_equal(first, other) for other in others)
    assert b"LastResort" not in figures[0].with_suffix(".pdf").read_bytes()
    assert RARE[0] in ElementTree.parse(figures[0].with_suffix(".svg")).getroot().itertext()


def test_any_installed_font_that_has_a_letter_is_used(tmp_path, monkeypatch):
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((100, 0))
    pen.lineTo((500, 800))
    pen.lineTo((900, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "rare"], pen.glyph())
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(RARE[0]): "rare"})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "OwnFont", "styleName": "Regular", "psName": "OwnFont"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(font := str(tmp_path / "own.ttf"))
    monkeypatch.setattr(fontManager, "ttflist", list(fontManager.ttflist))
    monkeypatch.setattr("gonadia.report.charts.fonts.findSystemFonts", lambda: [font])
    assert b"OwnFont" in heat_map(tmp_path / "a", RARE[0], "dosed").with_suffix(".pdf").read_bytes()
