"""Figures, their files and the palette."""

import io
import itertools
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from conftest import gonadia, table
from PIL import Image
from skimage.color import deltaE_cie76, rgb2lab

from gonadia import api
from gonadia.drawing.colours import colours_for, group_colours
from gonadia.drawing.gallery import crops_around
from gonadia.report import figures
from gonadia.report.charts.chart import DPI, laid_out, styled
from gonadia.report.charts.roc import roc_chart
from gonadia.report.testis_figures import ProtocolCharts
from gonadia.study.store import open_study
from gonadia.testis.protocol import load_protocol, protocol_names

LONG = ["Vehicle (0.5% methylcellulose in water)", "Con", "高用量 $x$ _a", "W" * 60]


@pytest.fixture
def study(tmp_path, painted_dog):
    return shutil.copytree(painted_dog.study, tmp_path / "study")


@pytest.fixture
def drawn(monkeypatch):
    """The charts that commands ask to have drawn."""
    charts, render = [], figures.render_chart
    monkeypatch.setattr(figures, "render_chart", lambda chart: charts.append(chart) or render(chart))
    return charts


def kind_of(chart):
    """Charts of one kind are laid out alike."""
    forms = map(chart.options.get, ("x", "is_incidence", "is_trace"))
    return chart.draw.__qualname__, *forms, len(chart.options.get("periods", ()))


def assert_nothing_is_clipped(charts):
    for chart in {kind_of(chart): chart for chart in charts}.values():
        with styled():
            figure = laid_out(chart)
            (left, bottom), (right, top) = figure.get_tightbbox().get_points()
        assert min(left, bottom) >= 0 and right <= figure.get_figwidth() and top <= figure.get_figheight(), (
            chart.title
        )


def test_a_figure_comes_in_three_formats_with_its_table_and_is_drawn_only_when_it_must_be(
    tmp_path, drawing, drawn
):
    sheet, folder = tmp_path / "s.csv", tmp_path / "study" / "figures" / "heat-map"
    sheet.write_text("animal,1,3\na,P,D\nb,E,D\n")
    api.cycles(sheet, tmp_path / "study")
    files = {path.suffix: path.read_bytes() for path in folder.iterdir()}
    assert "diestrus" in ElementTree.fromstring(files[".svg"]).itertext() and b"/FontFile2" in files[".pdf"]
    assert Image.open(io.BytesIO(files[".png"])).info["dpi"] == pytest.approx((DPI, DPI), abs=0.1)
    assert pd.read_csv(folder / "animals.csv").stage.tolist() == [
        "proestrus",
        "diestrus",
        "estrus",
        "diestrus",
    ]
    drawn.clear()
    api.report(tmp_path / "study")
    assert not drawn
    (folder / "animals.svg").write_bytes(files[".svg"].replace(b"diestrus", b"edited"))
    api.report(tmp_path / "study")
    assert len(drawn) == 1 and {path.suffix: path.read_bytes() for path in folder.iterdir()} == files
    assert list((tmp_path / "study" / "edited").rglob("animals.svg"))


def test_a_new_day_redraws_only_the_charts_of_its_own_animals(tmp_path):
    sheet, traces = tmp_path / "s.csv", tmp_path / "study" / "figures" / "traces"
    sheet.write_text("animal,1,2\n" + "".join(f"m{n:02},P,E\n" for n in range(30)))
    api.cycles(sheet, tmp_path / "study")
    before = {path.name: path.read_bytes() for path in traces.glob("*.svg")}
    (tmp_path / "later.csv").write_text("animal,day,stage\nm00,3,D\n")
    api.cycles(tmp_path / "later.csv", tmp_path / "study")
    changed = [name for name, content in before.items() if (traces / name).read_bytes() != content]
    assert len(before) == 2 and changed == ["animals.svg"]


def test_new_numbers_are_drawn_and_long_names_are_not_clipped(tmp_path, drawn):
    days = "PEDDPEDDPEDD" + "PEDDDPEEDDPE", "DPEDDPEDDPED" + "D" * 12, "EDDDPEDDDPED" + "PEDDPEDDPEDD"
    rows = [[f"{group} animal {n}", group, *own] for group in LONG for n, own in enumerate(days)]
    sheet = pd.DataFrame(rows, columns=["animal", "group", *range(1, 25)])
    sheet.to_csv(tmp_path / "s.csv", index=False)
    periods = [f"{LONG[0]}=..12", "dosing=13.."]
    api.cycles(tmp_path / "s.csv", tmp_path / "study", periods=periods, control=LONG[0], baseline=LONG[0])
    assert len({kind_of(chart) for chart in drawn}) == 7
    assert_nothing_is_clipped(drawn)
    drawn.clear()
    sheet.replace({24: {"E": "D"}}).to_csv(tmp_path / "s.csv", index=False)
    api.cycles(tmp_path / "s.csv", tmp_path / "study")
    titles = {chart.title for chart in drawn}
    assert "Stage by animal and day" in titles and "Loss of cycling (dosing)" not in titles


