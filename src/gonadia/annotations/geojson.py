"""QuPath's GeoJSON: a collection, a bare array or a single feature."""

from dataclasses import replace
from typing import Any, NamedTuple

import shapely

from gonadia.annotations.layer import OBJECT_NAME, Layer, classed
from gonadia.annotations.qupath import EXPORTED_AS, ExportId
from gonadia.study.label import Exported, Label

SPECK = 0.05  # a part of a shape that is smaller than this share of the largest is a slip of the brush
# QuPath 0.2 gave an object's type as its id.
_TYPES_BY_ID = {"PathDetectionObject": "detection", "PathCellObject": "cell", "PathTileObject": "tile"}


class Feature(NamedTuple):
    """The objects in one feature and its children."""

    annotations: tuple[Label, ...] = ()
    detections: tuple[Label, ...] = ()


def compact(found: dict[str, Any]) -> Any:
    """For `json.loads`: turn each feature into its labels at once, since a slide may hold a million."""
    if found.get("type") == "FeatureCollection":
        return found["features"]
    if found.get("type") != "Feature":
        return found
    properties = found.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type")
    kind = kind or _TYPES_BY_ID.get(str(found.get("id")), "annotation")
    labels = _labels(found, properties) if kind in ("annotation", "detection", "cell") else ()
    is_persons = kind == "annotation" or any(label.exported for label in labels)
    feature = Feature(annotations=labels) if is_persons else Feature(detections=labels)
    return _together([feature, *children]) if (children := properties.get("childObjects")) else feature


def is_geojson(content: object) -> bool:
    return isinstance(content, Feature) or (
        isinstance(content, list) and all(isinstance(feature, Feature) for feature in content)
    )


def read_geojson(content: Any, image: str) -> list[Layer]:
    found = content if isinstance(content, Feature) else _together(content)
    return [Layer(image, list(found.annotations), is_from_qupath=True, detections=list(found.detections))]


def _together(features: list[Feature]) -> Feature:
    return Feature(
        tuple(label for feature in features for label in feature.annotations),
        tuple(label for feature in features for label in feature.detections),
    )


def _labels(feature: dict[str, Any], properties: dict[str, Any]) -> tuple[Label, ...]:
    """Each part of a shape is an object, as it is after several were merged in QuPath."""
    if not (geometry := feature.get("nucleusGeometry") or feature["geometry"]):
        return ()
    classes = classed(_class_name(properties.get("classification")))
    if name := str(properties.get("name") or "").strip():
        classes[OBJECT_NAME] = name
    parts, exported = [shapely.geometry.shape(geometry)], _exported(feature, properties)
    if geometry["type"] != "Polygon":
        parts = shapely.get_parts(parts).tolist()
        least = SPECK * max((part.area for part in parts), default=0)
        parts = [part.centroid if "Line" in part.geom_type else part for part in parts if part.area >= least]
    if exported and len(parts) > 1:  # its id and measurements were those of one part only
        exported = replace(exported, id=None, class_code=None, area_um2=None)
    return tuple(
        Label(part, classes=classes, is_box=not exported and _is_box(part), exported=exported)
        for part in parts
    )


def _is_box(shape: shapely.Geometry) -> bool:
    return shape.area > 0.999 * shape.envelope.area > 0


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
