"""What a tubule's stage does to the types of its nuclei. No network runs here, so a review can redo it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gonadia.testis.protocol import UNSTAGED, Protocol


@dataclass(frozen=True)
class Typing:
    """Each nucleus' choices, as indices into the protocol's types."""

    placed: np.ndarray  # the best type that its place allows
    anytime: np.ndarray  # the best of those that no stage rules out

    @classmethod
    def of(cls, probabilities: np.ndarray, protocol: Protocol) -> "Typing":
        anytime = probabilities * [name not in protocol.only_in for name in protocol.types]
        return cls(probabilities.argmax(axis=1), anytime.argmax(axis=1))

    def at(self, stage: str, protocol: Protocol) -> np.ndarray:
        """The types that are counted in a tubule at `stage`."""
        if stage == UNSTAGED:
            return self.placed
        renamed = protocol.counts_as.get(stage, {})
        counted = np.array([protocol.types.index(renamed.get(name, name)) for name in protocol.types])
        occurs = np.array([stage in protocol.only_in.get(name, [stage]) for name in protocol.types])
        return counted[np.where(occurs[counted[self.placed]], self.placed, self.anytime)]


def types_in_stage(cells: pd.DataFrame, stage: str, protocol: Protocol) -> np.ndarray:
    """The type of each of `cells`, rows of a study's cell table, if their tubule is at `stage`.

    Where their `placed_type` and `anytime_type` were not recorded, the cells keep their types.
    """
    if (cells.placed_type == "").any():
        return cells["type"].to_numpy(object)
    typing = Typing(*map(pd.Index(protocol.types).get_indexer, (cells.placed_type, cells.anytime_type)))
    return np.array(protocol.types, object)[typing.at(stage, protocol)]
