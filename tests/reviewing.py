"""What the tests of corrections and of the review app share."""

import http.client
import json
import shutil
import time
from contextlib import closing, contextmanager
from urllib.parse import quote, urlsplit

import pandas as pd
from painted import paint_smear

from gonadia import api
from gonadia.corrections.reviewed import ReviewedSlide
from gonadia.corrections.steps import record
from gonadia.study.identity.relink import relink_images
from gonadia.study.store import open_study


def copy_of(analysed, folder):
    """A study that a test may change, with its own copy of the slide."""
    copy = shutil.copytree(analysed.study.parent, folder / "copy")
    with open_study(copy / "study") as study:
        relink_images(study, copy / "slide.tif")
        study.db.files_lag = False  # they show the same picture
    return copy / "study"


@contextmanager
def correcting(folder, **signature):
    """Yield a step, and the study's first input."""
    with open_study(folder) as study, record(study, **{"who": "Ann"} | signature) as step:
        yield step, study.inputs()[0]


def reviewed_tubules(study, slide):
    return ReviewedSlide(study, slide).tubules


def reviewed_cells(study, slide):
    return pd.concat(ReviewedSlide(study, slide).cell_batches(), ignore_index=True)


def read(folder, reader):
    with open_study(folder) as study:
        return reader(study, study.inputs()[0])


def send(url, body=None, **headers):
    """Return the status, headers and content that the test's own server gives. The path goes as it is."""
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        headers = {"content-type": "application/json"} | headers
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, f"{parts.path}?{parts.query}", text, headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def ask(app, path, body=None, status=200):
    given, _, content = send(f"{app.url}api/{path}", body)
    assert given == status, content
    return json.loads(content)


def correct(app, *changes, query="", status=200, why=""):
    return ask(app, f"corrections?{query}", {"changes": changes, "why": why}, status)


def smear_study(folder, days):
    """A study of the animal M1. `days` has each date's fields, as the model's probability of estrus."""
    rows, study = ["file,animal,date"], folder / "study"
    fields = {f"{day}_{n}.png": (day, p) for day, own in days.items() for n, p in enumerate(own)}
    for seed, (file, (day, _)) in enumerate(fields.items()):
        paint_smear(folder / "smears" / file, "estrus", seed)
        rows.append(f"{file},M1,{day}")
    (folder / "sheet.csv").write_text("\n".join(rows))
    api.smear(folder / "smears", study, sheet=folder / "sheet.csv")
    with open_study(study) as opened:
        for entry in opened.inputs():
            p = fields[entry.file][1]
            call = {
                "input": entry.id,
                "model_stage": "estrus" if p > 0.5 else "diestrus",
                "probabilities": {"diestrus": 1 - p, "proestrus": 0, "estrus": p},
                "flags": ["close-call"] if 0.4 < p < 0.6 else [],
                "counts": {"leukocytes": 50, "cornified": 50, "nucleated": 50},
            }
            (stored,) = opened.db.get("SELECT * FROM smears WHERE input = ?", entry.id)
            opened.db.put("smears", stored | call)
    api.report(study)
    return study


def change(card, **details):
    """A change to the object that `card` describes, as the page sends it."""
    return {name: card[name] for name in ("image", "kind", "number", "version")} | details


def put(study, path, name, content, **headers):
    parts = urlsplit(f"{study.url}api/{path}")
    with closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request("PUT", f"{parts.path}?name={quote(name)}", content, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def drop(study, files):
    """Upload `files`, which map a name to a path, and return all the images that are waiting."""
    upload = ask(study, "uploads", {})
    for name, path in files.items():
        assert put(study, f"uploads/{upload['batch']}", name, path.read_bytes())[0] == 200
    ask(study, "intake/folder", upload)
    return ask(study, "intake")["images"]


def finished(study):
    while (task := ask(study, "task")["task"])["is_running"]:
        time.sleep(0.05)
    return task


def run(study, path, body=None):
    ask(study, path, body or {})
    task = finished(study)
    assert not task["error"]
    return task
