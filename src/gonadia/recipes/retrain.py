"""Build a whole model from the data folder: its networks, its thresholds and its stage classifier."""

from pathlib import Path

from gonadia.models.card import Card
from gonadia.models.folder import STAGE, as_json, load_model, save_model
from gonadia.models.network import Network
from gonadia.recipes.cards import new_card
from gonadia.recipes.lessons import lessons
from gonadia.recipes.smear_examples import examples
from gonadia.recipes.smear_network import corrected, smear_network
from gonadia.recipes.smear_stage import fit_smear_stage
from gonadia.recipes.stage_examples import real_examples, simulated_examples
from gonadia.recipes.thresholds import fit_thresholds
from gonadia.recipes.tubule_stage import fit_tubule_stage
from gonadia.testis.nuclei import NucleusFinder
from gonadia.testis.protocol import Protocol, load_protocol
from gonadia.training.network_specs import network_spec
from gonadia.training.run import Run


def retrain(model: str, run: Run, out: Path) -> None:
    """`out` gets its files only at the end, so a stopped run can be repeated with the same command."""
    command = f"python -m gonadia.training {model} DATA --out DIR --seed {run.seed}"
    command += f" --effort {run.effort:g}" * (run.effort != 1) + " --start START" * bool(run.start)
    card = new_card(model, command + "".join(f" --keep {name}" for name in run.keep), run.data)
    out.mkdir(parents=True, exist_ok=True)  # a folder that cannot be made must fail before the training
    save_model(out, card, _smear(run) if model == "smear" else _testis(load_protocol(model), card, run))


def _smear(run: Run) -> dict[str, bytes]:
    network = load_model("smear", run.start).networks["cells"] if run.start else Network(smear_network(run))
    if "cells" not in run.keep:
        network = Network(corrected(run, network.onnx))
    stager = fit_smear_stage(examples(run.data, network, run.seed))
    return {"cells.onnx": network.onnx, STAGE: as_json(stager)}


def _testis(protocol: Protocol, card: Card, run: Run) -> dict[str, bytes]:
    """Return the model's files, and complete its `card`. Mouse and rat in H&E share the dog's networks."""
    spec, networks = network_spec(protocol), {}
    if run.start or protocol.name != spec.protocol:
        start = load_model(spec.protocol, run.start)
        networks, card.made, card.thresholds = start.networks, start.card.made, start.card.thresholds
    if protocol.name == spec.protocol:
        for name, lesson in lessons(spec).items():
            if name not in run.keep:
                network, how = lesson.teach(run, networks[name].onnx if run.start else None)
                networks[name], card.made[name] = Network(network), f"{card.made.get(name, '')} {how}".strip()
        card.thresholds = fit_thresholds(run, spec, networks["tubules"], networks["nuclei"])
    finder = NucleusFinder(networks["nuclei"], spec.cell_um_per_px, card.thresholds.min_score)
    staged = [*simulated_examples(run, protocol, finder), *real_examples(run, protocol, finder)]
    files = {f"{name}.onnx": network.onnx for name, network in networks.items()}
    return files | {STAGE: as_json(fit_tubule_stage(staged, protocol, run.seed))}
