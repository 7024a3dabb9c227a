"""Studies and models that earlier releases wrote still open, whole.

The samples in `released/` were made from simulated images by the code of their release: format 1 by commit
76fb9b5, format 2 by 20b59d5, and format 3 by 15cd034. A model's networks start from those shipped then, and
`tubules.csv` beside it has what that release found with it. Never write these files anew with later code.
"""

import os
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import shapely
from conftest import RELEASED, gonadia, table, unpacked, written
from reviewing import ask, change, correct

from gonadia import api
from gonadia.labels.reviewed import study_images
from gonadia.models.classifier import LOOK
from gonadia.study.store import open_study
from gonadia.testis.features import tubule_features
from gonadia.testis.model import load_testis
from gonadia.testis.nuclei import no_nuclei

# What a study was told, and what was measured. Statistics and advice may improve in later releases.
RECORDED = ["smears", "tubules", "corrections", "days", "stage_frequencies", "cell_counts", "markers"]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return unpacked(2, tmp_path_factory.mktemp("released")).parent / "images"


@pytest.mark.parametrize(("number", "n_files"), [(1, 8), (2, 9), (3, 10)])
def test_a_released_study_keeps_every_value_of_its_tables(tmp_path, number, n_files):
    then, now = (unpacked(number, tmp_path / name) for name in ("then", "now"))
    gonadia("report", now)
    files = [
        path for path in (then / "tables").rglob("*.*") if path.stem in RECORDED or path.suffix != ".csv"
    ]
    assert len(files) == n_files and (now / "edited").exists() == (number == 1)
    for path in files:
        read = pd.read_csv if path.suffix == ".csv" else pd.read_parquet
        before, after = read(path), read(now / path.relative_to(then))
        if path.stem == "cell_counts":  # earlier releases divided by any number of Sertoli nuclei
            nuclei = before.n_cells.where(before["type"] == "Sert").groupby([before.file, before.stage])
            before["per_sertoli"] = before.per_sertoli.where(nuclei.transform("sum") >= 30)
        pd.testing.assert_frame_equal(after[before.columns], before, check_dtype=False, obj=path.name)


def test_format_1_kept_no_checksums_so_its_outputs_are_kept_when_they_are_written_anew(tmp_path):
    study = unpacked(1, tmp_path)
    (study / "tables" / "smears.csv").write_text("my notes")
    gonadia("report", study)
    assert (study / "edited" / "1" / "tables" / "smears.csv").read_text() == "my notes"


@pytest.mark.no_report
def test_a_study_is_upgraded_only_by_a_change_and_its_old_database_is_kept(tmp_path):
    def content(path):
        with closing(sqlite3.connect(path)) as database:
            return database.execute("PRAGMA user_version").fetchone(), list(database.iterdump())

    study = unpacked(2, tmp_path)
    before = content(study / "study.db")
    gonadia("report", study, "--control", "nobody", status=2)
    assert api.animals(study) and content(study / "study.db") == before
    assert [path.name for path in study.glob("study.db*")] == ["study.db"]
    gonadia("report", study)
    assert content(study / "study.db.format-2") == before != content(study / "study.db")


def test_a_read_only_study_can_be_looked_at_and_not_changed(tmp_path, monkeypatch):
    study = unpacked(2, tmp_path)
    before = (study / "study.db").read_bytes(), written(study)
    monkeypatch.setattr("os.access", lambda _, mode, **__: mode != os.W_OK)  # root may write to any file
    with api.review(study, browser=False) as app:
        assert not any(image["missing"] for image in ask(app, "study")["images"])
        card = ask(app, "queue?job=smear")["cards"][0]
        assert "read-only" in correct(app, change(card, value="estrus"), status=400)["error"]
    assert "read-only" in gonadia("report", study, status=2).stderr
    assert ((study / "study.db").read_bytes(), written(study)) == before


