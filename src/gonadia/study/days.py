"""Pool the fields of one animal and day into one call."""

import pandas as pd

from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.stage import CLOSE_CALL, FEW_CELLS, UNSCORABLE


def pool_days(smears: pd.DataFrame) -> pd.DataFrame:
    """A field has as much say as it has cells, and an unscorable one has none."""
    stages = [column for column in smears.columns if column.startswith("p_")]
    rows = []
    for (animal, date), fields in smears.dropna(subset=["animal", "date"]).groupby(["animal", "date"]):
        scored = fields[fields.stage != UNSCORABLE]
        row = {
            "animal": animal,
            "date": date,
            "n_fields": len(scored),
            "stage": UNSCORABLE,
            "flags": "no-field",
        }
        if len(scored):
            cells = scored[CELL_TYPES].sum(axis=1).astype(float)
            pooled = (cells @ scored[stages].fillna(0) / cells.sum()).round(4)
            own = [set(flags.split(";")) for flags in scored["flags"]]
            doubts = {
                "close-call": pooled.max() < CLOSE_CALL,
                "few-cells": cells.sum() <= FEW_CELLS,
                "fields-disagree": scored.stage.nunique() > 1,
            }
            # Any other doubt stands only if no field is free of it.
            shared = sorted(set.intersection(*own) - {"", *doubts})
            row |= pooled.to_dict() | scored[CELL_TYPES].sum().to_dict()
            row |= {"stage": pooled.idxmax().removeprefix("p_"), "confidence": pooled.max()}
            row["flags"] = ";".join([flag for flag, raised in doubts.items() if raised] + shared)
        rows.append(row | {"needs_review": bool(row["flags"])})
    columns = [
        "animal",
        "date",
        "stage",
        *stages,
        "confidence",
        "needs_review",
        "flags",
        "n_fields",
        *CELL_TYPES,
    ]
    return pd.DataFrame(rows, columns=columns).astype(
        dict.fromkeys(CELL_TYPES, "Int64") | {"needs_review": bool}
    )
