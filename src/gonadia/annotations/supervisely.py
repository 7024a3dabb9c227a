"""Supervisely's JSON: one file per image."""

import base64
import io
import zlib
from typing import Any

import numpy as np
import PIL.Image
import shapely

from gonadia.annotations.layer import Layer, box, classed, polygon, traced
from gonadia.geometry import largest_part
from gonadia.study.label import Label

MAX_BITMAP_MB = 50


def read_supervisely(content: dict[str, Any], image: str) -> list[Layer]:
    marked = [
        Label(
            _shape(found),
            classes=classed(found["classTitle"]),
            is_box=found.get("geometryType") == "rectangle",
        )
        for found in content["objects"]
    ]
    tags = [tag if isinstance(tag, dict) else {"name": tag} for tag in content.get("tags", [])]
    whole = Label(None, classes={tag["name"]: str(tag.get("value") or tag["name"]) for tag in tags})
    return [Layer(image, [*marked, whole], (content["size"]["width"], content["size"]["height"]))]


def _shape(found: dict[str, Any]) -> shapely.Geometry:
    if bitmap := found.get("bitmap"):
        png = zlib.decompressobj().decompress(base64.b64decode(bitmap["data"]), MAX_BITMAP_MB * 10**6)
        with PIL.Image.open(io.BytesIO(png), formats=["PNG"]) as picture:
            mask = np.atleast_3d(np.array(picture))[..., -1] > 0
        return largest_part(traced(mask, bitmap["origin"]))
    corners = found["points"]["exterior"]
    if found.get("geometryType") == "rectangle":  # both corners are pixels of the box
        return box(*np.min(corners, axis=0), *np.ptp(corners, axis=0) + 1)
    return polygon(corners)
