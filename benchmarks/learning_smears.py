"""`gonadia train smear` on the BUAP rat tiles, from stage folders, with whole slides held out."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from scoring import Figure, stage_figure

from gonadia import api
from gonadia.recipes.datasets import smear_labels
from gonadia.training.lab import train_smear
from gonadia.training.splits import grouped_folds

FLOORS = {4: 0.75, 3: 0.9}


def figures(data: Path, scratch: Path) -> Iterator[Figure]:
    rows = smear_labels(data).query("source == 'buap_rat'").dropna(subset="stage").reset_index()
    folds = grouped_folds(rows.stage.to_numpy(str), rows.split_group.to_numpy(str))
    for number, held_out in enumerate(folds):
        for row in rows.itertuples():
            part = "test" if row.Index in held_out else "train"
            (folder := scratch / f"{part}{number}" / row.stage / row.split_group).mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(data / "smear" / row.file, folder)
    for stages, floor in FLOORS.items():
        calls = {"shipped": [], "trained": []}
        for number in range(len(folds)):
            model = train_smear(scratch / f"train{number}", scratch / f"{stages}-{number}", stages=stages)
            for name, folder in {"shipped": None, "trained": model.folder}.items():
                options = {"model": folder, "stages": stages}
                validation = api.evaluate(
                    "smear", scratch / f"test{number}", scratch / "validation", **options
                )
                calls[name].append(validation.tables["calls"])
        for name, parts in calls.items():
            about = f"BUAP rat tiles, {stages} stages, grouped cross-validation: {name}"
            for measure in ("accuracy", "balanced accuracy"):
                yield stage_figure(
                    about, measure, pd.concat(parts), "expert", floor if name == "trained" else None
                )
