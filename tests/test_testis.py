import json
import uuid

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from conftest import gonadia, save_slide, table
from PIL import Image
from scipy.spatial import KDTree


def cells_of(study, name="slide"):
    return pd.read_parquet(study / "tables" / "cells" / f"{name}.parquet")


def run(path, protocol, *options, status=0):
    result = gonadia(
        "testis", path, "--protocol", protocol, "--out", path.parent / "study", *options, status=status
    )
    return result, table(path.parent / "study", "tubules")


def test_tubules_are_outlined_and_staged(slide):
    tubules = table(slide.study, "tubules")
    frame = shapely.box(0, 0, *slide.section.depth.shape[::-1])
    large = [t for t in slide.section.tubules if t.outline.intersection(frame).area > 20_000]
    right = 0
    for true in large:
        inside = shapely.contains_xy(
            true.outline, tubules.x_px * slide.um_per_px, tubules.y_px * slide.um_per_px
        )
        found = tubules[inside].nlargest(1, "area_um2").iloc[0]
        is_whole = found.area_um2 == pytest.approx(true.outline.intersection(frame).area, rel=0.12)
        right += is_whole and (found.stage, found.condition) == (true.stage, "normal")
    assert len(large) >= 4 and right >= len(large) - 1


def test_nuclei_are_found_where_they_are_and_typed(slide):
    cells, true = cells_of(slide.study), slide.section.nuclei
    distance, nearest = KDTree(true[["x_um", "y_um"]]).query(cells[["x_px", "y_px"]] * slide.um_per_px)
    hit = distance < 2.5
    assert hit.mean() > 0.85 and hit.sum() > 0.7 * (true.tubule >= 0).sum()
    assert (cells["type"].to_numpy()[hit] == true["type"].to_numpy()[nearest[hit]]).mean() > 0.8
    depth = cells.groupby("type").depth.median()
    assert depth["Sert"] < 0.3 < depth.get("RS", depth.get("R"))


def test_the_tables_agree_with_each_other(slide):
    cells, tubules = cells_of(slide.study), table(slide.study, "tubules").set_index("tubule")
    for name, own in cells.groupby("type"):
        assert (
            tubules[f"n_{name}"].to_dict()
            == own.tubule.value_counts().reindex(tubules.index, fill_value=0).to_dict()
        )
    kept = tubules[~tubules.excluded]
    frequencies = table(slide.study, "stage_frequencies").set_index("stage")
    assert frequencies.n_tubules.sum() == len(kept)
    assert frequencies[["pct_tubules", "pct_area"]].sum().tolist() == pytest.approx([100, 100], abs=0.01)
    for row in table(slide.study, "cell_counts").itertuples():
        own = kept[kept.stage == row.stage]
        assert row.n_cells == own[f"n_{row.type}"].sum()
        if own.empty:
            assert np.isnan([row.per_tubule, row.per_100um, row.per_mm2, row.per_sertoli]).all()
        else:
            assert row.per_mm2 == pytest.approx(row.n_cells / own.area_um2.sum() * 1e6, abs=0.01)
            assert row.per_100um == pytest.approx(row.n_cells / own.membrane_um.sum() * 100, abs=0.01)
            per_sertoli = row.n_cells / own.n_Sert.sum() if own.n_Sert.sum() >= 30 else np.nan
            assert row.per_sertoli == pytest.approx(per_sertoli, abs=0.01, nan_ok=True)
    assert ",false," in (slide.study / "tables" / "tubules.csv").read_text()


def test_meiotic_figures_keep_their_raw_type_outside_their_stage(slide):
    cells = cells_of(slide.study).merge(table(slide.study, "tubules")[["tubule", "stage"]])
    assert set(cells.stage[cells["type"].isin(["m2m", "Spc-sec", "M"])]) <= {"XII", "VIII", "unstaged"}
    assert 0 < (cells["type"] != cells.raw_type).mean() < 0.1


