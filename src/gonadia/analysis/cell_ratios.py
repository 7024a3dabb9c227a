"""Cells per length of membrane, per area and per Sertoli cell, pooled over tubules."""

from collections.abc import Sequence

import pandas as pd

from gonadia.testis.protocol import SERTOLI

# Networks miss many Sertoli nuclei, and a tubule's area falls with the cells that it loses.
DEFAULT_RATIO = "per_100um"
MIN_SERTOLI_NUCLEI = 30  # fewer vary more by chance (18%) than animals do


def fully_counted(tubules: pd.DataFrame) -> pd.Series:
    """Whether nuclei were looked for throughout each tubule. A person may draw one elsewhere."""
    return tubules[f"n_{SERTOLI}"].notna() & ~tubules["flags"].astype(str).str.contains("partly-counted")


def cell_ratios(tubules: pd.DataFrame, types: Sequence[str], by: Sequence[str]) -> dict[str, pd.DataFrame]:
    """By measure, a column per type and a row for each pool of `tubules` that has enough to divide by.

    The tubules of a pool agree in the columns `by`. One whose membrane is not known is in no `per_100um`.
    """
    counts = tubules[[f"n_{name}" for name in types]].astype(float).set_axis(list(types), axis=1)
    divisors = {
        "per_100um": (tubules.membrane_um.astype(float) / 100, 0),
        "per_mm2": (tubules.area_um2.astype(float) / 1e6, 0),
        "per_sertoli": (tubules[f"n_{SERTOLI}"].astype(float), MIN_SERTOLI_NUCLEI),
    }
    pools, ratios = [tubules[name] for name in by], {}
    for measure, (per, least) in divisors.items():
        cells, total = counts.mul(per.notna(), axis=0).groupby(pools).sum(), per.groupby(pools).sum()
        is_enough = (total > 0) & (total >= least)
        ratios[measure] = cells[is_enough].div(total[is_enough], axis=0)
    return ratios
