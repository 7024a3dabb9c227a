"""Fine-tune the tubule and nucleus networks. Simulated tissue is mixed in, to show what is no object."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gonadia.labels.map_images import checked, map_images
from gonadia.labels.model import LabelledImage
from gonadia.models.folder import Model, build_model
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling
from gonadia.training import augment
from gonadia.training.deep_fields import StagedField, nucleus_fields, staged_fields, tubule_fields
from gonadia.training.label_counts import LabelCounts
from gonadia.training.loop import Sample, fit
from gonadia.training.network_specs import NetworkSpec, network_spec
from gonadia.training.nucleus_crops import SIDE, nucleus_crop, simulated_nuclei
from gonadia.training.run import Run
from gonadia.training.targets import object_losses
from gonadia.training.task import Task
from gonadia.training.testis_learner import staged_tubules, surveyed
from gonadia.training.tubule_crops import simulated_tubules, tubule_crop, tubule_losses
from gonadia.training.tunable import BATCH, RATE, Staging, Tunable, staging_losses

SIMULATED_SHARE = 0.3


def tuned_testis(
    task: Task, images: list[LabelledImage], label_counts: LabelCounts, run: Run, steps: int
) -> tuple[Model, dict[str, str]]:
    """Outlines tune the tubule network. Cells tune the nucleus network, or stages do where there are none."""
    protocol, start, tiling = task.protocol, task.start, Tiling(task.workers)
    assert protocol is not None
    spec, scales = network_spec(protocol), start.card.um_per_px

    def cut(image: LabelledImage) -> tuple[list, list]:
        with surveyed(image, start, protocol, tiling) as slide:
            tubules = tubule_fields(slide, image.stages, scales["tubules"]) if label_counts.outlines else []
            if label_counts.cells:
                return tubules, nucleus_fields(slide, image.cells, scales["nuclei"])
            is_staged = label_counts.stages and slide.shows_nuclei
            staged = staged_tubules(image, slide, start, tiling) if is_staged else []
            return tubules, staged_fields(slide, staged, scales["nuclei"])

    cuts, failed = map_images(replace(task.labels, images=images), checked(cut), 1, task.say)
    tubules, nuclei = ([field for _, parts in cuts for field in parts[part]] for part in (0, 1))
    files, tune = dict(start.files), partial(fit, run, steps=steps, batch=BATCH, rate=RATE)
    if tubules:
        network, simulated = (
            Tunable(files["tubules.onnx"]),
            simulated_tubules(run, spec, min(8, 2 + steps // 60)),
        )
        tune("tubules", network, _mixed(partial(tubule_crop, spec=spec), tubules, simulated), tubule_losses)
        files["tubules.onnx"] = network.exported()
    if nuclei and label_counts.cells:
        network = Tunable(files["nuclei.onnx"])
        same = np.array(load_protocol(spec.protocol).types)[:, None] == np.array(protocol.types)
        simulated_cells = [
            replace(field, kinds=field.kinds @ same)
            for field in simulated_nuclei(run, spec, count=min(30, 2 + steps // 20))
        ]
        tune(
            "nuclei",
            network,
            _mixed(partial(nucleus_crop, spec=spec), nuclei, simulated_cells),
            object_losses,
        )
        files["nuclei.onnx"] = network.exported()
    elif nuclei:
        staging = Staging(files["nuclei.onnx"], len(protocol.stages), spec.channels)
        tune("stages", staging, partial(_staged_crop, spec, nuclei, len(protocol.stages)), staging_losses)
        files["nuclei.onnx"] = staging.tuned.exported()
    return build_model(start.card, files), failed


def _mixed(
    crop: Callable[..., Sample], labelled: Sequence[Any], simulated: Sequence[Any]
) -> Callable[[np.random.Generator], Sample]:
    def sample(rng: np.random.Generator) -> Sample:
        fields = simulated if rng.random() < SIMULATED_SHARE else labelled
        return crop(rng, field=fields[int(rng.integers(len(fields)))])

    return sample


def _staged_crop(
    spec: NetworkSpec, fields: list[StagedField], stages: int, rng: np.random.Generator
) -> Sample:
    """A stretch of the epithelium. Each stage is drawn as often as any other."""
    stage = rng.choice(sorted({field.stage for field in fields}))
    at_stage = [field for field in fields if field.stage == stage]
    field = at_stage[rng.integers(len(at_stage))]
    view = augment.random_view(rng, rng.choice(field.places), float(np.exp(rng.normal(0, 0.06))), SIDE)
    return {
        "pixels": spec.vary(rng, augment.warp(field.pixels, view, SIDE), coarsest=1.5, restain=0.4),
        "within": augment.warp(field.within, view, SIDE, fill=0)[None, ::2, ::2],
        "stage": np.eye(stages)[stage],
    }
