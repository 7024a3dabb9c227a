"""COCO's JSON: boxes, polygons and run lengths."""

import warnings
from typing import Any

import pycocotools.mask
import shapely

from gonadia.annotations.layer import CROWDS, Layer, box, classed, is_box, polygon, traced
from gonadia.errors import InputError
from gonadia.geometry import largest_part
from gonadia.study.label import Label

MAX_MASK_MEGAPIXELS = 150


def read_coco(content: dict[str, Any]) -> list[Layer]:
    names = {category["id"]: category["name"] for category in content.get("categories", [])}
    layers = {
        image["id"]: Layer(
            image["file_name"], size=(image["width"], image["height"]) if image.get("width") else None
        )
        for image in content["images"]
    }
    for found in content["annotations"]:
        name = classed(names.get(found["category_id"], found["category_id"]))
        if found.get("iscrowd"):
            marked = Label(classes=name, kind=CROWDS)
        else:
            shape = _outline(found["segmentation"]) if found.get("segmentation") else box(*found["bbox"])
            marked = Label(shape, classes=name, is_box=is_box(shape))
        layers[found["image_id"]].annotations.append(marked)
    return list(layers.values())


def _outline(segmentation: list | dict) -> shapely.Geometry:
    if isinstance(segmentation, list):
        return largest_part([polygon(corners) for corners in segmentation])
    height, width = segmentation["size"]
    if height * width > MAX_MASK_MEGAPIXELS * 10**6:
        raise InputError(f"a run-length mask may have {MAX_MASK_MEGAPIXELS} megapixels at most")
    if isinstance(segmentation["counts"], list):
        if sum(segmentation["counts"]) != height * width:
            raise InputError("the run lengths of a mask do not add up to its size")
        segmentation = pycocotools.mask.frPyObjects(segmentation, height, width)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of NumPy 2, about the library's own arrays
        return largest_part(traced(pycocotools.mask.decode(segmentation)))
