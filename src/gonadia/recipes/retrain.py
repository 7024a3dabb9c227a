"""Build a whole model folder from the data folder."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import write_model
from gonadia.models.network import Network
from gonadia.recipes import nucleus_network, smear_network, smear_stage, tubule_network, tubule_stage
from gonadia.recipes.cards import new_card
from gonadia.recipes.provenance import with_training_images
from gonadia.testis.protocol import load_protocol
from gonadia.training.network_specs import NETWORK_SPECS
from gonadia.training.run import Run


def retrain(model: str, run: Run, out: Path) -> None:
    """`out` gets its files only at the end, so a stopped run can be repeated with the same command."""
    command = f"python -m gonadia.training {model} DATA --out DIR --seed {run.seed}"
    card = new_card(model, command + f" --effort {run.effort:g}" * (run.effort != 1))
    card = with_training_images(card, run.data)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        write_model(scratch, card, _smear(run, scratch) if model == "smear" else _testis(model, run, scratch))
        for file in scratch.iterdir():
            shutil.copyfile(file, out / file.name)


def _smear(run: Run, out: Path) -> StageClassifier:
    smear_network.train_smear_network(run, out / "cells.onnx")
    network = _load(out, "cells")
    return smear_stage.fit_smear_stage(
        smear_stage.with_fields(run.data, smear_stage.staged_rows(run.data), network)
    )


def _testis(model: str, run: Run, out: Path) -> StageClassifier:
    if model == "mouse-dapi":
        tubule_network.train_mouse_tubules(run, out / "tubules.onnx")
        nucleus_network.train_mouse_nuclei(run, out / "nuclei.onnx", _load(out, "tubules"))
    else:
        tubule_network.train_dog_tubules(run, {"none": out / "tubules.onnx"})
        nucleus_network.train_dog_nuclei(run, out / "nuclei.onnx")
    examples = tubule_stage.simulated_examples(run, NETWORK_SPECS[model], _load(out, "nuclei"))
    return tubule_stage.fit_tubule_stage(examples, load_protocol(model), run.seed)


def _load(folder: Path, name: str) -> Network:
    return Network((folder / f"{name}.onnx").read_bytes())
