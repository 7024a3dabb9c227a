"""Tubules and nuclei as GeoJSON that QuPath imports, and that can find its way back."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pydantic import TypeAdapter

from gonadia.drawing.colours import colours_for
from gonadia.geometry import largest_part
from gonadia.paths import QUPATH
from gonadia.study.label import Label
from gonadia.study.records import ImageFacts, SlideFacts, SlideInput, TubuleRecord
from gonadia.study.store import Input, Study
from gonadia.testis.cell_table import cell_outlines
from gonadia.testis.markers import Marker
from gonadia.testis.protocol import UNSTAGED

# A measurement that says which class an object left with, so that an import sees what a person changed.
EXPORTED_AS = "exported_as"
_KINDS = ("tubule", "cell")
OWN_ID = re.compile(r"[0-9a-f]{8}-90ad-81a[01]-8[0-9a-f]{3}-[0-9a-f]{12}")
_CELL_MEASURES = {"cell": 0, "tubule": 0, "area_um2": 2, "depth": 3, "confidence": 3}  # and their decimals
_MIRRORED_X, _MIRRORED_Y = (2, 3, 6, 7), (3, 4, 7, 8)  # EXIF orientations; from 5 on, the axes are swapped
MIN_RAY_PX = 0.25  # keeps a nucleus valid when it is rounded
_to_json = TypeAdapter(Any).serializer.to_json  # several times faster than `json.dumps`


def id_start(entry: Input, kind: str) -> str:
    """Return how the ids of an image's objects start: with the image, the kind and the analysis.

    The object's number follows. QuPath keeps an id only if it is a UUID, and version 8 may hold any digits.
    """
    image = (int(entry.sha256[:8], 16) + entry.scene) % 2**32
    return f"{image:08x}-90ad-81a{_KINDS.index(kind)}-8{entry.fingerprint[:3]}-{entry.fingerprint[3:7]}"


def exported_number(label: Label, start: str) -> int:
    """Return the number in a label's id if that has this `id_start`, and otherwise 0."""
    own = (label.exported and label.exported.id) or ""
    return int(own[-8:], 16) if own.startswith(start) else 0


def class_code(name: str) -> int:
    """Return a number for a class. It is small, because QuPath keeps measurements as 32-bit floats."""
    return zlib.crc32(name.encode()) % 999_983


def export_names(name: str) -> list[str]:
    """Return the names of a slide's two GeoJSON files, the tubules' first."""
    return [f"{QUPATH}/{name}.geojson", f"{QUPATH}/{name}.cells.geojson"]


def write_exports(
    study: Study,
    entry: SlideInput,
    calls: list[TubuleRecord],
    cells: Iterable[pd.DataFrame],
    markers: Sequence[Marker],
) -> None:
    """Write a slide's tubules and nuclei, as corrected."""
    contents = tubule_features(entry, calls), cell_features(entry, cells, markers)
    for output, features in zip(export_names(entry.name), contents, strict=True):
        with study.writing(output) as scratch:
            write_features(scratch, features)


def write_features(path: Path, features: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        file.writelines((b",\n" if index else b"\n") + feature for index, feature in enumerate(features))
        file.write(b"\n]}\n")


def _feature_writer(entry: SlideFacts, kind: str, names: Sequence[str]) -> Callable[..., bytes]:
    """Return a function that turns an object's outline, class and measurements into a feature."""
    classes = {name: {"name": name, "color": colour} for name, colour in colours_for(names).items()}
    codes = {name: class_code(name) for name in names}
    start = id_start(entry, kind) if isinstance(entry, Input) else ""  # only the objects of a study have ids

    def feature(corners: list, name: str, measurements: dict[str, float]) -> bytes:
        fields = {
            "type": "Feature",
            **({"id": f"{start}{measurements[kind]:08x}"} if start else {}),
            "geometry": {"type": "Polygon", "coordinates": [[*corners, corners[0]]]},
            "properties": {
                "objectType": "annotation" if kind == "tubule" else "detection",
                "classification": classes[name],
                "measurements": measurements | {EXPORTED_AS: codes[name]},
            },
        }
        return _to_json(fields)

    return feature


def tubule_features(entry: SlideFacts, calls: list[TubuleRecord]) -> Iterator[bytes]:
    feature = _feature_writer(entry, "tubule", [*entry.protocol.stages, UNSTAGED])
    for call in calls:
        outline = shapely.transform(call.outline, lambda xy: to_qupath(xy, entry))
        # Snapping to QuPath's grid here keeps the polygon valid there.
        snapped = largest_part(shapely.set_precision(outline, 0.01))
        measurements = {key: getattr(call, key) for key in ("tubule", "area_um2", "diameter_um")}
        measurements |= {key: int(getattr(call, key)) for key in ("excluded", "reviewed")}
        measurements |= {f"p_{stage}": round(p, 4) for stage, p in call.probabilities.items()}
        measurements |= {f"n_{name}": n for name, n in call.counts.items()}
        yield feature(np.round(snapped.exterior.coords, 2)[:-1].tolist(), call.stage, measurements)


def cell_features(
    entry: SlideFacts, batches: Iterable[pd.DataFrame], markers: Sequence[Marker]
) -> Iterator[bytes]:
    feature = _feature_writer(entry, "cell", entry.protocol.types)
    for cells in filter(len, batches):
        rings = to_qupath(cell_outlines(cells, entry.um_per_px, MIN_RAY_PX), entry).round(2)
        measures = cells[list(_CELL_MEASURES)].round(_CELL_MEASURES)
        for marker in markers:
            measures = measures.assign(**{name: _short(own) for name, own in marker.columns(cells).items()})
        columns = {name: measures[name].tolist() for name in measures}
        has_gaps = measures.isna().any(axis=None)
        for ring, name, *row in zip(rings, cells["type"].tolist(), *columns.values(), strict=True):
            known = dict(zip(columns, row, strict=False))
            # A cell that a person added has no depth, confidence or markers.
            known = {key: value for key, value in known.items() if not isnan(value)} if has_gaps else known
            yield feature(ring.tolist(), name, known)


def _short(values: pd.Series) -> np.ndarray:
    """Round the values so that the largest keeps six digits. True becomes 1."""
    numbers = values.to_numpy(float, na_value=np.nan)
    return numbers.round(5 - int(np.log10(np.nanmax(np.abs(numbers), initial=1e-6))))


def to_qupath(xy: np.ndarray, image: ImageFacts) -> np.ndarray:
    """Return QuPath's coordinates. They count stored pixels from the scanned area, and ignore EXIF."""
    xy = (_mirrored(xy, image) - image.origin_px) / (1, image.y_stretch)
    return xy[..., ::-1] if image.orientation >= 5 else xy


def from_qupath(xy: np.ndarray, image: ImageFacts) -> np.ndarray:
    xy = xy[..., ::-1] if image.orientation >= 5 else xy
    return _mirrored(xy * (1, image.y_stretch) + image.origin_px, image)


def _mirrored(xy: np.ndarray, image: ImageFacts) -> np.ndarray:
    axes = image.orientation in _MIRRORED_X, image.orientation in _MIRRORED_Y
    return np.where(axes, (image.width, image.height) - xy, xy) if any(axes) else xy
