"""QuPath's GeoJSON: a collection, a bare array or a single feature."""

from typing import Any

import shapely

from gonadia.annotations.layer import Layer, classed
from gonadia.annotations.qupath import EXPORTED_AS, ExportId
from gonadia.study.label import Exported, Label


def compact(found: dict[str, Any]) -> Any:
    """For `json.loads`: a feature becomes its annotations at once, since a slide may hold a million."""
    if found.get("type") == "FeatureCollection":
        return found["features"]
    if found.get("type") != "Feature":
        return found
    properties = found.get("properties") or {}
    children = [child for children in properties.get("childObjects", []) for child in children]
    geometry = found.get("nucleusGeometry") or found["geometry"]
    names, exported = classed(_class_name(properties.get("classification"))), _exported(found, properties)
    # QuPath's own detections are a program's work until somebody gives them a class.
    if not geometry or (
        properties.get("objectType", "annotation") != "annotation" and not (names or exported)
    ):
        return tuple(children)
    shape = shapely.geometry.shape(geometry)
    if shape.geom_type == "MultiPoint":
        return (*(Label(point, classes=names) for point in shape.geoms), *children)
    shape = shape.centroid if "Line" in shape.geom_type else shape
    is_box = not exported and shape.area > 0.999 * shape.envelope.area > 0
    return Label(shape, classes=names, is_box=is_box, exported=exported), *children


def is_geojson(content: object) -> bool:
    return isinstance(content, tuple) or (
        isinstance(content, list) and all(isinstance(feature, tuple) for feature in content)
    )


def read_geojson(content: Any, image: str) -> list[Layer]:
    features = [content] if isinstance(content, tuple) else content
    return [Layer(image, [found for feature in features for found in feature], is_from_qupath=True)]


def _class_name(classification: Any) -> str | None:
    if not isinstance(classification, dict):
        return classification
    return classification.get("name") or ": ".join(classification.get("names", []))


def _exported(feature: dict[str, Any], properties: dict[str, Any]) -> Exported | None:
    measurements = properties.get("measurements") or {}
    if isinstance(measurements, list):
        measurements = {entry["name"]: entry["value"] for entry in measurements}
    own_id = feature["id"] if ExportId.read(feature.get("id")) else None
    if not own_id and not {"tubule", "area_um2"} <= measurements.keys():
        return None
    code, area_um2 = (measurements.get(name) for name in (EXPORTED_AS, "area_um2"))
    return Exported(
        own_id, *(value if isinstance(value, int | float) else None for value in (code, area_um2))
    )
