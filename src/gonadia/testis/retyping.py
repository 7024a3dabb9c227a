"""What a tubule's stage does to the types of its nuclei. No network runs here, so a review can redo it."""

import numpy as np
import pandas as pd

from gonadia.testis.protocol import UNSTAGED, Protocol


def types_in_stage(cells: pd.DataFrame, stage: str, protocol: Protocol) -> np.ndarray:
    """The type of each of `cells`, rows of a study's cell table, if their tubule is at `stage`.

    `placed_type` is the best type that a nucleus' place allows, and `anytime_type` the best of those that
    no stage rules out. Where they were not recorded, the cells keep their types.
    """
    if (cells.placed_type == "").any():
        return cells["type"].to_numpy(object)
    types = cells.placed_type.to_numpy(object)
    if stage == UNSTAGED:
        return types
    renamed = protocol.counts_as.get(stage, {})
    types = np.array([renamed.get(name, name) for name in types], object)
    ruled_out = [name for name, stages in protocol.only_in.items() if stage not in stages]
    spare = [renamed.get(name, name) for name in cells.anytime_type]
    return np.where(np.isin(types, ruled_out), np.array(spare, object), types)
