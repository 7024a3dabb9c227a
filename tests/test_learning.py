"""Review, `gonadia train`, `gonadia evaluate`, `--model`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from conftest import SEED, gonadia, save_slide, save_smear, table
from PIL import Image
from reviewing import copy_of, correcting, read

from gonadia import api
from gonadia.corrections.steps import record
from gonadia.models.folder import SHIPPED, load_model
from gonadia.models.graph import Head, read_head, with_features
from gonadia.models.network import Network
from gonadia.simulate.smear import simulate_smear
from gonadia.smear.stage import STAGES
from gonadia.study.store import open_study
from gonadia.testis.protocol import load_protocol
from gonadia.training.lab import train_smear, train_testis
from gonadia.training.refit import refit_head
from gonadia.training.splits import animal_folds

PROTOCOLS = Path(__file__).parents[1] / "docs" / "protocols"
pytestmark = pytest.mark.no_report


def save_unstained(path, stage, seed):
    """Cells as under a lowered condenser: no colour, and a bright and a dark edge on a grey ground."""
    density = -np.log(simulate_smear(stage, SEED + seed, 320, 256, 30).pixels.mean(axis=2) / 255 + 0.02)
    relief = np.roll(density, (1, 1), (0, 1)) - np.roll(density, (-1, -1), (0, 1))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((130 + 45 * relief / relief.std() / 3).clip(0, 255).astype(np.uint8)).save(path)
    return path


def unstained_folders(folder, animals, first_seed):
    for number, stage in enumerate(STAGES):
        for index, animal in enumerate(animals):
            for day in range(2):
                seed = first_seed + 100 * number + 10 * index + day
                save_unstained(folder / stage / animal / f"{day}.png", stage, seed)
    return folder


def card_of(model):
    return json.loads((model / "card.json").read_bytes())


def metric(folder, subject, measure, name="all"):
    rows = pd.read_csv(folder / "metrics.csv").set_index(["subject", "measure", "class"])
    return rows.loc[subject, measure, name]


@pytest.fixture(scope="module")
def unstained(tmp_path_factory):
    """A model of a lab that does not stain, its labels, and those of other animals."""
    folder = tmp_path_factory.mktemp("unstained")
    labels, others = (
        unstained_folders(folder / "labels", "abcd", 0),
        unstained_folders(folder / "others", "xyz", 1000),
    )
    return (
        folder / "model",
        labels,
        others,
        gonadia("train", "smear", labels, "--out", folder / "model").stdout,
    )


@pytest.mark.slow
def test_labels_teach_what_cell_counts_miss(unstained, tmp_path):
    model, _, others, said = unstained
    new, start = card_of(model)["tests"][:2]
    assert "cross-validated by animal" in said and new["n"] == 24
    assert 1 - new["value"] < (1 - start["value"]) / 3  # the share of errors
    gonadia("evaluate", "smear", others, "--out", tmp_path / "before")
    gonadia("evaluate", "smear", others, "--out", tmp_path / "after", "--model", model)
    before, after = (metric(tmp_path / name, "stage", "accuracy") for name in ("before", "after"))
    assert after.value >= max(0.8, before.value + 0.15) and after.ci_low <= after.value <= after.ci_high
    gonadia("smear", others / "estrus" / "x", "--model", model, "--out", tmp_path / "study", "--stages", 4)
    assert table(tmp_path / "study", "smears").stage.tolist() == ["estrus"] * 2


def test_a_labs_model_still_gives_no_stage_to_what_is_no_smear(unstained, mouse, tmp_path):
    rng = np.random.default_rng(0)
    pictures = {
        "glass": rng.normal(130, 1.5, (256, 320)),
        "noise": rng.uniform(0, 255, (256, 320, 3)),
        "testis": mouse.pixels[::2, ::2],
    }
    for name, pixels in pictures.items():
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{name}.png")
    save_smear(tmp_path / "stained.png", "estrus")
    smears = api.smear(tmp_path, tmp_path / "study", model=unstained[0]).tables["smears"]
    assert smears.stage.tolist() == ["unscorable", "unscorable", "estrus", "unscorable"]
    assert "unlike-training" in smears["flags"][2]


def test_a_lab_can_train_on_tiles_that_are_too_small_for_the_shipped_model(tmp_path):
    for number, stage in enumerate(STAGES):
        for index, animal in enumerate("abcx"):
            pixels = simulate_smear(stage, SEED + 10 * number + index, 400, 120, 24, covered=0.6).pixels
            (folder := tmp_path / ("others" if animal == "x" else "labels") / stage / animal).mkdir(
                parents=True
            )
            for place, tile in enumerate(np.hsplit(pixels, 4)):
                Image.fromarray(tile).save(folder / f"{place}.png")
    gonadia("train", "smear", tmp_path / "labels", "--out", tmp_path / "model")
    shipped = api.smear(tmp_path / "others", tmp_path / "before").tables["smears"]
    trained = api.smear(tmp_path / "others", tmp_path / "after", model=tmp_path / "model").tables["smears"]
    assert set(shipped["flags"]) == {"too-small"}
    assert (trained.stage == trained.file.str.split("/").str[0]).mean() > 0.8


def test_training_images_are_no_test_whatever_they_are_called(unstained, tmp_path):
    model, labels, others, _ = unstained
    assert (
        "no test of it"
        in gonadia("evaluate", "smear", labels, "--model", model, "--out", tmp_path / "v", status=2).stderr
    )
    assert not (tmp_path / "v").exists()
    mixed = shutil.copytree(others / "estrus", tmp_path / "mixed" / "E").parent
    shutil.copy(labels / "estrus" / "a" / "0.png", mixed / "E" / "x" / "renamed.png")
    (mixed / "E" / "y").rename(mixed / "E" / "a")
    validation = api.evaluate("smear", mixed, tmp_path / "v", model=model)
    assert validation.trained_on == ["E/x/renamed.png"] and len(validation.tables["calls"]) == 6
    assert any("also called a." in caution for caution in validation.cautions)


def test_the_shipped_models_know_their_training_images(data, tmp_path):
    for kind, image, options in (
        ("smear", next(data.glob("smear/secreit/images/*")), ["--class", "1=E"]),
        ("testis", data / "dapi/strip/05.png", ["--class", "1=IX", "--protocol", "mouse-dapi"]),
        (
            "testis",
            data / "he/carnivore/images/bear_21712_0001.jpg",
            ["--class", "1=V", "--protocol", "dog-he"],
        ),
    ):
        (tmp_path / "labels.csv").write_text(f"file,stage\n{image.name},1\n")
        call = "evaluate", kind, tmp_path / "labels.csv", "--images", image.parent, "--out", tmp_path / "v"
        assert "no test of it" in gonadia(*call, *options, status=2).stderr


@pytest.mark.slow
def test_a_model_that_is_worse_says_so_and_one_without_animals_is_untested(tmp_path):
    rows = []
    for animal in range(3):  # one animal's stages were entered a row off
        for index, stage in enumerate(STAGES * (3 if animal == 0 else 1)):
            name = save_smear(tmp_path / f"{animal}-{index}.png", stage, 10 * animal + index).name
            rows.append((name, STAGES[(index + (animal == 0)) % 3], animal))
    sheet = pd.DataFrame(rows, columns=["file", "stage", "animal"])
    sheet.to_csv(tmp_path / "labels.csv")
    said = gonadia("train", "smear", tmp_path / "labels.csv", "--out", tmp_path / "worse").stdout
    assert (
        "is worse than" in said
        and "Use it" not in said
        and "is worse than" in card_of(tmp_path / "worse")["caution"]
    )
    sheet[:9].drop(columns="animal").to_csv(tmp_path / "labels.csv")
    trained = train_smear(tmp_path / "labels.csv", tmp_path / "untested")
    assert not trained.card.tests and "name no animals" in trained.card.caution


def test_only_confirmed_calls_are_labels_and_two_readers_get_a_kappa(tmp_path):
    for index, stage in enumerate(STAGES * 2):
        save_smear(tmp_path / "in" / f"{index}.png", stage, index)
    gonadia("smear", tmp_path / "in", "--out", study := tmp_path / "study")
    for labels in (study, study / "tables" / "smears.csv"):
        call = "evaluate", "smear", labels, "--images", tmp_path / "in", "--out", tmp_path / "v"
        assert "holds no labels" in gonadia(*call, status=2).stderr
    with open_study(study) as opened:
        for who, stages in {"<Ann>": STAGES + STAGES[1:2], "Bob": STAGES + STAGES[:1]}.items():
            with record(opened, who=who, blind=who == "Bob") as step:
                for entry, stage in zip(opened.inputs(), stages, strict=False):
                    step.set_smear_stage(entry, stage)
    error = gonadia("train", "smear", study, "--out", tmp_path / "model", status=2).stderr
    assert "labels: 2 more for proestrus, 2 more for estrus, 1 more for diestrus" in error
    shutil.rmtree(tmp_path / "in")
    assert "correcting" not in gonadia("evaluate", "smear", study, "--out", tmp_path / "v").stdout
    assert metric(tmp_path / "v", "readers", "kappa", "<Ann> and Bob").value == pytest.approx(
        7 / 11, abs=1e-3
    )
    with correcting(study) as (step, entry):
        step.set_smear_stage(entry, "estrus")
    gonadia("evaluate", "smear", study, "--out", tmp_path / "v")
    page = (tmp_path / "v" / "validation.html").read_text(encoding="utf-8")
    assert "made by correcting the model: 1 of its 4" in page and "<Ann>" not in page
    (tmp_path / "v" / "metrics.csv").write_text("my notes")
    assert "did not write" in gonadia("evaluate", "smear", study, "--out", tmp_path / "v", status=2).stderr


def test_no_animal_lies_in_two_folds():
    rng = np.random.default_rng(0)
    animals = rng.integers(13, size=200).astype(str)
    folds = animal_folds(animals, rng.integers(3, size=200), 5, 0)
    assert (np.sum(folds, axis=0) == 1).all() and sum(len(set(animals[rows])) for rows in folds) == 13


def test_labelling_only_mistakes_does_not_retype_the_cells_that_were_right():
    rng, head = np.random.default_rng(0), Head(np.eye(8)[:, :3] * 2, np.zeros(3))
    others = rng.normal(0, 0.5, (900, 8)) + 2 * np.eye(8)[np.arange(900) % 3]
    mistakes = rng.normal(0, 0.5, (70, 8)) + 2 * np.eye(8)[0] + 2 * np.eye(8)[5]
    new = refit_head(head, mistakes[:30], np.full(30, 1), others)
    assert (new.scores(mistakes[30:]).argmax(axis=1) == 1).mean() > 0.8
    assert (new.scores(others).argmax(axis=1) == np.arange(900) % 3).mean() > 0.95


def test_labelled_cells_teach_their_types(mouse, tmp_path):
    study = copy_of(mouse, tmp_path)
    cells = read(study, lambda study, entry: study.cells(entry)).query("x_px < 700")
    with correcting(study) as (step, entry):  # as if the model had two types the wrong way round
        for name, right in {"RS": "elSpt-late", "elSpt-late": "RS"}.items():
            for number in cells.cell[cells["type"] == name][:60]:
                step.set(entry, "cell", number, "type", right)
    assert "untested" in gonadia("train", "testis", study, "--out", tmp_path / "model").stdout
    half = save_slide(tmp_path / "half.tif", mouse.pixels[:, 800:], mouse.um_per_px)
    api.testis(half, tmp_path / "after", protocol="mouse-dapi", model=tmp_path / "model")
    after = pd.read_parquet(tmp_path / "after" / "tables" / "cells" / "half.parquet").raw_type.value_counts()
    before = read(study, lambda study, entry: study.cells(entry)).query("x_px > 800").raw_type.value_counts()
    for now, was in {"elSpt-late": "RS", "Spc-Pach": "Spc-Pach"}.items():
        assert after[now] == pytest.approx(before[was], rel=0.25)


@pytest.fixture
def halves(mouse, tmp_path):
    """A protocol of two stages, and `labels.csv` with the true stage of each tubule that it finds."""
    protocol, study = tmp_path / "halves.toml", tmp_path / "study"
    protocol.write_text(
        'species = "mouse"\nstain = "DAPI"\nfluorescent = true\nscheme = "two halves"\n'
        '[stages]\nI-VIII = ["RS"]\nIX-XII = []\n'
    )
    tubules = api.testis(mouse.path, study, protocol=str(protocol)).tables["tubules"].query("not excluded")
    assert set(tubules.stage) == {"unstaged"}
    truth = [
        next(
            own.stage
            for own in mouse.section.tubules
            if own.outline.contains(shapely.Point(x * 0.4, y * 0.4))
        )
        for x, y in zip(tubules.x_px, tubules.y_px, strict=True)
    ]
    sheet = tubules[["file", "x_px", "y_px"]].assign(stage=truth)
    sheet.to_csv(tmp_path / "labels.csv")
    return protocol, sheet


@pytest.mark.report
@pytest.mark.slow
def test_a_new_scheme_is_a_protocol_file_and_labels(mouse, halves, tmp_path):
    protocol, sheet = halves
    options = "--protocol", protocol, "--images", mouse.path.parent
    gonadia("train", "testis", tmp_path / "labels.csv", *options, "--out", tmp_path / "model")
    protocol.unlink()
    turned = save_slide(tmp_path / "turned.tif", mouse.pixels[::-1], mouse.um_per_px)
    gonadia(
        "testis", turned, "--protocol", "halves", "--model", tmp_path / "model", "--out", tmp_path / "new"
    )
    sheet.assign(file="turned.tif", y_px=len(mouse.pixels) - sheet.y_px).to_csv(tmp_path / "labels.csv")
    gonadia(
        "evaluate", "testis", tmp_path / "labels.csv", "--model", tmp_path / "model", "--out", tmp_path / "v"
    )
    assert metric(tmp_path / "v", "stage", "accuracy").value > 0.85
    assert "two halves" in (tmp_path / "new" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("mouse-12", "", "", "1 more for I,"),
        ("rat-14", "", "", "3 more for XIV"),
        ("rat-14", 'M = ["XIV"]', 'M = ["XV"]', "only_in: 'XV' is not among the stages"),
        ("rat-14", 'species = "rat"', "", "it must give species"),
    ],
)
def test_the_example_protocols_load_and_a_faulty_one_is_named(tmp_path, name, old, new, cause):
    protocol = tmp_path / f"{name}.toml"
    protocol.write_text((PROTOCOLS / protocol.name).read_text().replace(old, new))
    for seed in range(2):
        save_smear(tmp_path / "labels" / "I" / f"{seed}.png", seed=seed)
    call = "train", "testis", tmp_path / "labels", "--protocol", protocol, "--out", tmp_path / "model"
    assert cause in gonadia(*call, status=2).stderr


@pytest.mark.torch
@pytest.mark.parametrize(
    ("file", "channels"), [("smear/cells", 3), ("dog-he/tubules", 3), ("mouse-dapi/tubules", 1)]
)
def test_fine_tuning_starts_from_the_very_network_that_is_shipped(file, channels):
    import torch

    from gonadia.training.tunable import Tunable

    network, pixels = (SHIPPED / f"{file}.onnx").read_bytes(), torch.rand(1, channels, 64, 96)
    tunable, image = Tunable(network), pixels[0].permute(1, 2, 0).numpy()
    maps = Network(network)(image)
    for name, plane in maps.items():
        assert np.allclose(tunable(pixels)[name][0].detach(), plane, atol=1e-3)
    assert all(
        np.allclose(own, maps[name], atol=1e-4) for name, own in Network(tunable.exported())(image).items()
    )


@pytest.mark.torch
def test_a_network_in_8_bits_is_unrounded_to_learn_and_finds_the_same_nuclei(slide):
    from gonadia.training.network_specs import network_spec
    from gonadia.training.tunable import Tunable

    rounded, spec = load_model(slide.protocol).networks["nuclei"], network_spec(load_protocol(slide.protocol))
    pixels = np.atleast_3d(spec.prepare(slide.pixels, slide.um_per_px, spec.cell_um_per_px))[:320, :320] / 150
    before, after = rounded(pixels), Network(Tunable(rounded.onnx).exported())(pixels)
    at_nuclei = before["centre"][0] > 0
    assert b"QuantizeLinear" in rounded.onnx and at_nuclei.sum() > 300
    assert (after["centre"][0][at_nuclei] > 0).mean() > 0.9
    assert (before["kind"].argmax(0) == after["kind"].argmax(0))[at_nuclei].mean() > 0.95


@pytest.mark.torch
@pytest.mark.parametrize("job", ["smear", "testis"])
def test_the_hidden_layers_of_a_new_network_are_found_by_their_place(job):
    from gonadia.training.networks import SmearNet, UNet, export

    network = SmearNet(pretrained=False) if job == "smear" else UNet(3, [4, 8], {"centre": 1, "kind": 3})
    exported, pixels = export(network, 3), np.random.default_rng(0).random((64, 96, 3))
    plain, full = (Network(with_features(exported, given))(pixels) for given in (False, True))
    hidden = (
        {"features": (32, 16, 24), "texture": (240, 8, 12)} if job == "smear" else {"features": (4, 32, 48)}
    )
    assert {name: full[name].shape for name in full.keys() - plain.keys()} == hidden
    scores = read_head(exported).scores(full["features"].reshape(len(full["features"]), -1).T)
    assert np.allclose(scores.T.ravel(), plain["kind"].ravel(), atol=1e-4)


@pytest.mark.torch
def test_deep_training_resumes_and_leaves_what_is_unlabelled_unknown(mouse, tmp_path, monkeypatch):
    from gonadia.training import deep_testis

    study, fields = copy_of(mouse, tmp_path), {}
    with correcting(study) as (step, entry):
        for number in (2, 4, 6):
            step.redraw(entry, "tubule", number, step.state(entry).tubules.outline(number).buffer(-5))
        for number in range(300, 330):
            step.set(entry, "cell", number, "type", "RS")
    for name in ("tubule_fields", "nucleus_fields"):
        cut = getattr(deep_testis, name)
        monkeypatch.setattr(
            deep_testis, name, lambda *given, n=name, cut=cut: fields.setdefault(n, list(cut(*given)))
        )

    def stop(line):
        if line.startswith("tubules 2/2"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_testis(study, tmp_path / "model", deep=True, steps=2, say=stop)
    said = gonadia("train", "testis", study, "--out", tmp_path / "model", "--deep", "--steps", 2).stdout
    assert "tubules: resuming from step 2" in said and "nuclei 2/2" in said
    ours, shipped = card_of(tmp_path / "model")["sha256"], card_of(SHIPPED / "mouse-dapi")["sha256"]
    assert [name for name in ours if ours[name] != shipped[name]] == ["nuclei.onnx", "tubules.onnx"]
    assert not (tmp_path / "model" / "checkpoints").exists()
    distance_um, known, _ = fields["tubule_fields"][0].truth.transpose(2, 0, 1)
    assert 0.8 < (distance_um[known > 0.5] > 0).mean() < 1 and known.mean() < 0.6
    assert all(field.known.mean() < 0.2 for field in fields["nucleus_fields"])


@pytest.mark.torch
def test_deep_training_on_stages_is_compared_on_a_held_out_animal(unstained, tmp_path):
    trained = train_smear(unstained[1], tmp_path / "model", deep=True, steps=2)
    assert trained.comparison.n.tolist() == [6, 6] and trained.comparison.new[0] > trained.comparison.start[0]
    assert len(api.evaluate("smear", unstained[1], tmp_path / "v", model=tmp_path / "model").images) == 6


@pytest.mark.torch
def test_deep_training_on_stages_tunes_the_nucleus_network_on_the_epithelium(mouse, halves, tmp_path):
    protocol, sheet = halves
    sheet.assign(x_px=sheet.x_px.astype(str).str.replace(".", ",")).to_csv(tmp_path / "labels.csv")
    options, said = {"protocol": protocol, "images": mouse.path.parent, "deep": True, "steps": 2}, []
    card = train_testis(tmp_path / "labels.csv", tmp_path / "model", say=said.append, **options).card
    shipped = load_model("mouse-dapi").card.sha256
    assert any(line.startswith("stages 2/2") for line in said) and card.classes == ["I-VIII", "IX-XII"]
    assert card.sha256["nuclei.onnx"] != shipped["nuclei.onnx"]
    assert card.sha256["tubules.onnx"] == shipped["tubules.onnx"]


@pytest.mark.torch
def test_deep_training_on_a_smears_boxes_tunes_its_network_and_keeps_its_classifier(tmp_path):
    smear = simulate_smear("metestrus", SEED, 512, 384)
    Image.fromarray(smear.pixels).save(tmp_path / "a.png")
    rows = (f"{kind:.0f} {x / 512} {y / 384} {px / 512} {px / 384}" for kind, x, y, px in smear.cells)
    (tmp_path / "a.txt").write_text("\n".join(rows))
    api.smear(tmp_path / "a.png", study := tmp_path / "study")
    api.import_annotations(study, tmp_path / "a.txt", classes=["0=leukocytes", "1=cornified", "2=nucleated"])
    assert (
        "cells 2/2"
        in gonadia("train", "smear", study, "--out", tmp_path / "m", "--deep", "--steps", 2).stdout
    )
    ours, shipped = card_of(tmp_path / "m")["sha256"], card_of(SHIPPED / "smear")["sha256"]
    assert [name for name in ours if ours[name] != shipped.get(name)] == ["cells.onnx"]
