"""Write a validation as tables and one self-contained page."""

import hashlib
import json
from itertools import count
from pathlib import Path

from gonadia import __version__
from gonadia.drawing.colours import colours_for
from gonadia.errors import GonadiaError
from gonadia.evaluation.compare import headlines
from gonadia.evaluation.pairs import ALL
from gonadia.evaluation.scores import Tables
from gonadia.evaluation.validation import Validation
from gonadia.labels.model import animals_of
from gonadia.outputs.table_files import csv_bytes
from gonadia.paths import replacing
from gonadia.report.charts.chart import render_chart
from gonadia.report.charts.roc import roc_chart
from gonadia.report.figures import Figure
from gonadia.report.templating import render

PAGE, WRITTEN = "validation.html", ".written.json"
DEFAULT_FOLDER = "validation"
TITLES = {
    "stage": "Stages",
    "stage area": "Stages by area",
    "tubule outline": "Tubules found, at IoU 0.5",
    "tubule area": "Tubule area",
    "cell type": "Cell types by count",
    "cell box": "Cells found, by their boxes at IoU 0.5",
    "blind sample": "The model against the blind readings alone",
    "each reader": "The model against each reader",
    "readers": "Between readers",
}


def folder_for(out: Path | None) -> Path:
    """Return a new folder, or `out` if it holds nothing but the unedited files of an earlier validation."""
    if out is None:
        names = (f"{DEFAULT_FOLDER}-{number}" if number > 1 else DEFAULT_FOLDER for number in count(1))
        return next(path for path in map(Path, names) if not path.exists())
    if out.exists() and not (out.is_dir() and _contents(out) <= _written(out)):
        raise GonadiaError(f"{out}: it holds files that gonadia did not write; choose another --out")
    return out


def write_validation(validation: Validation) -> None:
    """Write the tables and the page, and remove what an earlier validation wrote that is now out of date."""
    folder, tables, roc = validation.folder, validation.tables, _roc_figure(validation.tables)
    files = {f"{name}.csv": csv_bytes(table.round(4)) for name, table in tables.items() if len(table)}
    files |= {f"roc.{kind}": content for kind, content in (roc.files if roc else {}).items()}
    files[PAGE] = _page(validation, roc).encode(errors="replace")
    earlier = _contents(folder) & _written(folder)
    record = earlier | {(name, hashlib.sha256(content).hexdigest()) for name, content in files.items()}
    for name, content in ({WRITTEN: json.dumps(sorted(record)).encode()} | files).items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    for name in dict(earlier).keys() - files.keys():
        (folder / name).unlink()


def _contents(folder: Path) -> set[tuple[str, str]]:
    paths = folder.glob("[!.]*")
    return {(p.name, hashlib.sha256(p.read_bytes()).hexdigest() if p.is_file() else "") for p in paths}


def _written(folder: Path) -> set[tuple[str, str]]:
    try:
        return {(name, digest) for name, digest in json.loads((folder / WRITTEN).read_bytes())}
    except (OSError, ValueError, TypeError):
        return set()


def _roc_figure(tables: Tables) -> Figure | None:
    if not len(tables["roc"]):
        return None
    stage_rows = tables["metrics"][tables["metrics"].subject == "stage"]
    areas = stage_rows[stage_rows.measure == "AUC"].set_index("class").value.to_dict()
    colours = colours_for(list(stage_rows["class"][stage_rows.measure == "sensitivity"]))
    chart = roc_chart(tables["roc"], tables["reader_points"], areas, colours)
    return Figure("roc", chart, render_chart(chart))


def _page(validation: Validation, roc: Figure | None) -> str:
    tables = validation.tables
    matrices = {
        subject: subject_rows.pivot_table("amount", "reference", "model", sort=False)
        for subject, subject_rows in tables["confusion"].groupby("subject", sort=False)
    }
    sections = []
    for subject, title in TITLES.items():
        if len(rows := tables["metrics"][tables["metrics"].subject == subject]):
            # A measure of all classes together is listed apart, unless single classes have it too.
            in_grid = rows.measure.isin(rows.measure[rows["class"] != ALL])
            by_class = rows[in_grid].groupby("class", sort=False)
            section = {
                "overall": rows[~in_grid].to_dict("records"),
                "measures": list(rows.measure[in_grid].unique()),
                "grid": {name: own.set_index("measure").to_dict("index") for name, own in by_class},
                "matrices": {
                    name: own for name, own in matrices.items() if str(name).split(":")[0] == subject
                },
            }
            sections.append(section | {"subject": subject, "title": title})
    return render(
        "validation.html",
        version=__version__,
        validation=validation,
        animals=len(set(animals_of(validation.images)) - {""}),
        headlines=headlines(tables["metrics"]).to_dict("records"),
        sections=sections,
        roc=roc,
        frequencies=dict(list(tables["stage_frequencies"].groupby("by", sort=False))),
    )
