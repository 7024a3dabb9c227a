"""Antibody profiles, on channels with a marker planted in known cells."""

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from conftest import SEED, gonadia, table
from hypothesis import given
from hypothesis import strategies as st
from reviewing import ask

from gonadia import api
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi
from gonadia.testis.markers import choose_threshold

pytestmark = pytest.mark.no_report
NAMES = ["SOX9", "DAPI", "PNA", "=<b>empty"]


@pytest.fixture(scope="module")
def stained(tmp_path_factory):
    """SOX9 fills Sertoli nuclei, and PNA caps one side of round spermatids, outside the nucleus."""
    section = simulate_section("mouse", SEED + 2, (420, 420), stages=["I-V", "VI-VIII"])
    image, types = render_dapi(section, 0.32, SEED), section.nuclei["type"].to_numpy()
    sox9, pna = np.zeros((2, *image.pixels.shape), np.uint16)
    outlines = image.outlines_px.round().astype(np.int32)
    for outline in outlines[types == "Sert"]:
        cv2.fillPoly(sox9, [outline], 900)
    cv2.polylines(pna, list(outlines[types == "RS"][:, :14]), False, 1500, 8)
    for outline in outlines:
        cv2.fillPoly(pna, [outline], 0)
    channels = np.stack([sox9, image.pixels * np.uint16(8), pna, 0 * pna])
    channels = channels + np.random.default_rng(0).poisson(100, channels.shape).astype(np.uint16)
    path = tmp_path_factory.mktemp("markers") / "slide.ome.tif"
    metadata = {"axes": "CYX", "Channel": {"Name": NAMES}, "PhysicalSizeX": 0.32}
    tifffile.imwrite(path, channels, photometric="minisblack", metadata=metadata)
    return path


def run(path, study, *options, status=0):
    return gonadia("testis", path, "--protocol", "mouse-dapi", "--out", study, *options, status=status)


def percent_positive(study, marker):
    own = table(study, "markers").query("marker == @marker").groupby("type")[["n_positive", "n_cells"]].sum()
    return (100 * own.n_positive / own.n_cells).dropna()


@pytest.mark.report
def test_markers_land_in_their_cell_types_and_an_empty_channel_has_no_positives(stained, tmp_path):
    output = run(stained, tmp_path, "--marker", "SOX9", "--ring-marker", "PNA", "--marker", "4").stdout
    sox9, pna = percent_positive(tmp_path, "SOX9"), percent_positive(tmp_path, "PNA")
    assert sox9["Sert"] > 85 and sox9[["RS", "Spc-Pach", "elSpt-late"]].max() < 2
    assert pna["RS"] > 80 and pna["Sert"] < 10
    assert (
        table(tmp_path, "markers").query("marker == '4'").pct_positive.isna().all()
        and "no group of brighter cells" in output
    )
    thresholds = table(tmp_path, "markers").groupby("marker").threshold.first()
    assert 200 < thresholds["SOX9"] < 800 and np.isnan(thresholds["4"])
    cells = pd.read_parquet(tmp_path / "tables" / "cells")
    assert cells.SOX9_mean[cells.SOX9_positive].median() == pytest.approx(1000, rel=0.15)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count(f"threshold was {thresholds['SOX9']:g} for every slide, chosen automatically") == 2
    assert "Markers by type and stage" in page and "ring of 1.6 µm" in page
    profile = pd.read_csv(tmp_path / "figures" / "markers" / "mouse-dapi-pct_positive.csv")
    assert set(profile.panel) == {"SOX9", "PNA"}
    assert (
        profile.query("type == 'Sert' and marker == 'SOX9'")["mean"].min() > 80
        and profile.stage.nunique() > 1
    )
    assert (tmp_path / "overlays" / "slide.ome.marker1.jpg").exists()


@pytest.mark.report
def test_a_new_threshold_or_marker_runs_no_network_and_keeps_the_others(stained, tmp_path, monkeypatch):
    run(stained, tmp_path, "--marker", "SOX9=500")
    monkeypatch.setattr("gonadia.models.network.Network.__call__", None)
    run(stained, tmp_path, "--marker", "=<b>empty=50")
    assert percent_positive(tmp_path, "SOX9")["Sert"] > 85
    assert percent_positive(tmp_path, "'=<b>empty").min() == 100
    assert "<b>" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "1 unchanged" in run(stained, tmp_path, "--marker", "SOX9=5000").stdout
    assert percent_positive(tmp_path, "SOX9").max() == 0


