"""Train on a study's corrections, compare the new model with the old one, and apply it."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Response

from gonadia import api
from gonadia.errors import on_page
from gonadia.images.sources import numbered
from gonadia.models.folder import CARD
from gonadia.paths import legal_name, replacing
from gonadia.study.job_settings import job_settings, model_files
from gonadia.study.method import outdated_runs
from gonadia.study.records import SMEAR_JOB
from gonadia.study.store import Row, Study
from gonadia.training.label_counts import MIN_PER_STAGE
from gonadia.web.routes.context import SIGHTED, App, OpenStudy, Words, reply
from gonadia.web.tasks import Task, summary_of

router = APIRouter(prefix="/api", dependencies=[SIGHTED])
MODELS = "models"


@router.get("/training")
def training(app: App) -> Response:
    with app.open() as study:
        jobs = sorted({entry.job for entry in app.entries.values()})
        return reply({"min_per_stage": MIN_PER_STAGE, "jobs": {job: _about(app, study, job) for job in jobs}})


@router.post("/train")
def train(app: App, job: Words) -> None:
    app.start("Training", f"train?job={job}", partial(_train, app.folder, job))


@router.post("/apply")
def apply(app: App, job: Words, model: Words = "", go_on: Annotated[bool, Body()] = False) -> None:
    """Analyse the job's images again with a model that was trained here, or else with the shipped one.

    With `go_on`, the study's present model analyses the images that it has not reached yet.
    """
    if model and model not in [trained["name"] for trained in _trained(app.folder, job)]:
        raise HTTPException(404, "The study has no such model.")
    choice: Row = {"model": app.folder / MODELS / model} if model else {"reset": [] if go_on else ["model"]}

    def redo(task: Task) -> list[str]:
        return summary_of(api.redo(app.folder, job=job, progress=task, **choice))

    app.start("Analysing again", f"train?job={job}", redo)


def _about(app: OpenStudy, study: Study, job: str) -> Row:
    labels = (call.reference_label for state in app.states(job) for _, call in state.calls())
    in_use, trained = model_files(study, job), _trained(app.folder, job)
    for model in trained:
        files = (app.folder / MODELS / model["name"]).glob("*.*")
        model["is_in_use"] = bool(in_use) and all(
            in_use.get(file.name) == file.read_bytes() for file in files if file.name != CARD
        )
    counts = Counter(label.name for label in labels if label)
    outdated = outdated_runs(study)
    left = sum(state.entry.run in outdated for state in app.states(job))
    return {"labels": counts, "model": job_settings(study, job).model, "trained": trained, "left": left}


def _trained(folder: Path, job: str) -> list[Row]:
    """The comparison of each model that was trained here, the newest first."""
    files = sorted((folder / MODELS).glob("*.json"), key=lambda file: -file.stat().st_mtime)
    models = [
        json.loads(file.read_bytes()) | {"name": file.stem} for file in files if file.with_suffix("").is_dir()
    ]
    return [model for model in models if model.get("job") == job]


def _train(folder: Path, job: str, task: Task) -> list[str]:
    """Train from the shipped model on all labels so far, and store how the new model compares with it."""
    out = next(path for name in numbered(legal_name(job)) if not (path := folder / MODELS / name).exists())
    learn = api.train_smear if job == SMEAR_JOB else partial(api.train_testis, protocol=job)
    trained = learn(folder, out, say=task.say)
    notes = [
        *trained.notes,
        trained.card.caution,
        *(f"{file}: {on_page(why)}" for file, why in trained.failed.items()),
    ]
    record = {
        "job": job,
        "tested_on": trained.card.tests[0].data if trained.card.tests else "",
        "comparison": json.loads(trained.comparison.to_json(orient="records")),
        "is_worse": trained.is_worse,
        "notes": [note for note in notes if note],
    }
    with replacing(out.with_name(f"{out.name}.json")) as scratch:
        scratch.write_text(json.dumps(record, indent=1), encoding="utf-8")
    return [f"The model {out.name} is trained. It is not in use until you apply it."]
