"""Label images: 0 is unlabelled, and each other value is one object or one class."""

from pathlib import Path

import numpy as np
import PIL.Image
import shapely
import tifffile

from gonadia.annotations.layer import Layer, classed, traced_labels
from gonadia.errors import InputError
from gonadia.images.files import open_image
from gonadia.study.label import Label

MAX_MEGAPIXELS = 80
FLAT_SHARE = 0.6  # of the labelled pixels equal their neighbour; few do in a photograph


class NotAnnotations(InputError):
    """A file of another kind, which a folder of annotations may well hold."""


def read_label_image(path: Path, image: str) -> list[Layer]:
    labels, is_coloured = _values(path)
    marked = labels[:, 1:] != 0
    if marked.any() and (labels[:, 1:] == labels[:, :-1])[marked].mean() < FLAT_SHARE:
        raise NotAnnotations("it looks like a photograph, not a label image")
    found = [
        Label(piece, classes=classed(f"#{value:06x}" if is_coloured else value))
        for value, pieces in traced_labels(labels)
        for piece in pieces
    ]
    # A lumen with a value of its own lies within its tubule's outline, and is no further object.
    shapes = np.array([annotation.shape for annotation in found], object)
    outer, inner = shapely.STRtree(shapes).query(shapes, "contains_properly")
    lumens = set(inner[shapely.area(shapes[inner]) > 0.02 * shapely.area(shapes[outer])].tolist())
    found = [annotation for index, annotation in enumerate(found) if index not in lumens]
    kinds = len({annotation.classes["class"] for annotation in found})
    are_ids = kinds == 1 or len(found) < 3 * kinds
    return [Layer(image, found, (labels.shape[1], labels.shape[0]), names_may_be_ids=are_ids)]


def _values(path: Path) -> tuple[np.ndarray, bool]:
    """Return the labels, and whether they are colours. A palette image gives its indices."""
    with open_image(path) as image:
        if image.info.width * image.info.height > MAX_MEGAPIXELS * 10**6:
            raise InputError(f"a label image may have {MAX_MEGAPIXELS} megapixels at most; save it smaller")
    if path.suffix.lower() in (".tif", ".tiff"):
        pixels = np.atleast_3d(tifffile.imread(path).squeeze())
    else:
        with PIL.Image.open(path, formats=["PNG", "BMP"]) as picture:
            pixels = np.atleast_3d(np.array(picture))
    if pixels.ndim > 3 or pixels.shape[2] > 4 or pixels.min() < 0 or (pixels != pixels.astype(int)).any():
        raise NotAnnotations("a label image is one plane of whole numbers from 0")
    colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1].astype(np.uint32)
    if pixels.shape[2] in (2, 4):
        colours[pixels[..., -1] == 0] = 0  # what is transparent is unlabelled, whatever its colour
    if (colours == colours[..., :1]).all():
        return colours[..., 0], False
    return colours @ np.array([1 << 16, 1 << 8, 1], np.uint32), True