@pytest.mark.parametrize(
    ("labels", "stage"),
    [("0P 1E 2E", "proestrus"), ("1E 2E 0P", "estrus"), ("1E 2E 0P 1P", "proestrus"), ("0D", "estrus")],
)
@pytest.mark.no_report
def test_a_day_of_format_3_has_the_stage_that_it_had_after_its_last_correction(tmp_path, labels, stage):
    """Of three fields with equal counts, the model calls the first diestrus and the others estrus."""
    study, names = unpacked(3, tmp_path), {"D": "diestrus", "P": "proestrus", "E": "estrus"}
    with closing(sqlite3.connect(study / "study.db")) as database, database:
        database.executescript(
            "DROP TRIGGER corrections_are_kept; DELETE FROM corrections; UPDATE inputs SET removal = ''"
        )
        fields = database.execute("SELECT id, run, sha256 FROM inputs WHERE job = 'smear' LIMIT 3").fetchall()
        for (number, *_), call in zip(fields, ["diestrus", "estrus", "estrus"], strict=True):
            database.execute("UPDATE samples SET animal = 'X', date = '2026-01-01' WHERE input = ?", [number])
            database.execute(
                "UPDATE smears SET model_stage = ?1, probabilities = json_object(?1, 1), "
                "counts = json_object('cornified', 99) WHERE input = ?2",
                (call, number),
            )
        for step, (field, letter) in enumerate(labels.split(), 100):
            database.execute(
                "INSERT INTO corrections VALUES (NULL, ?, NULL, ?, ?, ?, 'smear', 0, '{}', 'stage', "
                "json_quote(?), json_quote(?), 'Ann', '', '', 0)",
                (step, *fields[int(field)], "estrus" if int(field) else "diestrus", names[letter]),
            )
    with api.review(study, browser=False) as app:
        key = next(image["key"] for image in ask(app, "study")["images"] if image.get("animal") == "X")
        assert ask(app, f"images/{key}/smear")["days"][0]["stage"] == stage


@pytest.mark.parametrize("number", [1, 2])
def test_the_tubules_of_an_early_study_get_their_membranes(tmp_path, number):
    with open_study(unpacked(number, tmp_path)) as study:
        tubules = [(slide, tubule) for slide in study.slides() for tubule in study.tubules(slide)]
    assert any(tubule.touches_edge for _, tubule in tubules)
    for slide, tubule in tubules:
        within = shapely.box(0, 0, slide.width, slide.height).buffer(-3 / slide.um_per_px)
        assert tubule.membrane.length == pytest.approx(
            tubule.outline.exterior.intersection(within).length, 0.05
        )
        assert tubule.touches_edge == (tubule.membrane.length < tubule.outline.length)


@pytest.mark.no_report
def test_a_study_of_format_3_gets_the_membranes_that_its_analysis_had(upgraded):
    """It has a profile in two parts, and a picture through an eyepiece, whose rim it did not keep."""
    tables = api.report(upgraded).tables
    now, then = (
        tables["tubules"],
        pd.read_csv(upgraded.parent / "membranes.csv").sort_values(["file", "tubule"]),
    )
    at_rim = (now.file == "eyepiece.tif") & now.touches_edge
    assert now.membrane_um.isna().equals(at_rim) and now["flags"].str.contains("split").sum() == 2
    assert now.membrane_um[~at_rim].tolist() == pytest.approx(
        then.membrane_um[~at_rim.to_numpy()].tolist(), rel=0.005
    )
    whole = now[(now.file == "eyepiece.tif") & ~at_rim].iloc[0]
    values = tables["animal_values"].set_index(["endpoint", "animal"]).value
    assert values["dog-he SP per_100um", "d1"] == pytest.approx(100 * whole.n_SP / whole.membrane_um, 1e-5)


