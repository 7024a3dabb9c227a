"""What people really do in QuPath before they export, and COCO's crowds."""

import copy
import json
import uuid

import numpy as np
import pytest
import shapely
import tifffile
from conftest import gonadia, table
from PIL import Image
from reviewing import copy_of, reviewed_tubules
from test_annotations import coco, export, feature, labels_of, saved

from gonadia.annotations.importing import Importing, import_annotations
from gonadia.annotations.qupath import from_qupath, to_qupath
from gonadia.images.files import open_image
from gonadia.study.records import ImageFacts
from gonadia.study.store import open_study

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.fixture
def study(painted_mouse, tmp_path):
    return copy_of(painted_mouse, tmp_path)


@pytest.fixture
def outlines(study):
    """The three largest tubules, by number."""
    shapes = dict(enumerate((shapely.geometry.shape(own["geometry"]) for own in export(study)), 1))
    return {n: shapes[n] for n in sorted(sorted(shapes, key=lambda n: -shapes[n].area)[:3])}


def imported(study, features, classes=None, **how):
    """Import without rebuilding the report. Returns the outcome, and the tubules by number."""
    path = saved(study.parent / "slide.geojson", features)
    with open_study(study) as opened:
        done = import_annotations(opened, [path], Importing(classes or {}, **how))
        return done, {own.tubule: own for own in reviewed_tubules(opened, opened.inputs()[0])}


def changes(done):
    return done.table.changes.sum()


def test_regions_rulers_and_points_without_a_class_are_passed_over_and_listed(study, outlines):
    around = shapely.MultiPolygon(list(outlines.values())).convex_hull
    centre = next(iter(outlines.values())).centroid
    marks = [around, around.envelope, shapely.LineString([(100, 100), (300, 200)]), centre]
    done, tubules = imported(study, list(map(feature, marks)))
    assert changes(done) == 0 and len(tubules) == len(export(study))
    assert sorted(done.left_out.values()) == [2, 2] and "ruler" in str(done.left_out)
    done, _ = imported(study, [feature(centre)], {"unclassed": "Sert"})
    assert [label.name for label in labels_of(study)[0].cells.labels] == ["Sert"]


def test_an_unclassed_outline_of_one_tubule_is_still_that_tubule(study, outlines):
    number, outline = next(iter(outlines.items()))
    _, tubules = imported(study, [feature(outline.buffer(-9))])
    assert tubules[number].drawn and tubules[number].outline.area < outline.area


def test_an_import_says_how_many_objects_it_deleted(study, outlines):
    marks = [feature(outline, "background") for outline in list(outlines.values())[:2]]
    assert "Deleted 2 tubules" in gonadia("import", study, saved(study.parent / "slide.json", marks)).stdout


@pytest.mark.parametrize("keeps_id", [False, True])
def test_each_part_of_a_multipolygon_is_restaged(study, outlines, keeps_id):
    merged = feature(shapely.MultiPolygon([*outlines.values(), shapely.Point(3, 3).buffer(2)]), "XII")
    if keeps_id:
        merged["id"] = export(study)[min(outlines) - 1]["id"]
    done, tubules = imported(study, [merged])
    assert [tubules[number].stage for number in outlines] == ["XII"] * 3 and len(tubules) == len(
        export(study)
    )
    assert not any(own.drawn or own.blind for own in tubules.values()) and not done.left_out


@pytest.mark.parametrize("confirm", [False, True])
def test_an_export_that_was_loaded_twice_gives_the_same_objects(study, outlines, confirm):
    originals = export(study) + export(study, "slide.cells.geojson")[:20]
    copies = [copy.deepcopy(own) | {"id": str(uuid.uuid4())} for own in originals]
    first, second, _ = outlines
    stage = "XII" if table(study, "tubules").stage[first - 1] != "XII" else "IX"
    copies[first - 1]["properties"]["classification"]["name"] = stage
    copies[second - 1]["geometry"] = shapely.geometry.mapping(smaller := outlines[second].buffer(-9))
    done, tubules = imported(study, originals + copies, confirm=confirm)
    assert list(tubules) == list(range(1, len(export(study)) + 1)) and not done.deleted
    assert tubules[first].stage == stage and tubules[second].outline.area == pytest.approx(smaller.area, 0.01)
    assert done.left_out["a copy of another object"] == len(copies)
    assert len(labels_of(study)[0].cells.labels) == 20 * confirm and (confirm or changes(done) == 2)


