"""The four testis networks: what each learns from, its losses and its phases."""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from gonadia.recipes import nucleus_sources, tubule_sources
from gonadia.recipes.architectures import TubuleResNet
from gonadia.recipes.teaching import Lesson
from gonadia.testis.nuclei import RAY_ANGLES
from gonadia.testis.protocol import load_protocol
from gonadia.training import nucleus_crops, tubule_crops
from gonadia.training.loop import Sample
from gonadia.training.network_specs import DAPI, NetworkSpec
from gonadia.training.networks import Maps, UNet
from gonadia.training.targets import map_loss, object_losses, weighted_mean

LABELS_SAY = 0.3  # the weight of the labels; that of the teacher's maps is 1


def lessons(spec: NetworkSpec) -> dict[str, Lesson]:
    """Return the lesson of each network. In tuning, the rate is a share of each layer's weights."""
    light, tuning_steps = ("dapi", 5000) if spec is DAPI else ("he", 1600)
    outline_maps = {"inside": 1, "core": 1, "foreign": 1}
    nucleus_maps = {"centre": 1, "kind": len(load_protocol(spec.protocol).types), "size": len(RAY_ANGLES)}
    tubules = Lesson(
        f"{light}-tubules",
        spec,
        tubule_sources.dapi_tubules if spec is DAPI else tubule_sources.bright_field_tubules,
        partial(tubule_crops.tubule_crop, spec, longer=0.2),
        outline_maps,
        partial(UNet, 1, [16, 32, 48, 64, 96], outline_maps) if spec is DAPI else TubuleResNet,
        tubule_crops.tubule_losses,
        _tubule_losses,
        {"teacher": (1000, 48, 8e-5), "student": (9500, 96, 1.5e-3), "tuning": (tuning_steps, 8, 3e-3)},
    )
    nuclei = Lesson(
        f"{light}-nuclei",
        spec,
        nucleus_sources.dapi_nuclei if spec is DAPI else nucleus_sources.bright_field_nuclei,
        partial(_two_scans, spec),
        nucleus_maps,
        partial(UNet, spec.channels, [32, 64, 112, 160], nucleus_maps),
        object_losses,
        _nucleus_losses,
        {"teacher": (2500, 48, 8e-5), "student": (15_000, 48, 3e-3), "tuning": (2000, 8, 3e-3)},
    )
    return {"tubules": tubules, "nuclei": nuclei}


def _two_scans(spec: NetworkSpec, rng: np.random.Generator, field: nucleus_crops.NucleusField) -> Sample:
    """Return one crop twice: nearly as it was scanned, and as another lab might have scanned it."""
    stored, targets = nucleus_crops.stored_crop(rng, field)
    scans = spec.vary(rng, stored, 1, restain=0.3), spec.vary(rng, stored, nucleus_crops.COARSEST, 0.65)
    return targets | {"pixels": np.concatenate(scans)}


def _tubule_losses(output: Maps, teacher: Maps, truth: Maps) -> Maps:
    taught = {name: own.sigmoid() for name, own in teacher.items()}
    weight = (1 + 1.5 * taught["inside"] * (1 - taught["core"])) * (1 - truth["corrects"])
    return tubule_crops.tubule_losses(output, truth) | {
        f"taught_{name}": map_loss(output[name], taught[name], weight) for name in output
    }


def _nucleus_losses(output: Maps, teacher: Maps, truth: Maps) -> Maps:
    """Both scans learn the labels and the teacher's maps. The second also learns the maps of the first."""
    truth, teacher = ({name: torch.cat([own] * 2) for name, own in maps.items()} for maps in (truth, teacher))
    corrects, centre = truth["corrects"], teacher["centre"].sigmoid()
    is_corrected = corrects * (truth["kind"].sum(1, keepdim=True) > 0)
    kinds = torch.where(is_corrected > 0, functional.normalize(truth["kind"], 1), teacher["kind"].softmax(1))
    found = centre * (centre > 0.3)
    # Among corrected nuclei, the teacher is not trusted with the types of the others either.
    typed = torch.lerp(found, is_corrected * truth["centre"] * (truth["centre"] > 0.3), corrects)
    centre = torch.maximum(centre, 0.7 * corrects * truth["centre"])
    called = output["kind"].log_softmax(1)
    (first, second), (first_kind, second_kind) = output["centre"].chunk(2), called.chunk(2)
    apart = functional.kl_div(second_kind, first_kind.detach(), reduction="none", log_target=True)
    return {name: LABELS_SAY * own for name, own in object_losses(output, truth).items()} | {
        "taught_centre": 9 * map_loss(output["centre"], centre, torch.ones_like(centre)),
        "taught_kind": weighted_mean(-(kinds * called).sum(1, keepdim=True), typed),
        "taught_size": weighted_mean((output["size"] - teacher["size"]).abs(), found),
        "same_centre": 2 * map_loss(second, first.detach().sigmoid(), torch.ones_like(first)),
        "same_kind": 0.3 * weighted_mean(apart.sum(1, keepdim=True), found.chunk(2)[0]),
    }
