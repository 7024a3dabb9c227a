"""Build a whole model folder from the data folder."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import STAGE, as_json, load_model, save_model
from gonadia.models.network import Network
from gonadia.recipes.cards import new_card
from gonadia.recipes.provenance import with_training_images
from gonadia.recipes.smear_correction import corrected
from gonadia.recipes.smear_examples import examples
from gonadia.recipes.smear_fields import SmearFields
from gonadia.recipes.smear_network import sampler, smear_network
from gonadia.recipes.smear_stage import fit_smear_stage
from gonadia.recipes.testis_model import train_testis_model
from gonadia.testis.protocol import load_protocol
from gonadia.training.run import Run


def retrain(model: str, run: Run, out: Path) -> None:
    """`out` gets its files only at the end, so a stopped run can be repeated with the same command."""
    command = f"python -m gonadia.training {model} DATA --out DIR --seed {run.seed}"
    command += f" --effort {run.effort:g}" * (run.effort != 1) + " --start START" * bool(run.start)
    command += "".join(f" --keep {name}" for name in run.keep)
    card = new_card(model, command)
    card = with_training_images(card, run.data)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        if model == "smear":
            classifier = _smear(run, scratch)
        else:
            classifier, card = train_testis_model(load_protocol(model), card, run, scratch)
        networks = {file.name: file.read_bytes() for file in scratch.iterdir()}
        save_model(out, card, networks | {STAGE: as_json(classifier)})


def _smear(run: Run, out: Path) -> StageClassifier:
    network = load_model("smear", run.start).networks["cells"] if run.start else Network(smear_network(run))
    if "cells" not in run.keep:
        # A few simulated pictures are enough to remind it of what it knows.
        familiar = sampler(SmearFields(replace(run, effort=0.3 * run.effort)))
        network = Network(corrected(run, network.onnx, familiar))
    (out / "cells.onnx").write_bytes(network.onnx)
    return fit_smear_stage(examples(run.data, network, run.seed))
