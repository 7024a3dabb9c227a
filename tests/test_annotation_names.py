"""Which image of a study a file of annotations belongs to."""

import json
from pathlib import Path

import pytest
from conftest import gonadia
from painted import paint_smear
from PIL import Image

from gonadia import api

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    for seed, name in enumerate(("mon/a.png", "tue/a.png", "b.png")):
        paint_smear(folder / "in" / name, seed=seed)
    with Image.open(paint_smear(folder / "c.png", seed=3)) as picture:
        picture.save(folder / "in" / "c.ome.tif")
    gonadia("smear", folder / "in", "--out", folder / "study")
    return folder / "study"


def imported(study, path: Path):
    with Image.open(study.parent / "c.png") as picture:
        size = dict(zip(("width", "height"), picture.size, strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"size": size, "objects": [], "tags": [{"name": "stage", "value": "D"}]}))
    return api.import_annotations(study, [path])


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("B.PNG", "b.png"),
        ("b.jpg", "b.png"),
        ("b_Labels", "b.png"),
        ("b.png - Image0", "b.png"),
        ("export/tue/a.png", "tue/a.png"),
        ("mon/a_mask", "mon/a.png"),
        ("tue__a", "tue/a.png"),
        ("c", "c.ome.tif"),
    ],
)
def test_a_file_finds_its_image_by_the_end_of_its_path(study, tmp_path, name, image):
    assert imported(study, tmp_path / f"{name}.json").table.file.tolist() == [image]


def test_a_name_that_fits_two_images_is_refused(study, tmp_path):
    (cause,) = imported(study, tmp_path / "a.png.json").failed.values()
    assert "could be mon/a.png or tue/a.png; say which with --image" in cause


@pytest.mark.parametrize("image", ["tue/a.png", "b.png"])
def test_the_option_image_picks_its_part_of_a_file_with_a_name_that_fits_two(study, tmp_path, image):
    marked = {"regions": [], "file_attributes": {"stage": "P"}}
    path = tmp_path / "via.json"
    path.write_text(json.dumps({name: {"filename": name} | marked for name in ("a.png", "b.png")}))
    assert api.import_annotations(study, [path], image=image).table.file.tolist() == [image]
