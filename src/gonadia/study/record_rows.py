"""Convert between the typed records and the rows of `study.db`."""

from collections.abc import Collection

import shapely

from gonadia.study.database import Row
from gonadia.study.records import Input, SmearRecord, StageCall, TubuleRecord, input_type
from gonadia.testis.protocol import Protocol


def input_row(entry: Input, columns: Collection[str]) -> Row:
    """The fields that are not among `columns` go into the JSON column `facts`."""
    facts = {name: value for name, value in vars(entry).items() if name not in columns}
    if "protocol" in facts:
        facts["protocol"] = facts["protocol"].model_dump()
    return {name: value for name, value in vars(entry).items() if name in columns} | {"facts": facts}


def read_input(row: Row) -> Input:
    facts = row.pop("facts")
    facts["origin_px"] = tuple(facts["origin_px"])
    facts["channel_files"] = tuple(map(tuple, facts["channel_files"]))
    if "protocol" in facts:
        # A rule that the pipeline has since dropped no longer bears on anything.
        rules = {name: rule for name, rule in facts["protocol"].items() if name in Protocol.model_fields}
        facts["protocol"] = Protocol(**rules)
    return input_type(row["job"])(**row, **facts)


def call_row(entry: Input, call: StageCall, columns: Collection[str]) -> Row:
    row = {name: value for name, value in vars(call).items() if name in columns}
    if "outline" in row:
        row["outline"], row["membrane"] = shapely.to_wkb([row["outline"], row["membrane"]])
    return {"input": entry.id, **row}


def read_smear(row: Row) -> SmearRecord:
    del row["input"]
    return SmearRecord(**row)


def read_tubule(row: Row) -> TubuleRecord:
    del row["input"]
    row["outline"], row["membrane"] = shapely.from_wkb([row["outline"], row["membrane"]])
    row["excluded"], row["touches_edge"] = bool(row["excluded"]), bool(row["touches_edge"])
    return TubuleRecord(**row)
