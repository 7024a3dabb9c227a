"""A small simulated study of a control and a dosed group, analysed with the shipped models."""

import io
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import tifffile
from PIL import Image

from gonadia import api
from gonadia.errors import GonadiaError
from gonadia.options import PathLike
from gonadia.outputs.table_files import csv_bytes
from gonadia.parallel import core_count, ordered_map
from gonadia.paths import DATABASE, SIMULATED
from gonadia.pipeline.progress import Progress
from gonadia.simulate.section import simulate_section
from gonadia.simulate.smear import simulate_smear
from gonadia.simulate.stains import render_dapi, render_he
from gonadia.smear.stage import STAGES
from gonadia.study.store import Study

PLANTED = "Two effects were planted in the dosed group: extended diestrus, and loss of SG/PL in dog stage V."
SEED = 900_000  # far from the seeds that the models were trained on
CONTROL, DOSED, FIRST_DAY = "control", "dosed", date(2026, 3, 16)
_MICE = {
    CONTROL: ["PEDDPEDDPEED", "DPEEDDPEDDPE", "DDPEDDPEEDDP"],
    DOSED: ["PEDDDDDDDDDP", "DPEDDDDDDDDD", "EDDDDDDDDPED"],
}
# The seeds of sections that show several stages, and in a dog two or more tubules of stage V.
_MOUSE, _DOGS = 78, {CONTROL: [75, 79, 80], DOSED: [78, 83, 84]}
_LOSS = 0.9  # the share of SG/PL that stage V has lost in a dosed dog
# A real section has thousands of tubules. In a field of a few, stage V must be common to be there at all.
_DOG_STAGES = ["V", "V", "V", "V", "I-II", "III-IV", "III-IV", "VI-VII", "VIII"]
_SMEAR_PX, _FIELD_UM, _UM_PER_PX = (320, 240), (540, 440), 0.5


@dataclass(frozen=True)
class _Image:
    job: str
    seed: int
    animal: str
    group: str = ""
    date: str = ""
    drawn_as: str = ""  # a smear's stage

    @property
    def file(self) -> str:
        return f"{self.date}_{self.animal}.jpg" if self.job == "smear" else f"{self.animal}.tif"


def demo(out: PathLike = "gonadia-demo", progress: Progress | None = None) -> api.Outcome:
    """Draw daily smears of six mice, and testis sections of six dogs and a mouse, and analyse them."""
    folder, images, advice = Path(out), _plan(), "choose another --out"
    if (folder / SIMULATED).exists() and not (folder / DATABASE).exists():
        raise GonadiaError(f"{folder}: it is not a study, yet already holds {SIMULATED}; {advice}")
    with Study(folder) as study:
        has_scores = study.db.get("SELECT 1 FROM scores LIMIT 1")
        if has_scores or len(study.simulated_inputs()) < len(study.inputs()):
            raise GonadiaError(f"{folder}: the demo would add simulated images to a real study; {advice}")
        study.db.keep()
        for image, content in zip(images, ordered_map(_draw, images, core_count()), strict=True):
            with study.writing(f"{SIMULATED}/{image.file}") as scratch:
                scratch.write_bytes(content)
        with study.writing(f"{SIMULATED}/animals.csv") as scratch:
            rows = pd.DataFrame(images).assign(file=[image.file for image in images])
            scratch.write_bytes(csv_bytes(rows[["file", "animal", "group", "date", "drawn_as"]]))
    sheet, whole = folder / SIMULATED / "animals.csv", api.Outcome(folder=study.folder)
    for job in dict.fromkeys(image.job for image in images):
        files = [folder / SIMULATED / image.file for image in images if image.job == job]
        if job == "smear":
            outcome = api.smear(files, folder, sheet=sheet, pattern="{date}_{animal}", progress=progress)
            api.report(folder, control=CONTROL)  # now, so that the slides' figures are drawn only once
        else:
            outcome = api.testis(files, folder, protocol=job, sheet=sheet, progress=progress)
        whole.analysed += outcome.analysed
        whole.unchanged += outcome.unchanged
        whole.failed |= outcome.failed
    is_old = "to_redo" in outcome.tables  # an earlier release made this demo
    whole.tables = (api.redo(folder, progress=progress) if is_old else outcome).tables
    return whole


def _plan() -> list[_Image]:
    stages, images = {stage[0].upper(): stage for stage in STAGES}, []
    mice = [(group, days) for group, animals in _MICE.items() for days in animals]
    for number, (group, days) in enumerate(mice, 1):
        for day, letter in enumerate(days):
            taken = str(FIRST_DAY + timedelta(day))
            images.append(_Image("smear", 100 * number + day, f"F{number}", group, taken, stages[letter]))
    dogs = enumerate(((group, seed) for group, animals in _DOGS.items() for seed in animals), 1)
    images.append(_Image("mouse-dapi", _MOUSE, "M1"))
    return images + [_Image("dog-he", seed, f"dog{number}", group) for number, (group, seed) in dogs]


def _draw(image: _Image) -> bytes:
    seed, file = SEED + image.seed, io.BytesIO()
    if image.job == "smear":
        # With fewer cells many days would be doubtful, and the planted effect would wait for their review.
        covered = 0.22 if image.drawn_as == "diestrus" else 0.45  # leukocytes are small
        smear = simulate_smear(image.drawn_as, seed, *_SMEAR_PX, cell_px=24, covered=covered)
        Image.fromarray(smear.pixels).save(file, "JPEG", quality=95)
        return file.getvalue()
    if image.job == "dog-he":
        losses = {"SG/PL": _LOSS * (image.group == DOSED)}
        section = simulate_section("dog", seed, _FIELD_UM, stages=_DOG_STAGES, losses=losses, losses_in=["V"])
        pixels = render_he(section, _UM_PER_PX, SEED).pixels  # one lab, one stain
    else:
        pixels = render_dapi(simulate_section("mouse", seed, _FIELD_UM), _UM_PER_PX, seed).pixels
    per_cm = 1e4 / _UM_PER_PX
    tifffile.imwrite(file, pixels, tile=(256, 256), resolution=(per_cm, per_cm), resolutionunit="CENTIMETER")
    return file.getvalue()
