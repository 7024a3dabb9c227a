"""How a nucleus' place and its tubule's stage change its type. No network runs, so a review can redo this."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gonadia.testis.nuclei import Nuclei
from gonadia.testis.protocol import UNSTAGED, Protocol


def type_probabilities(nuclei: Nuclei, protocol: Protocol) -> np.ndarray:
    """The network's probabilities, without the types that a nucleus' place rules out."""
    names, depth_um, area_um2 = protocol.types, nuclei.depth_um[:, None], nuclei.area_um2[:, None]
    allowed = depth_um <= [protocol.within_um.get(name, np.inf) for name in names]
    allowed &= depth_um >= [protocol.beyond_um.get(name, 0) for name in names]
    is_large_enough = area_um2 >= [protocol.basal_from_um2.get(name, 0) for name in names]
    allowed &= is_large_enough | (depth_um > protocol.limits.basal_um)
    # A trace remains, so that a nucleus which can be nothing else keeps its type.
    probabilities = nuclei.probabilities * np.where(allowed, 1, 1e-12)
    ruled_out = nuclei.probabilities * ~allowed
    for pair in protocol.alike:
        both = [names.index(name) for name in pair]
        probabilities[:, both] += ruled_out[:, both[::-1]] * allowed[:, both]
    return probabilities


@dataclass(frozen=True)
class Typing:
    """The two types that each nucleus may be counted as, as indices into the protocol's types."""

    placed: np.ndarray  # the best type that its place allows
    anytime: np.ndarray  # what it becomes in a stage that rules out `placed`

    @classmethod
    def of(cls, nuclei: Nuclei, protocol: Protocol) -> "Typing":
        """Type the nuclei of one tubule.

        A few meiotic figures in the wrong stage are mistyped cells. Many are a finding, and keep their type.
        """
        probabilities = type_probabilities(nuclei, protocol)
        placed = probabilities.argmax(axis=1)
        anytime = (probabilities * [name not in protocol.only_in for name in protocol.types]).argmax(axis=1)
        many = [name for name in protocol.layers(protocol.counts(placed)) if name in protocol.signs()]
        return cls(placed, np.where(np.isin(protocol.types, many)[placed], placed, anytime))

    def at(self, stage: str, protocol: Protocol) -> np.ndarray:
        """The types that are counted in a tubule at `stage`."""
        if stage == UNSTAGED:
            return self.placed
        renamed = protocol.counts_as.get(stage, {})
        counted = np.array([protocol.types.index(renamed.get(name, name)) for name in protocol.types])
        occurs = np.array([stage in protocol.only_in.get(name, [stage]) for name in protocol.types])
        kinds = counted[np.where(occurs[counted[self.placed]], self.placed, self.anytime)]
        return np.where(np.isin(protocol.types, protocol.signs())[self.anytime], self.placed, kinds)


def types_in_stage(cells: pd.DataFrame, stage: str, protocol: Protocol) -> np.ndarray:
    """The type of each of `cells`, rows of a study's cell table, if their tubule is at `stage`.

    Where their `placed_type` and `anytime_type` were not recorded, the cells keep their types.
    """
    if (cells.placed_type == "").any():
        return cells["type"].to_numpy(object)
    typing = Typing(*map(pd.Index(protocol.types).get_indexer, (cells.placed_type, cells.anytime_type)))
    return np.array(protocol.types, object)[typing.at(stage, protocol)]
