"""The VGG Image Annotator's JSON, of versions 1 to 3."""

from typing import Any

import numpy as np
import shapely

from gonadia.annotations.layer import Layer, box, ellipse, polygon
from gonadia.study.label import Label

Fields = dict[str, Any]
# For each shape of versions 1 and 2, its code in version 3 and its fields in that version's order.
_SHAPES = {
    "point": (1, ["cx", "cy"]),
    "rect": (2, ["x", "y", "width", "height"]),
    "circle": (3, ["cx", "cy", "r"]),
    "ellipse": (4, ["cx", "cy", "rx", "ry", "theta"]),
}
_POLYGON = 7


def read_via(images: Fields) -> list[Layer]:
    layers = []
    for image in images.values():
        regions = image["regions"].values() if isinstance(image["regions"], dict) else image["regions"]
        marked = [_label(_numbers(own["shape_attributes"]), own["region_attributes"]) for own in regions]
        layers.append(Layer(image["filename"], [*marked, _label([], image.get("file_attributes", {}))]))
    return layers


def read_via_3(content: Fields) -> list[Layer]:
    layers = {key: Layer(file["fname"]) for key, file in content["file"].items()}
    for region in content["metadata"].values():
        values = {}
        for key, value in region["av"].items():
            attribute = content["attribute"][key]
            values[attribute["aname"]] = (attribute.get("options") or {}).get(value, value)
        view = content.get("view", {}).get(region["vid"], {"fid_list": [region["vid"]]})
        layers[str(view["fid_list"][0])].annotations.append(_label(region["xy"], values))
    return list(layers.values())


def _numbers(shape: Fields) -> list[float]:
    if shape["name"] not in _SHAPES:
        return [_POLYGON, *np.column_stack([shape["all_points_x"], shape["all_points_y"]]).ravel()]
    code, fields = _SHAPES[shape["name"]]
    return [code, *(({"theta": 0} | shape)[name] for name in fields)]


def _label(numbers: list[float], attributes: Fields) -> Label:
    """Return a label. `numbers` are its shape's code and coordinates, or empty for the whole image."""
    classes = {key: text for key, value in attributes.items() if (text := _text(value)).strip()}
    return Label(_shape(*numbers) if numbers else None, classes=classes, is_box=numbers[:1] in ([2], [8]))


def _text(value: object) -> str:
    """Return an attribute as text. A set of checkboxes gives the options that are ticked."""
    return " + ".join(filter(value.get, value)) if isinstance(value, dict) else str(value)


def _shape(code: float, *numbers: float) -> shapely.Geometry:
    """Return the shape of a code. Codes 8 and 9 give a rectangle and a circle by points on their edge."""
    match code:
        case 2:
            return box(*numbers)
        case 3:
            return ellipse(numbers[0], numbers[1], numbers[2], numbers[2])
        case 4:
            return ellipse(*numbers)
        case 8:
            return polygon(numbers).envelope
        case 9:
            return shapely.minimum_bounding_circle(polygon(numbers))
    return polygon(numbers)
