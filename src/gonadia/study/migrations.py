"""Build a new study's tables, or bring an older study up to date. No other module knows the older formats.

Format N is what the scripts in `schema/1` to `schema/N` build, each folder in the order of its file names.
So the scripts that start a new study also upgrade an old one.
"""

import io
import json
import sqlite3
from importlib.resources import files

import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from gonadia.testis.protocol import Protocol

FORMAT = 6
APPLICATION_ID = int.from_bytes(b"gnda")


def upgrade(connection: sqlite3.Connection, version: int) -> None:
    """Take a database from format `version`, which is 0 if it is empty, to `FORMAT`, and commit nothing."""
    scripts = [
        script.read_text(encoding="utf-8")
        for step in range(version + 1, FORMAT + 1)
        for script in sorted((files("gonadia.study") / "schema" / str(step)).iterdir(), key=str)
    ]
    if scripts:
        connection.create_function("with_column", 3, _with_column)
        connection.create_function("membrane_of", 6, _membrane_of)
        connection.create_function("known_rules", 1, _known_rules)
        connection.create_function("centres_of", 1, _centres_of)
        marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}"
        connection.executescript("\n".join(["BEGIN;", *scripts, marks]))


def _known_rules(protocol: str) -> str:
    """For scripts: a protocol, as JSON, without the rules that the analysis no longer has."""
    return json.dumps(
        {name: own for name, own in json.loads(protocol).items() if name in Protocol.model_fields}
    )


def _centres_of(cells: bytes) -> str:
    """For scripts: x and y of each row in a Parquet table, as JSON."""
    return pq.read_table(io.BytesIO(cells), columns=["x_px", "y_px"]).to_pandas().to_json(orient="values")


def _with_column(parquet: bytes, name: str, value: str | None) -> bytes:
    """For scripts: give a Parquet table the column `name` unless it has it. NULL makes it one of numbers."""
    if name in pq.read_schema(io.BytesIO(parquet)).names:
        return parquet
    table, content = pq.read_table(io.BytesIO(parquet)), io.BytesIO()
    column = pa.repeat(pa.scalar(value, pa.float64() if value is None else pa.string()), len(table))
    pq.write_table(table.append_column(name, column), content, compression="zstd")
    return content.getvalue()


def _membrane_of(
    outline: bytes, touches_edge: int, parts: str | None, width: int, height: int, margin_px: float
) -> bytes | None:
    """For scripts: an outline without its stretches along the frame, and along its profile's other `parts`.

    These are hexadecimal WKB, with commas between them. NULL if the edge that it touches is not the frame.
    """
    own = shapely.from_wkb(outline)
    membrane = own.exterior
    if parts:
        profile = shapely.union_all(shapely.buffer([own, *shapely.from_wkb(parts.split(","))], 0.01))
        membrane = profile.boundary.intersection(own.buffer(0.05))
    if touches_edge:
        within = shapely.box(0, 0, width, height).buffer(-1.001 * margin_px)
        if within.contains(own):
            return None
        membrane = membrane.intersection(within)
    return membrane.wkb
