"""`gonadia import`: each tool's format, and the way back from QuPath."""

import base64
import io
import json
import zlib

import numpy as np
import pytest
import shapely
from conftest import gonadia, table
from formats import write_mrxs
from hypothesis import given
from hypothesis import strategies as st
from painted import OUTLINES_UM, paint_smear
from PIL import Image
from reviewing import copy_of, correcting, read, reviewed_cells

from gonadia.annotations.class_names import Names
from gonadia.annotations.files import read_annotations
from gonadia.labels.reviewed import study_images
from gonadia.study.store import open_study
from gonadia.testis.protocol import load_protocol

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]
WIDTH, HEIGHT = 80, 60
CORNERS = [[10, 20], [40, 20], [40, 30], [20, 30], [20, 50], [10, 50]]  # an L, so that no axes can be swapped
SHAPE = shapely.Polygon(CORNERS)
MASK = shapely.contains_xy(SHAPE, *np.meshgrid(np.arange(WIDTH) + 0.5, np.arange(HEIGHT) + 0.5))


def feature(shape, name=None, **properties):
    classification = {"classification": {"name": name, "color": [1, 2, 3]}} if name else {}
    geometry = shapely.geometry.mapping(shape)
    return {"type": "Feature", "geometry": geometry, "properties": classification | properties}


def via(regions):
    return {"a.png123": {"filename": "a.png", "size": 123, "regions": regions, "file_attributes": {}}}


def coco(segmentation):
    return {
        "images": [{"id": 7, "file_name": "a.png", "width": WIDTH, "height": HEIGHT}],
        "categories": [{"id": 3, "name": "RS"}],
        "annotations": [
            {"image_id": 7, "category_id": 3, "bbox": [10, 20, 30, 30], "segmentation": segmentation}
        ],
    }


def supervisely(**geometry):
    return {"size": {"width": WIDTH, "height": HEIGHT}, "objects": [{"classTitle": "RS", **geometry}]}


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


XS, YS = np.transpose(CORNERS).tolist()
REGION = {
    "shape_attributes": {"name": "polygon", "all_points_x": XS, "all_points_y": YS},
    "region_attributes": {"my key": "RS"},
}
RUNS = np.diff(np.flatnonzero(np.diff(MASK.T.ravel(), prepend=True, append=True)), prepend=0)[1:].tolist()
BITMAP = base64.b64encode(zlib.compress(png(MASK[20:50, 10:40]))).decode()
FORMATS = {
    "qupath collection": {"type": "FeatureCollection", "features": [feature(SHAPE, "RS")]},
    "qupath array": [feature(SHAPE, "RS", measurements=[{"name": "x", "value": "NaN"}])],
    "qupath feature": feature(SHAPE, "RS", objectType="annotation", measurements={"x": "NaN"}),
    "via 1": via({"0": REGION}),
    "via 2": via([REGION]),
    "via 2 project": {"_via_settings": {}, "_via_img_metadata": via([REGION])},
    "via 3": {
        "file": {"1": {"fname": "a.png"}},
        "attribute": {"1": {"aname": "type", "options": {"0": "RS"}}},
        "metadata": {"1_x": {"vid": "1", "xy": [7, *np.ravel(CORNERS).tolist()], "av": {"1": "0"}}},
    },
    "supervisely polygon": supervisely(geometryType="polygon", points={"exterior": CORNERS}),
    "supervisely bitmap": supervisely(geometryType="bitmap", bitmap={"data": BITMAP, "origin": [10, 20]}),
    "coco polygon": coco([np.ravel(CORNERS).tolist()]),
    "coco run lengths": coco({"size": [HEIGHT, WIDTH], "counts": RUNS}),
}


def saved(path, content):
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def labels_of(folder, job="mouse-dapi"):
    with open_study(folder) as study:
        return study_images(study, job)


def export(study, name="slide.geojson"):
    return json.loads((study / "qupath" / name).read_bytes())["features"]


@pytest.fixture
def study(painted_mouse, tmp_path):
    return copy_of(painted_mouse, tmp_path)


