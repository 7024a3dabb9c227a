"""Tell where spermatogenesis stops in a group, from the most advanced germ cell of each tubule."""

from collections.abc import Iterator

import pandas as pd

from gonadia.analysis.cell_ratios import shares
from gonadia.testis.protocol import SERTOLI, Protocol

# A sound testis has each layer, or a later one, in most of its tubules. Mistyped cells give it to a few.
REACHED_FROM_PERCENT = 35
LEAST_TUBULES = 10  # in a group. Fewer may all be of the stages that lack a layer.


def arrests(tubules: pd.DataFrame, protocol: Protocol, control: str | None) -> Iterator[dict[str, object]]:
    """A row for each group that arrests `before` a layer of germ cells. Each animal counts alike."""
    tubules, order = (
        tubules[~tubules.excluded & tubules.most_advanced.notna()],
        [SERTOLI, *protocol.germ_types],
    )
    by_animal = shares(tubules, "most_advanced", order, "animal")
    reached = by_animal[order[::-1]].cumsum(axis=1).groupby(tubules.groupby("animal").group.first()).mean()
    layers = [protocol.germ_types[0], protocol.spermatocyte, *protocol.spermatids]
    for group, own in tubules.groupby("group"):
        lacking = [kind for kind in layers if reached.at[group, kind] < REACHED_FROM_PERCENT]
        if lacking and len(own) >= LEAST_TUBULES:
            percents = reached[lacking[0]].round(1)
            yield {
                **{"protocol": protocol.name, "group": group, "before": lacking[0]},
                **{"n_animals": own.animal.nunique(), "n_tubules": len(own), "pct_reached": percents[group]},
                **{"control": control, "control_pct_reached": percents.get(control)},
            }
