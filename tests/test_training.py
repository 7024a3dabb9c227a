"""The retraining command, at a small share of its steps."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import gonadia, save_smear, table
from scipy import ndimage

from gonadia.models.folder import SHIPPED, load_model
from gonadia.models.network import Network
from gonadia.recipes.real_regions import regions


def retrain(*arguments, cwd):
    command = [sys.executable, "-m", "gonadia.training", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.fixture
def small_data(data, tmp_path):
    """The data folder, with only a few files of each large set."""
    folder, named = tmp_path / "data", tuple(regions().picture.unique())
    counts = {"dapi/dsb2018": 30, "he/nuinsseg": 9, "he/carnivore": 7, "he/mouse_fields": 9}
    for part, count in counts.items():
        for own in (path for path in (data / part).iterdir() if path.is_dir()):
            left_out = [path.name for path in sorted(own.iterdir())[count:]]
            shutil.copytree(own, folder / part / own.name, ignore=shutil.ignore_patterns(*left_out))
    for part in ("dapi/staged", "dapi/strip", "dapi/nakata", "he/labs"):
        shutil.copytree(data / part, folder / part)
    pictures = pd.read_csv(data / "he/labs/pictures.csv")
    pictures[pictures.file.str.startswith(named)].to_csv(folder / "he/labs/pictures.csv")
    (folder / "smear").mkdir()
    return folder


@pytest.mark.torch
def test_retraining_writes_a_model_that_the_commands_load(small_data, tmp_path, mouse):
    options = "--start", SHIPPED / "mouse-dapi", "--effort", 0.001, "--seed", 1
    done = retrain("mouse-dapi", small_data, "--out", "model", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    gonadia(
        "testis",
        mouse.path,
        "--protocol",
        "mouse-dapi",
        "--model",
        tmp_path / "model",
        "--out",
        tmp_path / "study",
    )
    assert table(tmp_path / "study", "tubules").n_RS.sum() > 0
    assert load_model("mouse-dapi", tmp_path / "model").card.made["nuclei"].endswith("as its own teacher.")
    assert "Its card records no test" in (tmp_path / "study" / "report.html").read_text(encoding="utf-8")


@pytest.mark.torch
def test_a_student_learns_from_a_large_teacher_and_workers_change_nothing(tmp_path, monkeypatch):
    """A tiny DINOv2 with random weights stands in for the pretrained one."""
    import transformers

    from gonadia.recipes.lessons import lessons
    from gonadia.recipes.teaching import Source
    from gonadia.training.network_specs import DAPI
    from gonadia.training.nucleus_crops import simulated_nuclei
    from gonadia.training.run import Run

    config = transformers.Dinov2WithRegistersConfig(hidden_size=12, num_attention_heads=1, patch_size=4)
    monkeypatch.setattr(
        transformers.AutoModel, "from_pretrained", lambda _: transformers.AutoModel.from_config(config)
    )
    said = []
    run = Run(tmp_path, tmp_path / "a", say=said.append)
    fields, brief = simulated_nuclei(run, DAPI, count=2), dict.fromkeys(["teacher", "student"], (3, 1, 1e-3))
    lesson = replace(lessons(DAPI)["nuclei"], sources=lambda _: [Source(1, fields)], phases=brief)
    alone, helped = (
        lesson.teach(own, None)[0] for own in (run, replace(run, checkpoints=tmp_path / "b", workers=1))
    )
    assert alone == helped and set(Network(alone)(np.ones((64, 96, 1)))) == {"centre", "kind", "size"}
    assert said[0].startswith("dapi-nuclei-teacher 3/3") and "taught_kind" in said[1]


def test_retraining_overwrites_nothing(tmp_path):
    for part in ("smear", "dapi", "he"):
        (tmp_path / part).mkdir()
    save_smear(tmp_path / "model" / "mine.png")
    done = retrain("smear", tmp_path, "--out", "model", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "not an empty folder" in done.stderr


@pytest.mark.torch
@pytest.mark.parametrize("is_duct", [0, 1])
def test_a_collage_has_its_walls_where_its_outlines_are(is_duct):
    from gonadia.recipes.tubule_collages import collages
    from gonadia.training.tubule_crops import field_with_truth

    # An oval profile with a black wall of 12 um, on white glass.
    y, x = np.indices((200, 200))
    depth_um = 2 * ndimage.distance_transform_edt(np.hypot((x - 90) / 60, (y - 110) / 45) < 1)
    pixels = np.dstack([np.select([depth_um > 12, depth_um > 0], [100, 0], 150).astype(np.uint8)] * 3)
    field = field_with_truth(pixels, depth_um, np.ones((200, 200)), is_duct * (depth_um > 0))
    for collage in collages(range(3), [field], 2):
        depth_um, shade = collage.truth[..., 0], collage.pixels[..., 1]
        assert (depth_um > 0).mean() > 0.7 and ndimage.label(depth_um > 11)[1] >= 6
        assert np.median(shade[(depth_um > 2) & (depth_um < 6)]) < 10
        assert (np.abs(shade[depth_um > 22] - 100.0) < 5).mean() > 0.99
        assert (collage.truth[depth_um > 0, 2] == is_duct).all()


@pytest.mark.slow
@pytest.mark.torch
def test_a_quick_trial_fits_stages_although_few_sections_show_each_loss(tmp_path):
    from gonadia.recipes.stage_examples import simulated_examples
    from gonadia.recipes.tubule_stage import fit_tubule_stage
    from gonadia.testis.nuclei import NucleusFinder
    from gonadia.testis.protocol import load_protocol
    from gonadia.training.run import Run

    protocol, finder = load_protocol("mouse-dapi"), NucleusFinder.of(load_model("mouse-dapi"))
    examples = simulated_examples(Run(tmp_path, tmp_path, effort=0.03), protocol, finder)
    classifier = fit_tubule_stage(examples, protocol, seed=0)
    assert classifier.losses.keys() >= {example.lost for example in examples} - {""}