@pytest.mark.parametrize(
    "as_detection",
    [
        lambda own: own | {"properties": own["properties"] | {"objectType": "cell"}},
        lambda own: own | {"properties": own["properties"] | {"object_type": "detection"}},
        lambda own: own | {"id": "PathDetectionObject"},
    ],
)
def test_detections_of_any_version_are_a_programs_calls(study, outlines, as_detection):
    centre = next(iter(outlines.values())).centroid
    cells = [as_detection(feature(centre.buffer(8), "RS"))]
    done, _ = imported(study, cells)
    assert changes(done) == 0 and "program's calls" in str(done.left_out) and not labels_of(study)
    imported(study, cells, confirm=True)
    assert [(label.name, label.blind) for label in labels_of(study)[0].cells.labels] == [("RS", False)]


def test_a_stage_in_an_objects_name_is_read_and_other_names_are_listed(study, outlines):
    features, (first, second, third) = export(study), outlines
    stage = "XII" if table(study, "tubules").stage[first - 1] != "XII" else "IX"
    features[first - 1]["properties"]["name"] = f"Stage {stage}"
    features[second - 1]["properties"]["name"] = "ask Bea"
    features[third - 1] = feature(outlines[third].centroid, "IX") | {"id": str(uuid.uuid4())}
    features[third - 1]["properties"]["name"] = "XII"
    done, tubules = imported(study, features)
    assert changes(done) == 1 and tubules[first].stage == stage
    assert (list(done.unread_names), list(done.left_out)) == (["ask Bea"], ["classed IX but named XII"])


def test_a_coco_crowd_is_no_cell(study):
    content = coco([[10, 20, 40, 20, 40, 50]])
    content["images"] = [{"id": 7, "file_name": "slide.tif"}]
    content["annotations"][0]["iscrowd"] = 1
    done, _ = imported(study, content)
    assert changes(done) == 0 and list(done.left_out) == ["an area of many objects (iscrowd)"]
    assert "every object must be a label" in str(imported(study, content, complete=True)[0].failed)


def test_a_real_export_changes_nothing_until_its_classes_are_explained(study, data):
    content = json.loads((data / "exports" / "Single_cells.geojson").read_bytes())
    done, _ = imported(study, content)
    assert changes(done) == 0 and sorted(done.left_out.values()) == [3, 121]
    assert done.unknown.total() == 7 and list(done.unread_names) == ["calib1", "calib2", "calib3"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_qupath_counts_in_a_photographs_stored_pixels(tmp_path, orientation):
    stored, exif = np.zeros((30, 50), np.uint8), Image.Exif()
    stored[4, 11], exif[0x0112] = 255, orientation
    Image.fromarray(stored).save(tmp_path / "a.png", exif=exif)
    with open_image(tmp_path / "a.png") as image:
        info, pixels = image.info, image.read(0, 0, 0, image.info.width, image.info.height)
    facts = ImageFacts(width=info.width, height=info.height, um_per_px=None, orientation=info.orientation)
    upright = np.argwhere(pixels[..., 0])[:, ::-1] + 0.5
    assert to_qupath(upright, facts).tolist() == [[11.5, 4.5]]
    assert np.array_equal(from_qupath(np.array([[11.5, 4.5]]), facts), upright)


def test_pixels_that_are_not_square_give_true_tubules_and_export_in_the_files_rows(painted_mouse, tmp_path):
    plain = table(painted_mouse.study, "tubules").query("not touches_edge").iloc[0]
    left, top = (max(0, int(centre) - 400) for centre in (plain.x_px, plain.y_px))
    square = Image.fromarray(np.squeeze(painted_mouse.pixels)[top:, left:][:800, :800].astype(np.float32))
    oblong = np.array(square.resize((square.width, round(square.height * 0.8)), Image.Resampling.BILINEAR))
    per_cm = {"resolution": (1e4 / 0.4, 1e4 / 0.5), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(tmp_path / "slide.tif", oblong, **per_cm)
    gonadia(
        "testis", tmp_path / "slide.tif", "--protocol", "mouse-dapi", "--out", study := tmp_path / "study"
    )
    found = table(study, "tubules")
    index = np.hypot(found.x_px + left - plain.x_px, found.y_px + top - plain.y_px).idxmin()
    tubule = found.loc[index]
    assert tubule.area_um2 == pytest.approx(plain.area_um2, rel=0.04)
    centre = shapely.geometry.shape(export(study)[index]["geometry"]).centroid
    assert (centre.x, centre.y) == pytest.approx((tubule.x_px, tubule.y_px * 0.8), abs=2)
    assert changes(imported(study, export(study))[0]) == 0
