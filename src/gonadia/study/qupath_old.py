"""Tubules and nuclei as GeoJSON that QuPath imports."""

import json
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import shapely

from gonadia.report.colours import Colour
from gonadia.study.store import Row
from gonadia.testis.analysis import Analysis
from gonadia.testis.nuclei import nucleus_outlines

_NAMESPACE = uuid.UUID("0b0c1d5e-6f2a-4f0e-9a55-3c1e7d9b8a42")
_CHUNK = 10_000


def write_tubules(
    path: Path, rows: list[Row], origin_px: tuple[int, int], colours: dict[str, Colour]
) -> None:
    """`rows` are a slide's rows of the `tubules` table in `study.db`."""

    def features() -> Iterator[Row]:
        for row in rows:
            outline = shapely.transform(shapely.from_wkb(row["outline"]), lambda xy: xy - origin_px)
            # Snapping to QuPath's grid here keeps the polygon valid there.
            largest = max(shapely.get_parts(shapely.set_precision(outline, 0.01)), key=lambda part: part.area)
            measurements = {key: row[key] for key in ("tubule", "area_um2", "diameter_um")}
            measurements |= {"excluded": int(row["excluded"])}
            measurements |= {f"p_{stage}": round(p, 4) for stage, p in row["probabilities"].items()}
            measurements |= {f"n_{name}": n for name, n in row["counts"].items()}
            ring = np.array(largest.exterior.coords).round(2).tolist()
            yield _feature("annotation", row["tubule"], ring, row["model_stage"], colours, measurements)

    _write(path, features())


def write_cells(
    path: Path, analysis: Analysis, origin_px: tuple[int, int], colours: dict[str, Colour]
) -> None:
    def features() -> Iterator[Row]:
        for start in range(0, len(analysis.cells), _CHUNK):
            nuclei, cells = analysis.nuclei[start : start + _CHUNK], analysis.cells[start : start + _CHUNK]
            rings = nucleus_outlines(nuclei.xy_um, nuclei.rays_um) / analysis.slide.um_per_px - origin_px
            measured = cells[["cell", "tubule", "area_um2", "depth", "confidence"]].to_dict("records")
            for ring, kind, values in zip(rings.round(2).tolist(), cells["type"], measured, strict=True):
                yield _feature("detection", values["cell"], [*ring, ring[0]], kind, colours, values)

    _write(path, features())


def _feature(
    kind: str, number: int, ring: list, name: str, colours: dict[str, Colour], measurements: Row
) -> Row:
    return {
        "type": "Feature",
        "id": str(uuid.uuid5(_NAMESPACE, f"{kind} {number} {ring[0]}")),
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "properties": {
            "objectType": kind,
            "classification": {"name": name, "color": colours[name]},
            "measurements": measurements,
        },
    }


def _write(path: Path, features: Iterable[Row]) -> None:
    """One feature at a time: a slide may hold a million."""
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for index, feature in enumerate(features):
            file.write(
                ("," if index else "") + "\n" + json.dumps(feature, separators=(",", ":"), allow_nan=False)
            )
        file.write("\n]}\n")
