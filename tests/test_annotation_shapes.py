"""Boxes, circles, ellipses and label images, as other programs save them, on a painted slide."""

import json
import shutil

import cv2
import numpy as np
import pytest
import tifffile
from conftest import gonadia, table
from PIL import Image

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.fixture
def study(painted_dog, tmp_path):
    return shutil.copytree(painted_dog.study, tmp_path / "study")


def corrected(study, path, *options):
    """Import a file, and return the x, y and area of each tubule that it has put at stage VIII."""
    before = len(table(study, "tubules"))
    gonadia("import", study, path, *options)
    tubules = table(study, "tubules")
    assert len(tubules) == before
    return tubules[tubules.stage == "VIII"][["x_px", "y_px", "area_um2"]].to_numpy()


def test_a_via_box_gives_a_stage_and_a_circle_or_an_ellipse_also_the_outline(study, tmp_path):
    shapes = [
        {"name": "rect", "x": 30, "y": 30, "width": 340, "height": 340},
        {"name": "ellipse", "cx": 384, "cy": 520, "rx": 170, "ry": 130},
        {"name": "circle", "cx": 568, "cy": 200, "r": 150},
    ]
    regions = [{"shape_attributes": shape, "region_attributes": {"stage": "VIII"}} for shape in shapes]
    (path := tmp_path / "via.json").write_text(
        json.dumps({"1": {"filename": "slide.tif", "regions": regions}})
    )
    expected = [(200, 200, np.pi * 85**2), (384, 520, np.pi * 85 * 65), (568, 200, np.pi * 75**2)]
    assert corrected(study, path) == pytest.approx(np.array(expected), rel=0.01)


def test_a_supervisely_rectangle_gives_a_stage_and_keeps_the_outline(study, tmp_path):
    box = {"classTitle": "VIII", "geometryType": "rectangle", "points": {"exterior": [[370, 370], [30, 30]]}}
    content = {"size": {"width": 1040, "height": 880}, "objects": [box]}
    (path := tmp_path / "slide.tif.json").write_text(json.dumps(content))
    assert corrected(study, path) == pytest.approx(np.array([(200, 200, np.pi * 85**2)]), rel=0.01)


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_a_label_image_may_be_a_tiff_or_colours_on_transparent_white(study, tmp_path, suffix):
    labels, path = cv2.circle(np.zeros((440, 520), np.uint16), (100, 100), 75, 1, -1), tmp_path / "slide_mask"
    if suffix == ".tif":
        tifffile.imwrite(path.with_suffix(suffix), labels)
    else:
        Image.fromarray(np.uint8([[255, 255, 255, 0], [255, 0, 0, 255]])[labels]).save(
            path.with_suffix(suffix)
        )
    found = corrected(study, path.with_suffix(suffix), "--class", "1=VIII", "--class", "#ff0000=VIII")
    assert found == pytest.approx(np.array([(201, 201, np.pi * 75**2)]), rel=0.01)
