"""Correct a simulated lab's tubules in the queue's order or at random, train, and test on other animals."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely
from scoring import Figure, estimated, stage_figure
from simulated_labs import calls, labelled_slides

from gonadia import api
from gonadia.corrections.steps import record
from gonadia.labels.sources import read_labels
from gonadia.simulate.anatomy import Anatomy, load_anatomy
from gonadia.simulate.section import Section
from gonadia.simulate.stains import render_dapi
from gonadia.study.store import open_study
from gonadia.testis.model import load_testis
from gonadia.training.lab import train_testis
from gonadia.training.label_counts import MIN_PER_STAGE
from gonadia.training.learner import Refit
from gonadia.training.testis_learner import TestisLearner
from gonadia.web.queue import queue_order

CORRECTED, COUNTS, SHUFFLES = 50, (20, 35, 50, 75, 100, 150), 5
PLOT = Path("learning-curve.svg")
# Another strain and fixative: shrunken spermatocytes, dense round spermatids and swollen heads.
CHANGES = {
    **dict.fromkeys(["pachytene-early", "pachytene-mid", "pachytene-late"], (0.8, 1.3)),
    **dict.fromkeys(["round", "round-new"], (0.85, 1.7)),
    **dict.fromkeys(["condensed", "condensed-tip"], (1.25, 0.6)),
}


def other_mouse() -> Anatomy:
    mouse = load_anatomy("mouse")
    looks = dict(mouse.looks)
    for name, (size, level) in CHANGES.items():
        changed = {
            "size_um": tuple(size * um for um in looks[name].size_um),
            "level": level * looks[name].level,
        }
        looks[name] = looks[name].model_copy(update=changed)
    return mouse.model_copy(update={"looks": looks})


def other_stain(section: Section, um_per_px: float, seed: int) -> np.ndarray:
    """Softer and flatter than DAPI."""
    pixels = cv2.GaussianBlur(render_dapi(section, um_per_px, seed).pixels, (0, 0), 0.35 / um_per_px)
    return (255 * (pixels / 255) ** 0.8).astype(np.uint8)


def figures(data: Path, scratch: Path) -> Iterator[Figure]:
    pool, test = (
        labelled_slides(scratch / name, other_mouse(), other_stain, animals)
        for name, animals in (("pool", range(14)), ("test", range(20, 30)))
    )
    queue = queued(pool, study := scratch / "study")
    # Training asks for a few labels of every stage, also of one that the queue leaves for last.
    corrected = queue[(queue.index < CORRECTED) | (queue.groupby("stage").cumcount() < MIN_PER_STAGE)]
    with open_study(study) as opened, record(opened, who="benchmark") as step:
        entries = {entry.file: entry for entry in opened.inputs()}
        for row in corrected.sort_values("file").itertuples():
            step.set(entries[row.file], "tubule", row.tubule, "stage", row.stage)
    trained, errors = train_testis(study, scratch / "model").folder, []
    for name, options in {"shipped": {"protocol": "mouse-dapi"}, "trained": {"model": trained}}.items():
        called = calls(test, **options)
        errors.append((called.reference != called.model).sum())
        yield stage_figure(f"Another stain and morphology: {name}", "accuracy", called, "simulated")
    about, removed = (
        f"The same, {len(corrected)} tubules from the queue",
        (1 - errors[1] / errors[0], np.nan, np.nan),
    )
    test_result = estimated(about, "share of the errors removed", removed, len(called), "simulated")
    yield Figure(test_result, "{} errors before, {} after".format(*errors), 0.5)
    curves = learning_curves(queue, pool, test)
    print(curves.round(3).to_string())
    PLOT.write_text(plot(curves))


def queued(labels: Path, study: Path) -> pd.DataFrame:
    """The labelled tubules as the review app's queue lists them, each with its number in `study`."""
    api.testis(labels.parent, study, protocol="mouse-dapi")
    sheet, rows = pd.read_csv(labels), []
    with open_study(study) as opened:
        for entry in opened.inputs():
            own = sheet[sheet.file == entry.file]
            for call in (call for call in opened.tubules(entry) if not call.excluded):
                inside = own[shapely.contains_xy(call.outline, own.x_px, own.y_px)]
                rows += [vars(call) | label for label in inside[:1].to_dict("records")]
    found = pd.DataFrame(rows)
    order = queue_order(found.probabilities.tolist(), found["flags"].tolist())
    return found.iloc[order][[*sheet.columns, "tubule"]].reset_index(drop=True)


def learning_curves(queue: pd.DataFrame, pool: Path, test: Path) -> pd.DataFrame:
    """The error by number of labels. This is `gonadia train`'s own fit, but each tubule is looked at once."""
    protocol, model = load_testis("mouse-dapi", None)
    learner = TestisLearner(model, read_labels(pool, protocol))
    queue.to_csv(pool := pool.with_name("queue.csv"))
    seen, held_out = (
        [(image, learner.observe(image)) for image in read_labels(sheet, protocol).images]
        for sheet in (pool, test)
    )
    tubules = [pair for _, own in held_out for pair in own.stages]

    def error(chosen: pd.DataFrame) -> float:
        is_chosen = queue.index.to_series().isin(chosen.index).groupby(queue.file).agg(list)
        examples = [
            (
                image,
                replace(own, stages=list(compress(own.stages, is_chosen[image.file]))),
            )
            for image, own in seen
        ]
        # Too few labels leave the model as it is.
        fitted = Refit(learner, examples, 0).fitted(np.ones(len(examples), bool))
        return float(np.mean([not own or learner.call(own, *fitted) != stage for stage, own in tubules]))

    shuffled = [queue.sample(frac=1, random_state=seed) for seed in range(SHUFFLES)]
    rows = {n: (error(queue[:n]), np.mean([error(own[:n]) for own in shuffled])) for n in COUNTS}
    return pd.DataFrame({0: (error(queue[:0]),) * 2} | rows, index=["queue order", "random order"]).T


def plot(curves: pd.DataFrame) -> str:
    top = int(np.ceil(10 * curves.max(axis=None))) * 10

    def at(labels: float, percent: float) -> tuple[float, float]:
        return round(60 + 400 * labels / COUNTS[-1], 1), round(240 - 220 * percent / top, 1)

    def text(x: float, y: float, words: object, more: str = 'text-anchor="middle"') -> str:
        return f'<text x="{x}" y="{y}" {more}>{words}</text>'

    parts = ['<rect width="490" height="290" fill="white"/>', text(260, 280, "Corrected tubules (simulated)")]
    parts += [text(-130, 16, "Staging error", 'text-anchor="middle" transform="rotate(-90)"')]
    parts += [text(at(n, 0)[0], 258, n) for n in curves.index]
    for percent in range(0, top + 1, 10):
        y = at(0, percent)[1]
        parts += [
            f'<path d="M60 {y}h400" stroke="#ddd"/>',
            text(52, y + 4, f"{percent}%", 'text-anchor="end"'),
        ]
    for row, (name, colour) in enumerate(zip(curves, ("#0072b2", "#d55e00"), strict=True)):
        points = " ".join("{},{}".format(*at(n, 100 * error)) for n, error in curves[name].items())
        style = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{6 * row}"'
        parts += [f'<polyline points="{points}" {style}/>', f'<path d="M330 {34 + 18 * row}h30" {style}/>']
        parts += [text(366, 38 + 18 * row, name, "")]
    frame = 'width="490" height="290" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])