@pytest.mark.parametrize("name", FORMATS)
def test_every_json_format_gives_the_same_object(name, tmp_path):
    (layer,) = read_annotations(saved(tmp_path / "a.png.json", FORMATS[name]))
    (found,) = (own for own in layer.annotations if own.shape)
    assert list(found.classes.values()) == ["RS"] and layer.image.endswith("a.png")
    assert found.shape.symmetric_difference(SHAPE).area < 0.03 * SHAPE.area


@given(
    st.sampled_from(["I-V", "VI-VIII", "X-XI", "elSpt-late", "Spc-prePach"]),
    st.sampled_from(" _-\u2013"),
    st.booleans(),
)
def test_class_names_are_read_in_any_case_and_with_any_dash(name, dash, upper):
    typed = name.replace("-", dash)
    assert Names(load_protocol("mouse-dapi")).meaning(typed.upper() if upper else typed.lower()) == name


def test_a_finer_stage_counts_as_its_group_and_a_wider_one_as_none():
    names = Names(load_protocol("mouse-dapi"), {"Gonia": "Spg"})
    typed = ["Stage VII", "IV", "II-III", "V-VI", "XIV", "5", "Sertoli cell", "round spermatids", "gonia"]
    assert list(map(names.meaning, typed)) == ["VI-VIII", "I-V", "I-V", None, None, None, "Sert", "RS", "Spg"]


def test_edits_in_qupath_come_back_as_corrections_and_untouched_calls_do_not(study, tmp_path):
    tubules, cells, before = export(study), export(study, "slide.cells.geojson"), table(study, "tubules")
    with correcting(study) as (step, entry):  # a review after the export, which the import must not undo
        step.set(entry, "tubule", 3, "stage", "IX" if before.stage[2] != "IX" else "XII")
        step.redraw(entry, "tubule", 3, step.state(entry).tubules.outline(3).buffer(-9))
    stage = "XII" if before.stage[0] != "XII" else "IX"
    tubules[0]["properties"]["classification"] = {"name": stage, "color": [0, 0, 0]}
    smaller = shapely.geometry.shape(tubules[1]["geometry"]).buffer(-12)
    tubules[1]["geometry"] = shapely.geometry.mapping(smaller)
    cell = next(own for own in cells if own["properties"]["classification"]["name"] == "RS")
    cell["properties"]["classification"]["name"] = "Sert"
    edited = saved(tmp_path / "any name.geojson", tubules + cells)
    assert "3 changes" in gonadia("import", study, edited, "--who", "Bea").stdout
    assert "0 changes" in gonadia("import", study, edited, "--who", "Bea").stdout

    log, after = table(study, "corrections").query("who == 'Bea'"), table(study, "tubules")
    number = cell["properties"]["measurements"]["cell"]
    assert list(zip(log.object, log.field, strict=True)) == [
        ("tubule 1", "stage"),
        ("tubule 2", "outline"),
        (f"cell {number}", "type"),
    ]
    assert log.why.str.contains("any name.geojson").all() and not log.blind.any()
    assert after.stage[0] == stage and after.stage[2] != before.stage[2]
    assert after.area_um2[1] == pytest.approx(smaller.area * 0.4**2, rel=0.01)
    assert [own["id"] for own in export(study)] == [own["id"] for own in tubules]
    (image,) = labels_of(study)
    assert (len(image.stages.named), len(image.stages.drawn), len(image.cells.labels)) == (2, 2, 1)


@pytest.mark.slow
def test_qupath_counts_from_the_bounds_of_an_mrxs(painted_dog, tmp_path):
    write_mrxs(tmp_path / "slide.mrxs", painted_dog.pixels[:, :500], painted_dog.um_per_px, (32752, 109084))
    gonadia("testis", tmp_path / "slide.mrxs", "--protocol", "dog-he", "--out", study := tmp_path / "study")
    gonadia(
        "import", study, saved(tmp_path / "slide.geojson", feature(shapely.Point(248, 916).buffer(6), "M"))
    )
    (cell,) = read(study, reviewed_cells).query("reviewed").itertuples()
    assert (cell.x_px, cell.y_px) == (33000, 110000)
    (back,) = (own for own in export(study, "slide.cells.geojson") if own["id"].endswith(f"{cell.cell:08x}"))
    assert shapely.geometry.shape(back["geometry"]).centroid.coords[0] == pytest.approx((248, 916), abs=0.05)
    assert gonadia("import", study, study / "qupath").stdout.count(", 0 changes") == 2


