"""Cell counts, shares of tubules and positive cells, pooled over tubules.

Each function gives a row for each pool. A pool is the tubules that agree in the columns `by`.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gonadia.testis.protocol import SERTOLI

RATIOS = ["per_tubule", "per_100um", "per_mm2", "per_sertoli"]
# Networks miss many Sertoli nuclei, and a tubule's area falls with the cells that it loses.
DEFAULT_RATIO = "per_100um"
MIN_SERTOLI_NUCLEI = 30  # fewer vary more by chance (18%) than animals do


def fully_counted(tubules: pd.DataFrame) -> pd.Series:
    """Whether nuclei were looked for throughout each tubule. A person may draw one elsewhere."""
    return tubules[f"n_{SERTOLI}"].notna() & ~tubules["flags"].astype(str).str.contains("partly-counted")


def cell_ratios(tubules: pd.DataFrame, types: Sequence[str], by: Sequence[str]) -> dict[str, pd.DataFrame]:
    """For each of the `RATIOS`, a column per type. A pool with too little to divide by is left out."""
    counts = tubules[[f"n_{name}" for name in types]].to_numpy(float, na_value=np.nan)
    divisors = {
        "per_tubule": np.where(tubules.touches_edge, np.nan, 1),
        "per_100um": tubules.membrane_um.to_numpy(float) / 100,
        "per_mm2": tubules.area_um2.to_numpy(float) / 1e6,
        "per_sertoli": tubules[f"n_{SERTOLI}"].to_numpy(float, na_value=np.nan),
    }
    # Each measure has a block of its divisor and the counts. A tubule with no divisor is not in that block.
    blocks = [np.column_stack([per, counts]) * (per[:, None] >= 0) for per in divisors.values()]
    sums = pd.DataFrame(np.hstack(blocks), tubules.index).groupby([tubules[name] for name in by]).sum()
    ratios = {}
    for measure, block in zip(divisors, np.hsplit(sums.to_numpy(), len(divisors)), strict=True):
        enough = block[:, 0] >= (MIN_SERTOLI_NUCLEI if measure == "per_sertoli" else 1e-12)
        ratios[measure] = pd.DataFrame(block[enough, 1:] / block[enough, :1], sums.index[enough], list(types))
    return ratios


def shares(tubules: pd.DataFrame, column: str, names: list[str], by: str, weight: str = "") -> pd.DataFrame:
    """The percentage of the tubules that have each of `names` in `column`. They may count by a `weight`."""
    amounts = tubules[weight].astype(float) if weight else pd.Series(1.0, tubules.index)
    sums = amounts.groupby([tubules[by], tubules[column]]).sum().unstack(fill_value=0)
    return 100 * sums.reindex(columns=names, fill_value=0).div(sums.sum(axis=1), axis=0)


def positive_tubules(tubules: pd.DataFrame, marker: str, by: Sequence[str]) -> pd.DataFrame:
    """How a marker's positive cells are spread over the tubules that the image's edge does not cut."""
    column = f"{marker}_positive"
    whole = tubules[fully_counted(tubules) & ~tubules.touches_edge & tubules[column].notna()]
    cells = whole[column].astype(float)
    parts = {"n_tubules": 1, "n_positive": cells, "positive_per_tubule": cells}
    parts |= {f"pct_tubules_{least}_or_more": 100 * (cells >= least) for least in (1, 3)}
    pools = pd.DataFrame(parts).groupby([whole[name] for name in by])
    return pools.mean().assign(**pools[["n_tubules", "n_positive"]].sum())