@pytest.mark.no_report
def test_a_study_of_format_3_keeps_its_choices_and_its_slides_in_doubt_are_held_back(upgraded):
    tables = api.report(upgraded).tables
    held_back = tables["tubules"].dropna(subset="held_back").groupby("file").held_back.first()
    assert held_back.to_dict() == {"unfamiliar.tif": "unfamiliar-nuclei", "wrong-size.tif": "pixel-size"}
    assert set(tables["animal_values"].animal) == {"m1", "d1"} | set(tables["cycles"].animal)
    missing = tables["missing_values"].query("primary and protocol == 'mouse-dapi'")
    assert set(missing.endpoint) == {"mouse-dapi RS per_sertoli"}
    assert tables["removed"].why.tolist() == ["wrong cage"]


@pytest.mark.no_report
def test_a_study_of_format_2_keeps_its_labels_its_settings_and_its_images(tmp_path):
    with open_study(unpacked(2, tmp_path)) as study:
        read_twice, annotated = study_images(study, "smear")
        (mouse,), (dog,) = study_images(study, "mouse-dapi"), study_images(study, "dog-he")
        assert all(entry.path.parent == tmp_path / "images" for entry in study.inputs())
    (label,) = read_twice.stages.labels
    assert label.blind and label.readings == {"Reader A": "estrus", "Reader B": "proestrus"}
    assert annotated.cells.complete
    assert [cell.name for cell in annotated.cells.labels] == ["leukocytes", "cornified"]
    assert [(label.name, label.blind) for label in dog.stages.labels] == [("VI-VII", True)]
    assert [(label.name, label.is_drawn) for label in mouse.stages.labels] == [("I-V", True)]
    assert [cell.name for cell in mouse.cells.labels] == ["Spg", "RS"] and len(mouse.cells.rejected) == 1
    tables = api.report(tmp_path / "study").tables
    assert set(tables["cycles"].period) == {"dosing"} and set(tables["comparisons"].group) == {"dosed"}


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.no_report
def test_a_released_smear_model_gives_its_calls(images, tmp_path, number):
    model = RELEASED / f"model-format-{number}" / "smear"
    smears = api.smear(sorted(images.glob("m1_*")), tmp_path, model=model).tables["smears"]
    assert smears.stage.tolist() == ["proestrus", "estrus", "diestrus"]


@pytest.mark.parametrize(
    ("number", "protocol", "file", "um_per_px"),
    [
        (1, "mouse-dapi", "mouse.ome.tif", 0.45),
        (2, "dog-he", "dog.jpg", 0.5),
        (3, "mouse-dapi", "mouse.ome.tif", 0.45),
    ],
)
@pytest.mark.no_report
def test_a_released_testis_model_gives_its_calls(images, tmp_path, number, protocol, file, um_per_px):
    folder = RELEASED / f"model-format-{number}"
    api.testis(images / file, tmp_path, protocol=protocol, um_per_px=um_per_px, model=folder / protocol)
    then, now = pd.read_csv(folder / "tubules.csv"), table(tmp_path, "tubules")
    assert len(now) == len(then)
    largest_then, largest_now = (tubules.loc[tubules.area_um2.idxmax()] for tubules in (then, now))
    assert largest_now.stage == largest_then.stage
    assert largest_now.area_um2 == pytest.approx(largest_then.area_um2, rel=0.05)
    counts = list(then.filter(regex="^n_"))
    assert now[counts].sum().tolist() == pytest.approx(then[counts].sum().tolist(), rel=0.15, abs=8)


@pytest.mark.parametrize(("number", "name"), [(1, "mouse-dapi"), (2, "dog-he"), (3, "mouse-dapi")])
def test_a_released_classifier_is_given_every_measure_that_it_was_fitted_to(number, name):
    protocol, model = load_testis(name, RELEASED / f"model-format-{number}" / name)
    given = tubule_features(no_nuclei(len(protocol.types)), protocol, model.classifier)
    wanted = {feature for feature in model.classifier.weights if not feature.startswith(LOOK)}
    assert wanted and wanted <= set(given)
