"""Tell where spermatogenesis stops in a group, from the most advanced germ cell of each tubule."""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from gonadia.analysis.cell_ratios import shares
from gonadia.testis.protocol import SERTOLI, Protocol

# A sound testis has each layer, or a later one, in most of its tubules. Mistyped cells give it to a few.
REACHED_FROM_PERCENT = 35
LEAST_TUBULES = 10  # in a group. Fewer may all be of the stages that lack a layer.


def arrests(tubules: pd.DataFrame, protocol: Protocol, control: str | None) -> Iterator[dict[str, object]]:
    """A row for each group that arrests `after` one layer of cells, and `before` the next.

    Each animal counts alike.
    """
    tubules = tubules[~tubules.excluded & tubules.most_advanced.notna()]
    order = [SERTOLI, *protocol.germ_types]
    by_animal = shares(tubules, "most_advanced", order, "animal")
    reached = by_animal[order[::-1]].cumsum(axis=1).groupby(tubules.groupby("animal").group.first()).mean()
    layers = [SERTOLI, protocol.germ_types[0], protocol.spermatocyte, *protocol.spermatids]
    limits, in_control = dict.fromkeys(layers, REACHED_FROM_PERCENT), reached.reindex([control]).iloc[0]
    # Some stains hardly show spermatid heads. So their loss counts only against a control that shows them.
    limits[protocol.heads] = in_control[protocol.heads] * REACHED_FROM_PERCENT / 100
    for group, own in tubules.groupby("group"):
        steps = [step for step in pairwise(layers) if reached.at[group, step[1]] < limits[step[1]]]
        for after, before in steps[:1] if len(own) >= LEAST_TUBULES else ():
            row = {"protocol": protocol.name, "group": group, "after": after, "before": before}
            row |= {"n_animals": own.animal.nunique(), "n_tubules": len(own)}
            row |= {"pct_reached": round(reached.at[group, before], 1), "control": control}
            yield row | {"control_pct_reached": round(in_control[before], 1)}