def test_outlines_replace_the_models_and_unknown_classes_are_listed(painted_mouse, study, tmp_path):
    frame = shapely.box(0, 0, *painted_mouse.pixels.shape[1::-1])
    true = [shapely.transform(own, lambda xy: xy / 0.4) & frame for own in OUTLINES_UM]
    first, second, third = sorted(true, key=lambda own: -own.area)[:3]
    marks = [feature(first, "stage vii"), feature(second, "Late"), feature(third.centroid, "XII")]
    file, count = saved(tmp_path / "slide.geojson", marks), len(table(study, "tubules"))
    assert "Unknown classes, left out: Late (1)" in gonadia("import", study, file).stdout
    assert "no class Foo" in gonadia("import", study, file, "--class", "Late=Foo", status=2).stderr
    gonadia("import", study, file, "--class", "Late=X-XI")
    (image,) = labels_of(study)
    assert sorted((own.name, own.is_drawn) for own in image.stages.labels) == [
        ("VI-VIII", True),
        ("X-XI", True),
        ("XII", False),
    ]
    assert all(own.blind for own in image.stages.labels) and not image.stages.complete
    assert len(table(study, "tubules")) == count

    gonadia("import", study, saved(file, marks[:2]), "--class", "Late=X-XI", "--complete")
    assert (
        sorted(table(study, "tubules").stage) == ["VI-VIII", "X-XI"] and labels_of(study)[0].stages.complete
    )


def test_a_label_image_at_another_scale_and_yolo_boxes_land_on_their_objects(painted_mouse, study, tmp_path):
    height, width = painted_mouse.pixels.shape
    outline = OUTLINES_UM[0]
    mask = shapely.contains_xy(
        outline, *np.meshgrid(np.arange(width // 5) * 2 + 1, np.arange(height // 5) * 2 + 1)
    )
    folder = tmp_path / "labels"
    folder.mkdir()
    (folder / "slide_mask.png").write_bytes(png(mask.astype(np.uint16) * 300))
    cells = read(study, lambda study, entry: study.cells(entry)).query("type == 'RS' and x_px > 10")[::40][:2]
    lines = [
        f"1 {cell.x_px / width} {cell.y_px / height} {20 / width} {16 / height}"
        for cell in cells.itertuples()
    ]
    (folder / "slide.txt").write_text("\r\n".join(lines))
    (folder / "classes.txt").write_text("round spermatid\nSertoli\n")
    gonadia("import", study, folder)
    (image,) = labels_of(study)
    (tubule,) = image.stages.labels
    assert tubule.name is None and tubule.shape.area == pytest.approx(mask.sum() * 25, rel=0.02)
    assert [own.name for own in image.cells.drawn] == ["Sert"] * 2
    assert np.ptp(np.reshape(image.cells.labels[0].shape.bounds, (2, 2)), axis=0) == pytest.approx(
        [20, 16], abs=0.1
    )
    assert table(study, "corrections").query("field == 'type'").object.tolist() == [
        f"cell {n}" for n in cells.cell
    ]


def test_a_bad_file_is_named_and_the_others_are_imported(tmp_path):
    gonadia("smear", paint_smear(tmp_path / "a.png"), "--out", study := tmp_path / "study")
    tags = {"size": {"width": 512, "height": 384}, "objects": [], "tags": [{"name": "stage", "value": "Pro"}]}
    causes = {
        saved(tmp_path / "b.png.json", tags): "no image b.png",
        saved(tmp_path / "a.json", tags | {"size": {"width": 90, "height": 384}}): "90 x 384",
        saved(tmp_path / "other.json", {"some": "settings"}): "it is not QuPath",
        tmp_path / "cut.geojson": "damaged",
        tmp_path / "a.txt": "confidence",
    }
    (tmp_path / "cut.geojson").write_text('{"type": "Feat')
    (tmp_path / "a.txt").write_text("0 0.5 0.5 0.1 0.1 0.93")
    errors = gonadia("import", study, *causes, saved(tmp_path / "a.png.json", tags), status=1).stderr
    for line, (path, cause) in zip(errors.splitlines(), causes.items(), strict=True):
        assert str(path) in line and cause in line
    assert table(study, "smears").stage.tolist() == ["proestrus"] and len(table(study, "corrections")) == 1
