"""What adding 50 smears costs in a study of 200 and in one of 2,000: python benchmarks/study_growth.py

Each study has 20 days of its animals, in two groups. Its smears are copies of a few results.
"""

import tempfile
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import cv2
from slide_speed import TIMED, cost_of

from gonadia import api
from gonadia.simulate.smear import simulate_smear
from gonadia.study.identity.picture import Description, store_description
from gonadia.study.store import open_study

SIZES, ADDED, DAYS = (200, 2000), 50, 20
CYCLE = ["proestrus", "estrus", "diestrus", "diestrus"]
PATTERN, FIRST_DAY, SEED = "{animal}_{date}", date(2026, 3, 1), 800_000


def photographs(folder: Path, count: int, first_day: int) -> Path:
    """Fields of 1280 x 960 px, of ten animals. Each is one of a few, shifted so that no two are alike."""
    folder.mkdir()
    fields = [
        simulate_smear(stage, SEED + seed, 1280 + count, 960).pixels for seed, stage in enumerate(CYCLE)
    ]
    for index in range(count):
        day, animal = divmod(index, 10)
        pixels = fields[(day + animal) % len(CYCLE)][:, index : index + 1280, ::-1]
        cv2.imwrite(str(folder / f"M{animal}_{FIRST_DAY + timedelta(first_day + day)}.jpg"), pixels)
    return folder


def grown_study(folder: Path, seeds: Path, size: int) -> Path:
    api.smear(seeds, folder, pattern=PATTERN)
    with open_study(folder) as study, study.db.transaction():
        results = [
            (smear, [study.smear_call(smear)], study.cells(smear).to_parquet(), study.preview(smear))
            for smear in study.smears()
        ]
        for index in range(len(results), size):
            day, animal = divmod(index, size // DAYS)
            smear, *result = results[(day + animal) % len(results)]
            values = {"animal": f"M{animal}", "date": str(FIRST_DAY + timedelta(day))}
            name = "{animal}_{date}".format(**values)
            names = {"file": f"{name}.jpg", "name": name, "path": seeds / f"{name}.jpg"}
            checksums = dict.fromkeys(["sha256", "pixels"], f"{index:064x}")
            study.save(replace(smear, id=index + 1, **checksums, **names), *result)
            store_description(study, index + 1, Description(values))
        study.set_setting("control", "control")
    api.set_animals(folder, {f"M{n}": "dosed" if n % 2 else "control" for n in range(size // DAYS)})
    return folder


def main(folder: Path) -> None:
    seeds, added = photographs(folder / "seeds", len(CYCLE), 0), photographs(folder / "added", ADDED, DAYS)
    costs = []
    for size in SIZES:
        study = grown_study(folder / f"study-{size}", seeds, size)
        costs.append(cost_of(TIMED, "smear", added, "--out", study).cpu_s)
        print(f"Adding {ADDED} smears to {size:,}: {costs[-1]:.1f} CPU s", flush=True)
    print(f"{costs[1] / costs[0]:.2f} times as long")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
