"""QuPath's GeoJSON: a collection, a bare array or a single feature."""

import json
from dataclasses import replace
from itertools import chain
from typing import Any

import shapely

from gonadia.annotations.layer import DETECTIONS, OBJECT_NAME, classed, is_box
from gonadia.annotations.qupath import EXPORTED_AS, OWN_ID
from gonadia.study.label import Exported, Label

SPECK = 0.05  # a part of a shape that is smaller than this share of the largest is a slip of the brush
# QuPath 0.2 gave an object's type as its id.
_TYPES_BY_ID = {"PathDetectionObject": "detection", "PathCellObject": "cell", "PathTileObject": "tile"}


class Features(tuple[Label, ...]):
    """The objects in a feature and its children, or in a collection."""


def compact(found: dict[str, Any]) -> Any:
    """Turn each feature into labels while `json.loads` reads it, since a file may hold a million."""
    if found.get("type") == "FeatureCollection":
        return Features(chain(*found["features"]))
    if found.get("type") != "Feature":
        return found
    properties = found.get("properties") or {}
    return Features(chain(_labels(found, properties), *properties.get("childObjects") or ()))


def _labels(feature: dict[str, Any], properties: dict[str, Any]) -> list[Label]:
    """Return a label for each part of a feature's shape, since people merge objects in QuPath."""
    made_as = properties.get("objectType") or properties.get("object_type")
    made_as = made_as or _TYPES_BY_ID.get(str(feature.get("id")), "annotation")
    geometry = feature.get("nucleusGeometry") or feature.get("geometry")
    if not geometry or made_as not in ("annotation", "detection", "cell"):
        return []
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
    kind = None if exported or made_as == "annotation" else DETECTIONS
    return [
        Label(part, kind=kind, classes=classes, is_box=not exported and is_box(part), exported=exported)
        for part in parts
    ]


def _class_name(classification: Any) -> str | None:
    if isinstance(classification, str) and classification.startswith("{"):  # as GeoPandas writes it
        classification = json.loads(classification)
    if not isinstance(classification, dict):
        return classification
    return classification.get("name") or ": ".join(classification.get("names", []))


def _exported(feature: dict[str, Any], properties: dict[str, Any]) -> Exported | None:
    measurements = properties.get("measurements") or {}
    if isinstance(measurements, list):
        measurements = {entry["name"]: entry["value"] for entry in measurements}
    own_id = text if OWN_ID.fullmatch(text := str(feature.get("id")).lower()) else None
    if not own_id and not {"tubule", "area_um2"} <= measurements.keys():
        return None
    code, area_um2 = (measurements.get(name) for name in (EXPORTED_AS, "area_um2"))
    return Exported(
        own_id, *(value if isinstance(value, int | float) else None for value in (code, area_um2))
    )