def test_mouse_cells_stand_beside_the_published_table(painted_mouse, tmp_path, monkeypatch, data):
    render = figures.render_chart  # a figure of tubules can be laid out only while its study is open
    monkeypatch.setattr(figures, "render_chart", lambda own: assert_nothing_is_clipped([own]) or render(own))
    study = shutil.copytree(painted_mouse.study, tmp_path / "study", ignore=shutil.ignore_patterns("figures"))
    api.report(study)
    shares = pd.read_csv(study / "figures" / "cell-types" / "mouse-dapi.csv")
    published = shares[shares.group.str.contains("published")].pivot(
        index="type", columns="stage", values="n_cells"
    )
    theirs = pd.read_csv(data / "reference" / "mouse_cells_by_stage.csv", index_col=0)
    assert published.loc[theirs.index, theirs.columns].to_numpy().tolist() == theirs.to_numpy().tolist()
    assert shares.groupby(["group", "stage"]).pct_cells.sum().tolist() == pytest.approx(
        [100] * (len(shares) // 9), abs=0.1
    )
    folders = {path.name for path in (study / "figures").iterdir()}
    assert folders - {"candidates"} == {
        "cell-types",
        "germ-cells",
        "most-advanced",
        "stage-frequency",
        "stages-and-cells",
    }


def test_marker_profiles_and_roc_curves_are_drawn_with_every_stage_and_reader():
    protocol, stages = load_protocol("mouse-dapi"), ["proestrus", "estrus", "diestrus"]
    rows = itertools.product(LONG[:2], protocol.types[:2], protocol.stages, ["a", "b"])
    values = pd.DataFrame(rows, columns=["group", "type", "stage", "animal"])
    values = values.assign(
        marker="SOX9", measure="pct_positive", unit="% of cells", value=np.where(values.animal == "a", 20, 40)
    )
    profile = ProtocolCharts(
        protocol, values.assign(side=None, order=0), group_colours(LONG, None)
    ).markers()["pct_positive"]
    assert profile.table[["n", "mean", "sd"]].drop_duplicates().to_numpy().tolist() == [[2, 30, 14.1421]]
    rates = {"false_positive_rate": [0, 0.1, 1] * 3, "sensitivity": [0, 0.9, 1] * 3}
    curves = pd.DataFrame({"stage": np.repeat(stages, 3), **rates})
    readers = curves[1::3].assign(reader=LONG[0])
    roc = roc_chart(curves, readers, dict.fromkeys(stages, 0.9), colours_for(stages))
    with styled():
        points = [line.get_xydata().tolist() for axes in laid_out(roc).axes for line in axes.lines]
    assert points.count([[0.1, 0.9]]) == 3
    assert_nothing_is_clipped([profile, roc])


def test_stage_frequencies_get_a_reference_only_with_its_source(study, tmp_path):
    figure, sheet = study / "figures" / "stage-frequency" / "dog-he.csv", tmp_path / "reference.csv"
    assert "reference" not in pd.read_csv(figure)
    for text, cause in (
        ("stage,percent\nV,12\n", "with its source"),
        ("stage,percent,source\nXII,12,a\n", "dog-he has I-II, III-IV"),
        ("stage,percent,source\nV,many,a\n", "row 2: 'many' is not a percentage"),
        ("stage,percent,source\nV,0.12,a\n", "write 25 for a quarter"),
    ):
        sheet.write_text(text)
        assert cause in gonadia("report", study, "--reference", sheet, status=2).stderr
    sheet.write_text("Stage;Percent;Source\nIII\u2013IV;33,5;Our controls, 2025\nV;12%;\n", encoding="utf-8")
    gonadia("report", study, "--reference", sheet)
    api.report(study)
    assert pd.read_csv(figure).groupby("stage").reference.first().dropna().to_dict() == {
        "III-IV": 33.5,
        "V": 12,
    }
    assert "Reference: Our controls, 2025." in (study / "report.html").read_text(encoding="utf-8")


def test_blank_columns_say_that_every_tubule_touches_the_edge(study):
    with open_study(study) as opened:
        opened.db.execute("UPDATE tubules SET touches_edge = 1")
        opened.db.execute("DELETE FROM published")
    assert "Every tubule touches the image's edge" in gonadia("report", study).stdout
    counts = table(study, "cell_counts").dropna(subset="per_mm2")
    assert counts.per_tubule.isna().all() and counts.per_tubule_note.str.contains("edge").all()


def test_beyond_the_edge_of_the_image_a_picture_is_blank(painted_dog):
    with open_study(painted_dog.study) as opened:
        (slide,) = opened.slides()
        cells = opened.cells(slide)
        tubule = min(opened.tubules(slide), key=lambda own: own.x_px)
    with slide.open() as image:
        (crop,) = crops_around(image, slide, [tubule], cells, slide.um_per_px, 560)
    blank = int(280 - tubule.x_px)
    assert blank > 0 and (crop.pixels[:, :blank] == 255).all() and crop.pixels[:, blank:].std() > 10


@pytest.mark.parametrize("name", protocol_names())
def test_colours_differ_from_each_other_and_from_the_stain(name):
    protocol, eosin = load_protocol(name), (225, 150, 195)
    for names in (protocol.types, [*protocol.stages, "unstaged"]):
        lab = rgb2lab(np.array([*colours_for(names).values(), eosin]) / 255)
        assert min(deltaE_cie76(*pair) for pair in itertools.combinations(lab, 2)) > 30


def test_a_smears_cell_type_has_the_colour_of_its_stage():
    stages, cells = (
        colours_for(["proestrus", "estrus", "diestrus"]),
        colours_for(["nucleated", "cornified", "leukocytes"]),
    )
    assert list(cells.values()) == list(stages.values())
    assert colours_for(["proestrus", "estrus", "metestrus", "diestrus"])["diestrus"] == stages["diestrus"]