def test_exports_are_what_qupath_reads(slide):
    for name, kind, rows, column in (
        ("slide.geojson", "annotation", table(slide.study, "tubules"), "stage"),
        ("slide.cells.geojson", "detection", cells_of(slide.study), "type"),
    ):
        features = json.loads((slide.study / "qupath" / name).read_bytes())["features"]
        assert len({uuid.UUID(feature["id"]) for feature in features}) == len(rows)
        assert [f["properties"]["classification"]["name"] for f in features] == rows[column].tolist()
        assert {
            (f["properties"]["objectType"], len(f["properties"]["classification"]["color"])) for f in features
        } == {(kind, 3)}
        shapes = [shapely.geometry.shape(feature["geometry"]) for feature in features]
        assert shapely.is_valid(shapes).all() and shapely.contains_xy(shapes, rows.x_px, rows.y_px).all()


@pytest.mark.no_report
def test_dapi_gives_the_same_cells_however_it_was_saved(tmp_path, mouse):
    dapi = mouse.pixels[:700, :700]
    marker = np.flipud(dapi)
    Image.fromarray(dapi).save(tmp_path / "grey.png")
    Image.fromarray(np.dstack([dapi] * 3)).save(tmp_path / "grey-rgb.png")
    Image.fromarray(np.dstack([0 * dapi, 0 * dapi, dapi])).save(tmp_path / "blue.png")
    tifffile.imwrite(tmp_path / "deep.tif", dapi.astype(np.uint16) * 16 + 100)
    metadata = {"axes": "CYX", "Channel": {"Name": ["SOX9", "DAPI"]}}
    tifffile.imwrite(tmp_path / "named.ome.tif", np.stack([marker, dapi]), metadata=metadata)
    gonadia("testis", tmp_path, "--protocol", "mouse-dapi", "--um-per-px", 0.4, "--out", tmp_path / "study")
    counts = [
        len(cells_of(tmp_path / "study", name)) for name in ("grey", "grey-rgb", "blue", "deep", "named.ome")
    ]
    assert min(counts) > 200 and max(counts) - min(counts) <= 2


@pytest.mark.no_report
def test_unnamed_channels_are_never_guessed(tmp_path, mouse):
    path, dapi = tmp_path / "a.tif", mouse.pixels[:700, :700]
    tifffile.imwrite(path, np.stack([0 * dapi, dapi]), metadata={"axes": "CYX"})
    assert "--nuclear-channel" in run(path, "mouse-dapi", "--um-per-px", 0.4, status=1)[0].stderr
    assert run(path, "mouse-dapi", "--um-per-px", 0.4, "--nuclear-channel", 2)[1].n_RS.sum() > 0


def test_an_image_without_a_pixel_size_is_refused(tmp_path, mouse):
    Image.fromarray(mouse.pixels).save(tmp_path / "a.png", dpi=(300, 300))
    result, tubules = run(tmp_path / "a.png", "mouse-dapi", status=1)
    assert "--um-per-px" in result.stderr and tubules.empty


def test_the_wrong_stain_is_refused_by_naming_the_right_protocol(tmp_path, slide):
    other = {"mouse-dapi": "dog-he", "dog-he": "mouse-dapi"}[slide.protocol]
    result = gonadia("testis", slide.path, "--protocol", other, "--out", tmp_path, status=1)
    assert f"--protocol {slide.protocol}" in result.stderr


@pytest.mark.parametrize(("protocol", "shape", "level"), [("mouse-dapi", (), 8), ("dog-he", (3,), 235)])
@pytest.mark.parametrize("noise", [0, 3, 40])
def test_glass_and_noise_hold_no_tubules(tmp_path, protocol, shape, level, noise):
    pixels = np.random.default_rng(0).normal(level, noise, (900, 900, *shape)).clip(0, 255).astype(np.uint8)
    result, tubules = run(save_slide(tmp_path / "a.tif", pixels, 0.5), protocol)
    assert tubules.empty and "No tubules" in result.stdout
    assert table(tmp_path / "study", "stage_frequencies").pct_tubules.isna().all()


def test_a_coarse_image_gets_outlines_and_no_counts(tmp_path, mouse):
    pixels = np.asarray(Image.fromarray(mouse.pixels).reduce(8))
    _, tubules = run(save_slide(tmp_path / "a.tif", pixels, 3.2), "mouse-dapi")
    assert len(tubules) >= 6 and set(tubules.stage) == {"unstaged"}
    assert tubules[["n_RS", "condition"]].isna().all(axis=None)
