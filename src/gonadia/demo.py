"""A small simulated study of all three kinds, analysed with the shipped models."""

from dataclasses import replace
from pathlib import Path

import tifffile
from PIL import Image

from gonadia.api import Outcome, PathLike, publish
from gonadia.errors import GonadiaError
from gonadia.models.folder import load_model
from gonadia.parallel import core_count
from gonadia.simulate.section import simulate_section
from gonadia.simulate.smear import simulate_smear
from gonadia.simulate.stains import render_dapi, render_he
from gonadia.smear.stage import STAGES
from gonadia.study.batch import Progress, run_batch
from gonadia.study.discovery import Found, Source
from gonadia.study.folder import DATABASE, replacing
from gonadia.study.jobs import smear_job, testis_job
from gonadia.study.store import Study
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling

IMAGES = "simulated"
SEED = 900_000  # far from the seeds that the models were trained on
_SLIDES = {"mouse-dapi": (render_dapi, 0.32), "dog-he": (render_he, 0.4)}


def demo(out: PathLike = "gonadia-demo", progress: Progress | None = None) -> Outcome:
    """Draw six smears, a mouse and a dog section into the study `out`, and analyse them."""
    folder, progress, cores = Path(out), progress or Progress(), core_count()
    models = {job: load_model(job) for job in ("smear", *_SLIDES)}
    if (folder / IMAGES).exists() and not (folder / DATABASE).exists():
        raise GonadiaError(f"{folder}: it is not a study, yet already holds {IMAGES}; choose another --out")
    with Study(folder) as study:
        if not all(run["settings"].get("simulated") for run in study.runs()):
            raise GonadiaError(
                f"{folder}: the demo would add simulated images to a real study; choose another --out"
            )
        images = folder.absolute() / IMAGES
        jobs = [(smear_job(models["smear"], cores), _draw_smears(images))]
        for name in _SLIDES:
            job = testis_job(
                models[name], load_protocol(name), Tiling(cores, on_tile=progress.tiles), None, None
            )
            jobs.append((job, _draw_slide(images, name)))
        outcome = Outcome(folder=folder)
        for job, found in jobs:
            run_batch(
                study, replace(job, settings=job.settings | {"simulated": True}), found, progress, outcome
            )
        return publish(study, outcome)


def _draw_smears(folder: Path) -> Found:
    found = Found()
    for index, stage in enumerate(STAGES * 2):
        path = folder / f"simulated-smear-{index + 1}-{stage}.png"
        with replacing(path) as scratch:
            Image.fromarray(simulate_smear(stage, SEED + index).pixels).save(scratch, "PNG")
        found.sources.append(Source(path))
    return found


def _draw_slide(folder: Path, protocol: str) -> Found:
    render, um_per_px = _SLIDES[protocol]
    section = simulate_section(load_protocol(protocol).species, SEED, (960, 680), damaged_share=0.12)
    path, per_cm = folder / f"simulated-{protocol}.tif", 1e4 / um_per_px
    with replacing(path) as scratch:
        pixels = render(section, um_per_px, SEED).pixels
        tifffile.imwrite(
            scratch, pixels, tile=(256, 256), resolution=(per_cm, per_cm), resolutionunit="CENTIMETER"
        )
    return Found([Source(path)])
