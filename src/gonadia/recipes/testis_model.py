"""Train a shipped testis model: its networks, its thresholds and its stage classifier."""

from pathlib import Path

from gonadia.models.card import Thresholds
from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import load_model
from gonadia.models.network import Network
from gonadia.recipes import nucleus_network, stage_examples, tubule_network
from gonadia.recipes.thresholds import fit_thresholds
from gonadia.recipes.tubule_stage import fit_tubule_stage
from gonadia.testis.nuclei import NucleusFinder
from gonadia.testis.protocol import Protocol
from gonadia.training.network_specs import DAPI, NetworkSpec, network_spec
from gonadia.training.run import Run


def train_testis_model(protocol: Protocol, run: Run, out: Path) -> tuple[StageClassifier, Thresholds]:
    """Write the networks into `out`. Other species share those of the dog."""
    spec = network_spec(protocol)
    if protocol.name == spec.protocol:
        tubules, nuclei = _networks(run, spec)
        thresholds = fit_thresholds(run, spec, tubules, nuclei)
    else:
        shared = load_model(spec.protocol, run.start)
        tubules, nuclei, thresholds = (
            shared.networks["tubules"],
            shared.networks["nuclei"],
            shared.card.thresholds,
        )
    (out / "tubules.onnx").write_bytes(tubules.onnx)
    (out / "nuclei.onnx").write_bytes(nuclei.onnx)
    finder = NucleusFinder(nuclei, spec.cell_um_per_px, thresholds.min_score, thresholds.drops_faint)
    real = stage_examples.in_stages_of(protocol, stage_examples.real_examples(run, spec, tubules, finder))
    examples = [*stage_examples.simulated_examples(run, protocol, finder), *real]
    return fit_tubule_stage(examples, protocol, run.seed), thresholds


def _networks(run: Run, spec: NetworkSpec) -> tuple[Network, Network]:
    start = load_model(spec.protocol, run.start).networks if run.start else {}
    if spec is DAPI:
        first = start["tubules"].onnx if start else tubule_network.first_dapi_tubules(run)
        tubules = Network(tubule_network.later_dapi_tubules(run, first))
        first = start["nuclei"].onnx if start else nucleus_network.first_dapi_nuclei(run, tubules)
        return tubules, Network(nucleus_network.agreeing_dapi_nuclei(run, tubules, first))
    dapi = load_model(DAPI.protocol).files["tubules.onnx"]
    tubules = Network(tubule_network.bright_field_tubules(run, dapi))
    first = start["nuclei"].onnx if start else nucleus_network.first_bright_field_nuclei(run)
    return tubules, Network(nucleus_network.agreeing_bright_field_nuclei(run, first))
