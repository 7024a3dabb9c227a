"""The functions for notebooks: an array goes in, and tables, labels and a picture come out."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
import zarr
from conftest import SEED, save_smear, unpacked
from matplotlib.figure import Figure
from PIL import Image
from scipy import ndimage

import gonadia
from gonadia import GonadiaError, api
from gonadia.corrections.steps import record
from gonadia.images.array import ArrayImage
from gonadia.models.folder import SHIPPED
from gonadia.models.network import Network
from gonadia.outputs.table_files import csv_bytes
from gonadia.simulate.smear import simulate_smear
from gonadia.study.store import open_study
from gonadia.testis.nuclei import RAY_ANGLES
from gonadia.testis.nucleus_shapes import shape_measures

DAPI = {"protocol": "mouse-dapi", "um_per_px": 0.4}
RGB = np.random.default_rng(0).integers(1, 255, (80, 90, 3), np.uint8)


@pytest.fixture(scope="module")
def field(mouse):
    return mouse.pixels[:640, :800]


@pytest.fixture(scope="module")
def result(field):
    return gonadia.analyse_testis(field, **DAPI)


@pytest.fixture(scope="module")
def stack(field, result):
    """A marker that is in the Sertoli cells alone, and then DAPI."""
    is_sertoli = np.isin(result.cell_labels(), result.cells.cell[result.cells["type"] == "Sert"])
    noise = np.random.default_rng(0).integers(10, 30, field.shape)
    return np.stack([noise + 200 * ndimage.binary_dilation(is_sertoli), field]).astype(np.uint8)


@pytest.fixture(scope="module")
def stained(stack):
    return gonadia.analyse_testis(stack, **DAPI, channel_names=["SOX9", "DAPI"], markers="SOX9", animal=7)


def features(path):
    return json.loads(Path(path).read_bytes())["features"]


def test_the_results_are_those_of_a_study(slide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    from_file = gonadia.analyse_testis(slide.path, slide.protocol)
    for name in ("tubules", "stage_frequencies", "cell_counts"):
        assert csv_bytes(getattr(from_file, name)) == (slide.study / "tables" / f"{name}.csv").read_bytes()
    stored = pd.read_parquet(slide.study / "tables" / "cells" / "slide.parquet")
    pd.testing.assert_frame_equal(from_file.cells, stored)
    pd.testing.assert_frame_equal(gonadia.read_cells(slide.study), stored)
    assert stored.stage.tolist() == from_file.tubules.set_index("tubule").stage[stored.tubule].tolist()
    assert not list(tmp_path.iterdir())

    from_file.to_geojson("a.geojson")
    exported = [
        own for name in ("", ".cells") for own in features(slide.study / f"qupath/slide{name}.geojson")
    ]
    assert features("a.geojson") == [{key: own[key] for key in own if key != "id"} for own in exported]


def test_a_smear_has_the_call_of_a_study_in_any_layout(tmp_path):
    path = save_smear(tmp_path / "a.png", "diestrus")
    row, rgb = api.smear(path, tmp_path / "study").tables["smears"].iloc[0], np.asarray(Image.open(path))
    smear = gonadia.analyse_smear(rgb)
    assert smear.stage == row.stage == "diestrus" and ";".join(smear.flags) == row["flags"]
    assert round(smear.probabilities["diestrus"], 4) == row.p_diestrus
    assert (
        smear.counts
        == row[list(smear.counts)].to_dict()
        == {name: (smear.cells["type"] == name).sum() for name in smear.counts}
    )
    for image, options in [
        (path, {}),
        (rgb[..., ::-1], {"channel_names": "BGR"}),
        (rgb.T.swapaxes(1, 2), {}),
    ]:
        assert gonadia.analyse_smear(image, **options).probabilities == smear.probabilities
    assert gonadia.analyse_smear(rgb / 255).probabilities == pytest.approx(smear.probabilities, abs=0.01)
    assert "diestrus" in repr(smear) and "<img" in smear._repr_html_()
    assert len(smear.plot(ax=Figure().subplots()).collections[0].get_offsets()) == len(smear.cells)


def test_blank_glass_gives_empty_results_that_still_show_and_export(tmp_path):
    smear = gonadia.analyse_smear(np.full((300, 400, 3), 240, np.uint8))
    assert (smear.stage, smear.probabilities, len(smear.cells)) == ("unscorable", {}, 0)
    assert (
        "unscorable" in smear._repr_html_() and "unscorable" in smear.plot(ax=Figure().subplots()).get_title()
    )
    empty = gonadia.analyse_testis(np.zeros((200, 300)), **DAPI)
    assert empty.tubules.empty and empty.cells.empty and "No tubules were found" in empty._repr_html_()
    assert not empty.tubule_labels().any() and not empty.cell_labels().any()
    assert empty.plot("cells", ax=Figure().subplots()).get_xlim() == (0, 300)
    empty.to_geojson(tmp_path / "a.geojson")
    assert features(tmp_path / "a.geojson") == [] and empty.to_anndata().shape == (0, 0)


@pytest.mark.parametrize(
    "array",
    [
        RGB.transpose(2, 0, 1),
        RGB.transpose(0, 2, 1),
        RGB.transpose(2, 0, 1)[None, :, None],  # as OME-Zarr has it
        RGB.astype(">u2"),
        RGB.astype(np.int64),
        RGB.astype(np.float16),
        np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)]),
        np.dstack([RGB, np.full(RGB.shape[:2], 255.0)]),
        Image.fromarray(RGB).convert("RGBA"),
        list(RGB.transpose(2, 0, 1)),
        dask.array.from_array(RGB, chunks=32),
    ],
    ids=lambda array: f"{type(array).__name__}{getattr(array, 'shape', '')}{getattr(array, 'dtype', '')}",
)
def test_every_layout_is_read_as_the_same_picture(array):
    image = ArrayImage(array)
    assert (image.info.width, image.info.height, image.info.is_rgb) == (90, 80, True)
    assert np.array_equal(image.read(0, 5, 10, 40, 30), RGB[10:40, 5:45])
    assert np.array_equal(image.read_channels(0, (5, 10, 40, 30), [2, 1]), RGB[10:40, 5:45, [2, 1]])


def test_a_fourth_stain_is_no_opacity_and_missing_values_are_black():
    assert ArrayImage(np.dstack([RGB, RGB[..., 0]]), white_background=False).info.channels == 4
    assert ArrayImage(np.array([[1, np.nan], [np.inf, 2]])).read(0, 0, 0, 2, 2).ravel().tolist() == [
        1,
        0,
        0,
        2,
    ]


def test_a_lazy_array_is_read_in_regions_and_only_in_the_channel_that_is_needed(field, result, monkeypatch):
    monkeypatch.setattr("gonadia.images.view.BLOCK_PX", 256)
    lazy, sizes, read = zarr.array(field, chunks=(256, 256)), [], zarr.Array.__getitem__
    monkeypatch.setattr(zarr.Array, "__getitem__", lambda *own: sizes.append((got := read(*own)).size) or got)
    cells = gonadia.analyse_testis(lazy, **DAPI).cells
    assert max(sizes) <= 256**2 and cells.equals(result.cells)
    sizes.clear()
    ArrayImage(zarr.array(np.zeros((5, 70, 80)))).read_channels(0, (0, 0, 10, 10), [3])
    assert sizes == [100]


def test_other_grey_levels_give_the_same_cells(field, result):
    deep = gonadia.analyse_testis(field / 256, **DAPI)
    pd.testing.assert_frame_equal(deep.tubules, result.tubules)
    assert np.allclose(deep.cells.nuclear_intensity * 256, result.cells.nuclear_intensity)


def test_label_images_hold_each_row_where_it_lies_with_its_area_and_intensity(field, result):
    for labels, table, name in (
        (result.tubule_labels(), result.tubules, "tubule"),
        (result.cell_labels(), result.cells, "cell"),
    ):
        assert labels.shape == field.shape and labels.dtype == np.int32
        assert (labels[table.y_px.astype(int), table.x_px.astype(int)] == table[name]).mean() > 0.95
        areas_um2 = np.bincount(labels.ravel(), minlength=len(table) + 1)[1:] * 0.4**2
        assert np.median(areas_um2 / table.area_um2) == pytest.approx(
            1, abs=0.01 if name == "tubule" else 0.1
        )
    means = ndimage.mean(field, result.cell_labels(), result.cells.cell)
    assert np.nanmedian(np.abs(result.cells.nuclear_intensity / means - 1)) < 0.05
    assert (result.tubule_labels(4) == result.tubule_labels()[2::4, 2::4]).mean() > 0.98


def test_a_nucleus_has_the_axes_of_its_ellipse():
    turned = RAY_ANGLES - np.pi / 4
    rays_um = np.array([np.full(16, 4), 1 / np.hypot(np.cos(turned) / 5, np.sin(turned) / 3)])
    shapes = shape_measures(rays_um)
    assert shapes["length_um"] == pytest.approx([8, 10], rel=0.04)
    assert shapes["width_um"] == pytest.approx([8, 6], rel=0.04)
    assert shapes["circularity"] == pytest.approx([1, 0.91], abs=0.02)


def test_markers_reach_the_tables_anndata_and_qupath_as_in_a_study(stack, stained, tmp_path):
    cells, is_sertoli = stained.cells, stained.cells["type"] == "Sert"
    assert cells.SOX9_positive[is_sertoli].mean() > 0.9 and cells.SOX9_positive[~is_sertoli].mean() < 0.02
    stained.to_anndata().write_h5ad(tmp_path / "a.h5ad")
    read = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert list(read.var_names) == ["SOX9"] and np.array_equal(read.X[:, 0], cells.SOX9_mean)
    assert np.array_equal(read.layers["positive"][:, 0], cells.SOX9_positive.astype(float))
    assert np.array_equal(read.obsm["spatial"], cells[["x_px", "y_px"]])
    assert read.obs.stage.tolist() == cells.stage.tolist() and set(read.obs.animal) == {"7"}

    path, study = tmp_path / "a.ome.tif", tmp_path / "study"
    tifffile.imwrite(path, stack, metadata={"axes": "CYX", "Channel": {"Name": ["SOX9", "DAPI"]}})
    tables = api.testis(path, study, **DAPI, markers=["SOX9"], samples={path: {"animal": "7"}}).tables
    assert csv_bytes(stained.markers.assign(file=path.name)) == csv_bytes(tables["markers"])
    pd.testing.assert_frame_equal(gonadia.read_cells(study).drop(columns="file"), cells.drop(columns="file"))
    measured = pd.DataFrame(
        own["properties"]["measurements"] for own in features(*study.glob("qupath/*cells*"))
    )
    assert np.allclose(measured.SOX9_mean, cells.SOX9_mean, atol=0.001)
    assert measured.SOX9_positive.tolist() == cells.SOX9_positive.astype(int).tolist()


def test_a_marker_may_have_a_threshold_and_a_channel_its_number(stack, stained):
    given = gonadia.analyse_testis(stack, **DAPI, nuclear_channel=2, markers={1: 250})
    assert given.markers.threshold.eq(250).all() and not given.cells["1_positive"].any()
    assert given.cells["1_mean"].tolist() == stained.cells.SOX9_mean.tolist()


def test_own_outlines_keep_their_labels_and_give_the_cells_of_the_models(field, result):
    same = gonadia.analyse_testis(field, **DAPI, tubules=result.outlines)
    assert same.tubules.stage.tolist() == result.tubules.stage.tolist()
    assert same.cells["type"].tolist() == result.cells["type"].tolist()
    largest = result.tubules.nlargest(1, "area_um2").iloc[0]
    labels = (result.tubule_labels(2) == largest.tubule) * 40
    corners = shapely.get_coordinates(result.outlines[largest.tubule - 1])
    for tubules, profile in ((labels, 40), (corners, 1), ([corners.tolist()], 1)):
        (row,) = gonadia.analyse_testis(field, **DAPI, tubules=tubules).tubules.itertuples()
        assert (row.profile, row.stage) == (profile, largest.stage)
        assert row.area_um2 == pytest.approx(largest.area_um2, rel=0.01)


def test_a_strip_without_its_membrane_is_typed_by_looks_alone_and_gets_no_stage(dog):
    strip = dog.pixels[300:620, 300:620]
    typed = gonadia.analyse_testis(strip, "dog-he", um_per_px=0.5, tubules=np.ones(strip.shape[:2], bool))
    assert typed.tubules[["stage", "flags"]].to_numpy().tolist() == [["unstaged", "cut-off"]]
    cells = typed.cells
    assert len(cells) > 50 and cells.depth_um.isna().all() and cells["type"].equals(cells.raw_type)
    assert cells.nuclear_intensity.between(0.02, 2).mean() > 0.95


def test_a_wrong_pixel_size_is_found_within_the_function(field):
    wrong = gonadia.analyse_testis(field, "mouse-dapi", um_per_px=0.2, tubules=[shapely.box(9, 9, 99, 99)])
    assert wrong.doubts == ["pixel-size"] and wrong.tubules.held_back.eq("pixel-size").all()
    assert re.search(r"would fit about 0\.[345].*check the pixel size", repr(wrong))


def test_plots_lie_in_the_pixels_of_the_image(stained):
    whole = stained.plot(ax=Figure().subplots())
    assert (whole.get_xlim(), whole.get_ylim()) == ((0, 800), (640, 0))
    assert len(whole.collections[0].get_paths()) == len(stained.tubules)
    cells = stained.plot("cells", ax=Figure().subplots())
    assert sum(len(own.get_paths()) for own in cells.collections) == len(stained.cells)
    close, (left, _, right, _) = (
        stained.plot("sox9", tubule=1, ax=Figure().subplots()),
        stained.outlines[0].bounds,
    )
    assert (
        close.get_xlim() == pytest.approx((left, right), abs=26) and "SOX9 of tubule 1" in close.get_title()
    )
    assert stained.summary in stained._repr_html_() and "<img" in stained._repr_html_()
    for call in (
        lambda: stained.plot("GATA4"),
        lambda: stained.plot(tubule=0),
        lambda: stained.cell_labels(0),
    ):
        with pytest.raises(GonadiaError, match=r"choose from stages, cells, SOX9|from 1"):
            call()


def test_a_model_is_loaded_once_and_again_when_it_has_changed(tmp_path, monkeypatch):
    folder, loads, load = shutil.copytree(SHIPPED / "smear", tmp_path / "model"), [], Network.__init__
    monkeypatch.setattr(Network, "__init__", lambda *own: loads.append(1) or load(*own))
    rgb = simulate_smear("estrus", SEED, 320, 240).pixels
    assert [gonadia.analyse_smear(rgb, model=folder).stage for _ in range(2)] == ["estrus"] * 2
    assert len(loads) == 1
    (folder / "card.json").write_bytes((folder / "card.json").read_bytes() + b"\n")
    assert len(gonadia.analyse_smear(rgb, model=folder, stages=4).probabilities) == 4 and len(loads) == 2


def test_a_labs_model_names_its_protocol_and_progress_is_shown(field, result, tmp_path, capsys):
    folder, steps = shutil.copytree(SHIPPED / "mouse-dapi", tmp_path / "model"), []
    own = gonadia.analyse_testis(field, model=folder, um_per_px=0.4, progress=True)
    assert own.tubules.equals(result.tubules) and re.search(
        r"nuclei +\[#+\] (\d+)/\1\n", capsys.readouterr().err
    )
    gonadia.analyse_testis(field, **DAPI, progress=lambda *step: steps.append(step))
    assert ("tubules", 1, 1) in steps


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (RGB[..., 0], {"um_per_px": None}, "the array: it records no pixel size; give one with `um_per_px`"),
        (RGB[..., 0], {"um_per_px": "0.4"}, "`um_per_px` must be a number"),
        (RGB[..., 0], {"protocol": None}, "give the protocol: dog-he"),
        (RGB[..., 0], {"protocol": "dog-he"}, "not an RGB image"),
        (RGB[..., 0] > 9, {}, "of type bool"),
        (RGB[0, :, 0], {}, "pass one plane"),
        (np.zeros((5, 2, 80, 90)), {}, "Project a z-stack"),
        (RGB[..., :2], {}, "which channel shows the nuclei with `nuclear_channel`; it has 1, 2"),
        (RGB.transpose(2, 0, 1), {}, "which channel shows the nuclei .* it has 1, 2, 3"),
        (RGB.astype(np.uint16), {}, "which channel shows the nuclei .* it has 1, 2, 3"),
        (RGB[..., :2], {"nuclear_channel": 0}, "no single channel is called '0'; it has 1, 2"),
        (RGB, {"channel_names": ["DAPI"]}, "3 channels, and channel_names has 1"),
        (RGB, {"channel_axis": 3}, "no channel_axis 3"),
        (RGB, {"markers": ["SOX9"]}, "no single channel is called 'SOX9'"),
        (RGB, {"protocol": "dog-he", "markers": ["red"]}, "for fluorescence"),
        (RGB[..., 0], {"tubules": np.ones((20, 90))}, r"shape \(20, 90\), and the image \(80, 90\)"),
        (RGB[..., 0], {"tubules": np.zeros((80, 90))}, "holds no outline"),
        (RGB[..., 0], {"tubules": np.full((80, 90), 0.5)}, "whole numbers"),
        (RGB[..., 0], {"tubules": "a.geojson"}, "is no polygon; pass a label image"),
        (RGB[..., 0], {"tubules": [shapely.box(200, 0, 300, 50)]}, "outline 1 covers none of it"),
        (RGB[..., 0], {"progress": api.Progress()}, "progress must be True"),
        (RGB[..., 0], {"model": "nowhere"}, "cannot read this model file"),
        (None, {}, "as an array or a path, and not a NoneType"),
        (["a.tif", "b.tif"], {}, "For many files"),
        ("nowhere.tif", {}, "nowhere.tif: no such file"),
        (Path(__file__).parent, {}, "it is a folder"),
    ],
)
def test_wrong_input_is_told_what_to_pass(image, options, cause):
    with pytest.raises(GonadiaError, match=cause):
        gonadia.analyse_testis(image, **DAPI | options)


def test_a_file_of_several_scenes_needs_one_chosen(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for _ in range(2):
            file.write(RGB, photometric="rgb")
    with pytest.raises(GonadiaError, match="2 scenes; choose one with scene=1 to 2"):
        gonadia.analyse_smear(tmp_path / "a.ome.tif")
    assert gonadia.analyse_smear(tmp_path / "a.ome.tif", scene=2).file == "a.ome.tif#2"


def test_a_study_sends_an_array_to_the_library(tmp_path):
    with pytest.raises(GonadiaError, match=r"gonadia\.analyse_testis"):
        api.testis(RGB, tmp_path / "study", **DAPI)
    assert not (tmp_path / "study").exists()


def test_cycles_are_those_of_a_study_from_a_long_or_a_wide_frame(tmp_path):
    stages, days = {"M2": "PEDDPEMDPED?", "M10": "D" * 12}, pd.date_range("2026-03-01", periods=12)
    rows = [(name, f"g{len(name)}", *own) for name in stages for own in zip(days, stages[name], strict=True)]
    long = pd.DataFrame(rows, columns=["animal", "group", "date", "stage"]).replace("?", None)
    long.to_csv(tmp_path / "a.csv", index=False)
    options = {"rules": "rat", "periods": ["early=..2026-03-09", "late=2026-03-10.."]}
    stored = api.cycles(tmp_path / "a.csv", tmp_path / "study", **options).tables["cycles"]
    wide = long.pivot(index=["animal", "group"], columns="date", values="stage")
    for scores in (long, long[::-1], wide, tmp_path / "a.csv"):
        pd.testing.assert_frame_equal(gonadia.count_cycles(scores, **options), stored)
    coded = long.assign(day=long.pop("date").dt.day, stage=long.stage.map({"P": 1, "E": 2, "M": 3, "D": 4}))
    cycles = gonadia.count_cycles(coded, codes={1: "P", 2: "E", 3: "M", 4: "D"}).set_index("animal")
    assert cycles.cycle_days["M2"] == "4;4" and cycles.pattern.tolist() == ["regular", "acyclic"]
    for scores, cause in (
        (coded, "the table: row 1: '1' is not a stage.*`codes`"),
        (coded.drop(columns="day"), "no column gives the da"),
        (pd.DataFrame(), "it is empty"),
        (["P", "E"], "pass a data frame"),
    ):
        with pytest.raises(GonadiaError, match=cause):
            gonadia.count_cycles(scores)


@pytest.mark.no_report
def test_stored_cells_follow_corrections_and_their_animal(mouse, tmp_path):
    study = shutil.copytree(mouse.study, tmp_path / "study")
    cell = gonadia.read_cells(study).query("stage != 'IX' and not excluded and type == 'RS'").iloc[0]
    with open_study(study) as opened, record(opened, who="Ann") as step:
        step.set(opened.slides()[0], "tubule", int(cell.tubule), "stage", "IX")
        step.set(opened.slides()[0], "cell", int(cell.cell), "type", "Sert")
    row = gonadia.read_cells(study, files="slide.tif").set_index("cell").loc[cell.cell]
    assert (row.stage, row["type"], row.model_type, row.reviewed) == ("IX", "Sert", "RS", True)
    api.describe(study, {"slide.tif": {"animal": "M1", "group": "low"}})
    api.set_animals(study, {"M1": "high"})
    cells = gonadia.read_cells(study)
    assert set(zip(cells.animal, cells.group, strict=True)) == {("M1", "high")}
    pd.testing.assert_frame_equal(pd.read_parquet(study / "tables" / "cells"), cells)
    with pytest.raises(GonadiaError, match=r"no slide a\.tif; its slides are slide\.tif"):
        gonadia.read_cells(study, ["a.tif"])


def test_the_cells_of_an_older_study_have_their_stage_and_shape_and_say_what_is_held_back(tmp_path):
    cells = gonadia.read_cells(unpacked(3, tmp_path))
    assert cells.stage.notna().all() and cells.length_um.ge(cells.width_um).all()
    assert cells.nuclear_intensity.isna().all()
    assert set(cells.dropna(subset="held_back").file) == {"unfamiliar.tif", "wrong-size.tif"}


def test_importing_the_package_loads_no_numerical_library():
    program = "import gonadia, sys; print('analyse_testis' in dir(gonadia), 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False"]
    assert all(callable(getattr(gonadia, name)) for name in gonadia.__all__)
