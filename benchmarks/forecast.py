"""Tomorrow's proestrus in the mice of `mice_b.csv`, which the shipped table was not counted from."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import typer
from sklearn.metrics import roc_auc_score

from gonadia import api
from gonadia.evaluation.intervals import resampled, with_interval
from gonadia.outputs.today import today_table
from gonadia.recipes.forecast_table import CODES

BANDS = [0, 0.05, 0.15, 0.3, 1]


def forecasts(days: pd.DataFrame) -> pd.DataFrame:
    """Each morning's `today.csv`, from the days up to then, with whether proestrus `came` the next day."""
    stages, groups = days.set_index(["animal", "day_index"]).stage, dict.fromkeys(days.animal)
    mornings = []
    for day in days.day_index.unique():
        today = today_table(days[days.day_index <= day], groups, "mouse")
        mornings.append(today.assign(next=[stages.get((animal, day + 1)) for animal in today.animal]))
    scored = pd.concat(mornings).dropna(subset=["next", "p_proestrus_tomorrow"])
    return scored.assign(came=scored.next == "proestrus")


def main(data: Path) -> None:
    with TemporaryDirectory() as study:
        days = api.cycles(data / "cycles" / "mice_b.csv", study, codes=CODES).tables["days"]
    for stages, own in ((4, days), (3, days.replace({"stage": {"metestrus": "diestrus"}}))):
        scored = forecasts(own)
        p, came = scored.p_proestrus_tomorrow, scored.came
        mice, names = pd.factorize(scored.animal)
        draws = [roc_auc_score(came, p, sample_weight=weights[mice]) for weights in resampled(len(names))]
        auc, low, high = with_interval(np.array(draws))
        print(f"\n{stages} stages: {len(scored)} days of {len(names)} mice, {came.sum()} before proestrus")
        print(f"AUC {auc:.3f} ({low:.2f}-{high:.2f}); Brier score {((p - came) ** 2).mean():.3f}", end="")
        print(f", against {came.var(ddof=0):.3f} for a constant chance")
        print("| Forecast | Days | Mean forecast | Proestrus came |\n|---|---|---|---|")
        for band, rows in scored.groupby(pd.cut(p, BANDS, right=False), observed=True):
            observed = f"{rows.came.sum()} ({rows.came.mean():.0%})"
            mean = rows.p_proestrus_tomorrow.mean()
            print(f"| {band.left:.0%} to {band.right:.0%} | {len(rows)} | {mean:.0%} | {observed} |")


if __name__ == "__main__":
    typer.run(main)
