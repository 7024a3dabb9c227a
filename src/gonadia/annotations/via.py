"""The VGG Image Annotator's JSON, of versions 1 to 3."""

from typing import Any

import numpy as np
import shapely

from gonadia.annotations.layer import Layer, box, ellipse, polygon
from gonadia.study.label import Label

Fields = dict[str, Any]


def is_via(content: Fields) -> bool:
    images = content.get("_via_img_metadata", content).values()
    return _is_version_3(content) or (
        bool(images) and all(isinstance(image, dict) and "regions" in image for image in images)
    )


def read_via(content: Fields) -> list[Layer]:
    if _is_version_3(content):
        return _version_3(content)
    layers = []
    for image in content.get("_via_img_metadata", content).values():
        regions = image["regions"].values() if isinstance(image["regions"], dict) else image["regions"]
        marked = [_region(region["shape_attributes"], region["region_attributes"]) for region in regions]
        whole = Label(None, classes=_names(image.get("file_attributes", {})))
        layers.append(Layer(image["filename"], [*marked, whole]))
    return layers


def _names(attributes: Fields) -> dict[str, str]:
    """A checkbox attribute maps each ticked option to true."""
    texts = {
        key: " + ".join(option for option in value if value[option])
        if isinstance(value, dict)
        else str(value)
        for key, value in attributes.items()
    }
    return {key: text for key, text in texts.items() if text.strip()}


def _region(shape: Fields, attributes: Fields) -> Label:
    match shape["name"]:
        case "rect":
            outline = box(shape["x"], shape["y"], shape["width"], shape["height"])
        case "circle":
            outline = ellipse(shape["cx"], shape["cy"], shape["r"], shape["r"])
        case "ellipse":
            outline = ellipse(shape["cx"], shape["cy"], shape["rx"], shape["ry"], shape.get("theta", 0))
        case "point":
            outline = shapely.Point(shape["cx"], shape["cy"])
        case _:
            outline = polygon(np.column_stack([shape["all_points_x"], shape["all_points_y"]]))
    return Label(outline, classes=_names(attributes), is_box=shape["name"] == "rect")


def _is_version_3(content: Fields) -> bool:
    return {"file", "metadata", "attribute"} <= content.keys()


def _version_3(content: Fields) -> list[Layer]:
    layers = {key: Layer(file["fname"]) for key, file in content["file"].items()}
    for region in content["metadata"].values():
        values = {}
        for key, value in region["av"].items():
            attribute = content["attribute"][key]
            values[attribute["aname"]] = (attribute.get("options") or {}).get(value, value)
        view = content.get("view", {}).get(region["vid"], {"fid_list": [region["vid"]]})
        is_box = region["xy"][:1] in ([2], [8])
        found = Label(
            _shape_3(*region["xy"]) if region["xy"] else None, classes=_names(values), is_box=is_box
        )
        layers[str(view["fid_list"][0])].annotations.append(found)
    return list(layers.values())


def _shape_3(kind: int, *numbers: float) -> shapely.Geometry:
    """Kinds 8 and 9 give a rectangle and a circle by points on their edge."""
    match kind:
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