def test_a_reviewers_threshold_outlasts_the_same_command_but_not_a_new_threshold(stained, tmp_path):
    run(stained, tmp_path, "--marker", "SOX9=5000")
    overlay = tmp_path / "overlays" / "slide.ome.marker1.jpg"
    without_positives = overlay.read_bytes()
    with api.review(tmp_path, browser=False) as app:
        key = ask(app, "study")["images"][0]["key"]
        tried = ask(app, f"images/{key}/markers/0?threshold=450.5")
        target = {"image": key, "kind": "marker", "number": 0, "version": tried["version"]}
        ask(app, "corrections", {"changes": [target | {"name": "SOX9", "value": 450.5}]})
    shown = {own["type"]: own["positives"][tried["steps"].index(450.5)] for own in tried["types"]}
    assert shown["Sert"] > 10 and overlay.read_bytes() != without_positives
    run(stained, tmp_path, "--marker", "SOX9=5000")
    assert table(tmp_path, "markers").groupby("type").n_positive.sum().to_dict() == shown
    run(stained, tmp_path, "--marker", "SOX9=4000")
    assert percent_positive(tmp_path, "SOX9").max() == 0
    assert table(tmp_path, "corrections").new.tolist() == [450.5, 4000]


@pytest.mark.slow
def test_all_slides_share_one_threshold_so_a_weak_marker_is_lower_in_the_knockout(stained, tmp_path):
    channels, study, rows = (
        tifffile.imread(stained)[:2, 300:900, 300:900],
        tmp_path / "study",
        ["file,animal,group"],
    )
    for n, level in enumerate([1900, 2000, 2100, 560, 600, 0]):
        signal = (channels[0] > 500) * level + np.random.default_rng(n).poisson(100, channels[0].shape)
        metadata = {"axes": "CYX", "Channel": {"Name": NAMES[:2]}, "PhysicalSizeX": 0.32}
        pixels = np.stack([signal.astype(np.uint16), channels[1]])
        tifffile.imwrite(tmp_path / f"{n}.ome.tif", pixels, photometric="minisblack", metadata=metadata)
        rows.append(f"{n}.ome.tif,m{n},{'WT' if n < 3 else 'KO'}")
    (tmp_path / "s.csv").write_text("\n".join(rows))
    first, *others = sorted(tmp_path.glob("*.tif"))
    run(first, study, "--marker", "SOX9")
    api.testis(others, study, protocol="mouse-dapi")
    output = gonadia("report", study, "--sheet", tmp_path / "s.csv", "--control", "WT").stdout
    assert "Sert positive for SOX9: lower in KO" in output.split("Under 0.05")[0]
    markers, results = table(study, "markers"), table(study, "comparisons").set_index("endpoint")
    assert markers.file.nunique() == 6 and len(markers.threshold.unique()) == 1 and markers.threshold[0] > 100
    assert results.pct_of_control["mouse-dapi SOX9 Sert mean_intensity"] == pytest.approx(23, abs=4)
    assert results.pct_of_control["mouse-dapi SOX9 Sert pct_positive"] < 70
    assert results.query("marker.notna() and stage.notna()").measure.nunique() == 2
    for option, threshold in (("sox9=450", 450), ("SOX9", 450), ("SOX9=auto", markers.threshold[0])):
        run(first, study, "--marker", option)
        assert table(study, "markers").threshold.unique().tolist() == [threshold]


def test_a_bright_spot_does_not_make_a_nucleus_positive(stained, tmp_path):
    channels = tifffile.imread(stained)[:2]
    channels[0] = 0
    channels[0, ::3] = 3000  # the mean is 1000, yet only a third of the pixels are lit
    tifffile.imwrite(tmp_path / "a.tif", channels, metadata={"axes": "CYX"})
    options = "--um-per-px", 0.32, "--nuclear-channel", 2, "--marker", "1=500"
    run(tmp_path / "a.tif", tmp_path / "study", *options)
    cells = pd.read_parquet(tmp_path / "study" / "tables" / "cells")
    assert cells["1_mean"].median() > 900 and cells["1_positive"].mean() < 0.01


def test_a_wrong_marker_is_refused_with_the_choices(stained, tmp_path):
    assert "1 SOX9, 2 DAPI" in run(stained, tmp_path, "--marker", "GATA4", status=1).stderr
    assert "must be a number" in run(stained, tmp_path, "--marker", "SOX9=1,5", status=2).stderr
    assert "twice" in run(stained, tmp_path, "--marker", "PNA", "--ring-marker", "pna", status=2).stderr


@given(
    seed=st.integers(0, 999),
    share=st.floats(0.01, 0.8),
    skew=st.floats(0.02, 0.3),
    scale=st.floats(0.01, 300),
)
def test_a_threshold_parts_two_groups_and_one_group_gets_none(seed, share, skew, scale):
    rng = np.random.default_rng(seed)
    background, is_positive = scale * rng.lognormal(0, skew, 3000), rng.random(3000) < share
    assert choose_threshold(background, 0) is None
    means = background + is_positive * scale * rng.lognormal(2, 0.25, 3000)
    assert ((means > choose_threshold(means, 0)) == is_positive).mean() > 0.99
