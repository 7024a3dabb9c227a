"""Train a shipped testis model: its networks, its thresholds and its stage classifier."""

from pathlib import Path

import numpy as np

from gonadia.models.card import Card
from gonadia.models.classifier import StageClassifier
from gonadia.models.folder import load_model
from gonadia.models.network import Network
from gonadia.recipes import stage_examples
from gonadia.recipes.eight_bits import in_eight_bits
from gonadia.recipes.lessons import lessons
from gonadia.recipes.sampling import examples
from gonadia.recipes.teaching import Lesson, sampler, taught
from gonadia.recipes.thresholds import fit_thresholds
from gonadia.recipes.tubule_stage import fit_tubule_stage
from gonadia.testis.nuclei import NucleusFinder
from gonadia.testis.protocol import Protocol
from gonadia.training.network_specs import network_spec
from gonadia.training.run import Run


def train_testis_model(protocol: Protocol, card: Card, run: Run, out: Path) -> tuple[StageClassifier, Card]:
    """Write the networks into `out`, and complete the card. Other species share the networks of the dog."""
    spec = network_spec(protocol)
    if protocol.name == spec.protocol:
        start = load_model(spec.protocol, run.start) if run.start else None
        networks, made = (dict(start.networks), dict(start.card.made)) if start else ({}, {})
        for name, lesson in lessons(spec).items():
            if name not in run.keep:
                networks[name] = _network(lesson, run, networks.get(name))
                made[name] = f"{made.get(name, '')} {_how(lesson, run)}".strip()
        thresholds = fit_thresholds(run, spec, networks["tubules"], networks["nuclei"])
    else:
        shared = load_model(spec.protocol, run.start)
        networks, thresholds, made = shared.networks, shared.card.thresholds, shared.card.made
    for name, network in networks.items():
        (out / f"{name}.onnx").write_bytes(network.onnx)
    finder = NucleusFinder(networks["nuclei"], spec.cell_um_per_px, thresholds.min_score)
    real = stage_examples.in_stages_of(protocol, stage_examples.real_examples(run, spec, finder))
    staged = [*stage_examples.simulated_examples(run, protocol, finder), *real]
    card = card.model_copy(update={"thresholds": thresholds, "made": made})
    return fit_tubule_stage(staged, protocol, run.seed), card


def _how(lesson: Lesson, run: Run) -> str:
    if run.start:
        return f"Fine-tuned for {run.scaled(lesson.fine_tuning.steps):,} steps, as its own teacher."
    teacher, student = (run.scaled(own.steps) for own in (lesson.teacher, lesson.from_nothing))
    return f"Taught for {student:,} steps by DINOv2-base, which had learned the labels for {teacher:,}."


def _network(lesson: Lesson, run: Run, start: Network | None) -> Network:
    sample = sampler(lesson, run)
    network = taught(lesson, run, sample, start.onnx if start else None)
    if "kind" in lesson.maps:
        scans = np.concatenate(np.split(examples(sample, run.seed), 2, axis=1))
        network = in_eight_bits(network, scans)
    return Network(network)
