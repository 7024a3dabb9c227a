"""A rare marker per tubule, and two markers together."""

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from conftest import gonadia, table
from PIL import Image

from gonadia.drawing.colours import colours_for
from gonadia.report.marker_figures import marker_method
from gonadia.testis.protocol import load_protocol


@pytest.fixture(scope="module")
def study(mouse, tmp_path_factory):
    """TUNEL is in one spermatocyte of 25 and in one Sertoli cell, and SCP3 is in every spermatocyte."""
    folder, cells = tmp_path_factory.mktemp("rare"), pd.read_parquet(mouse.study / "tables" / "cells")
    cells, channels = cells[~cells.excluded], np.zeros((3, *mouse.pixels.shape), np.uint8)
    spermatocytes, channels[0] = cells[cells["type"] == "Spc-Pach"], mouse.pixels
    dying = pd.concat([spermatocytes[::25], cells[cells["type"] == "Sert"].nlargest(1, "area_um2")])
    for channel, own in zip(channels[1:], (dying, spermatocytes), strict=True):
        for cell in own.itertuples():
            radius = round((cell.area_um2 / np.pi) ** 0.5 / mouse.um_per_px)
            cv2.circle(channel, (round(cell.x_px), round(cell.y_px)), radius, 200, cv2.FILLED)
    metadata = {
        "axes": "CYX",
        "Channel": {"Name": ["DAPI", "TUNEL", "SCP3"]},
        "PhysicalSizeX": mouse.um_per_px,
    }
    tifffile.imwrite(folder / "a.ome.tif", channels, photometric="minisblack", metadata=metadata)
    (folder / "s.csv").write_text("file,animal,group\na.ome.tif,m1,WT\n")
    options = "--marker", "TUNEL=100", "--marker", "SCP3=100", "--sheet", folder / "s.csv"
    gonadia("testis", folder / "a.ome.tif", "--protocol", "mouse-dapi", "--out", folder / "study", *options)
    gonadia("report", folder / "study", "--control", "WT")
    return folder / "study"


def test_positive_cells_are_counted_per_tubule(study):
    cells, tubules = pd.read_parquet(study / "tables" / "cells"), table(study, "tubules").set_index("tubule")
    kept = tubules[~tubules.excluded]
    assert (
        kept.TUNEL_positive.to_dict()
        == cells[~cells.excluded].groupby("tubule").TUNEL_positive.sum().to_dict()
    )
    assert tubules.TUNEL_positive[tubules.excluded].isna().all() and kept.TUNEL_positive.sum() > 8
    whole = kept.TUNEL_positive[~kept.touches_edge]
    expected = [whole.mean(), 100 * (whole >= 1).mean(), 100 * (whole >= 3).mean()]
    measures = ["positive_per_tubule", "pct_tubules_1_or_more", "pct_tubules_3_or_more"]
    rows = table(study, "positive_tubules").query("marker == 'TUNEL'").set_index("stage")
    assert rows.loc["all", measures].tolist() == pytest.approx(expected, abs=0.001) and whole.any()
    assert rows.n_tubules["all"] == rows.n_tubules.drop("all").sum() == len(whole)
    values = table(study, "animal_values").set_index("endpoint").value
    assert [values[f"mouse-dapi TUNEL {name}"] for name in measures] == pytest.approx(expected, abs=0.001)
    figure = pd.read_csv(study / "figures" / "markers" / "mouse-dapi-TUNEL-per-tubule.csv")
    assert figure.value[figure.stage == "all"].tolist() == pytest.approx(expected, abs=0.001)


def test_a_rare_marker_is_judged_per_tubule_and_a_common_one_in_its_type(study):
    of_markers = table(study, "animal_values").endpoint.loc[lambda names: names.str.contains("TUNEL|SCP3")]
    assert [name.removeprefix("mouse-dapi ") for name in of_markers[:4]] == [  # the primary ones come first
        *("TUNEL positive_per_tubule", "TUNEL pct_tubules_1_or_more"),
        *("SCP3 Spc-Pach mean_intensity", "SCP3 Spc-Pach pct_positive"),
    ]


def test_two_markers_have_their_double_positives(study):
    cells, rows = pd.read_parquet(study / "tables" / "cells"), table(study, "double_positives")
    both = cells[~cells.excluded & cells.TUNEL_positive & cells.SCP3_positive]
    assert set(zip(rows.marker, rows.other_marker, strict=True)) == {("SCP3", "TUNEL")}
    counted = rows[rows.n_both > 0].set_index(["stage", "type"]).n_both
    assert counted.to_dict() == both.groupby(["stage", "type"], observed=True).size().to_dict()
    assert 0 < rows.n_both.sum() < rows.n_other.sum() < rows.n_positive.sum()
    assert "Double positives" in (study / "report.html").read_text(encoding="utf-8")


def test_the_overlay_has_the_stages_and_a_wide_ring_around_a_rare_positive(study, mouse):
    picture = np.asarray(Image.open(study / "overlays" / "a.ome.marker2.jpg"), int)
    tissue = picture[: int(len(mouse.pixels) * mouse.um_per_px / 0.3)]
    colours, tubules = colours_for(list(load_protocol("mouse-dapi").stages)), table(study, "tubules")
    for stage in set(tubules.stage) & set(colours):
        assert (np.abs(tissue - colours[stage]).sum(axis=2) < 60).sum() > 1000
    cells = pd.read_parquet(study / "tables" / "cells").query("TUNEL_positive and x_px > 60 and y_px > 60")
    x, y = (cells[["x_px", "y_px"]].iloc[0] * mouse.um_per_px / 0.3).astype(int)
    assert tissue[y, x - 48 : x - 28].min(axis=1).max() > 200


@pytest.mark.parametrize(("dim", "is_told"), [(130, False), (320, True)])
def test_the_report_says_when_slides_differ_in_their_background(dim, is_told):
    marker = {"name": "SOX9", "threshold": 500}
    slides = {file: {"marker": marker, "histogram": {"dim": own}} for file, own in (("a", 100), ("b", dim))}
    assert (f"the dim cells are at {dim} in b, and at 100 in a" in marker_method(slides)) == is_told
