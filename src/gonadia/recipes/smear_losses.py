"""The losses of the smear network's phases. Each takes a teacher, the network's maps and the targets."""

import torch
from torch import nn
from torch.nn import functional

from gonadia.smear.zoom import CELL_AREA_PX
from gonadia.training.networks import Maps
from gonadia.training.smear_crops import cell_losses, occupied
from gonadia.training.targets import map_loss, object_losses, weighted_mean

TEACHERS_SAY = 0.15  # the weight of the teacher's types where there are floors


def from_labels(teacher: nn.Module | None, output: Maps, truth: Maps) -> Maps:
    """Learn boxes and floors. Clear, stained crops also learn a `teacher`'s maps of their sharp copy.

    Without the teacher, a network that learns coarse and unstained cells takes specks for leukocytes.
    """
    # In a field without boxes, a heap is full of cells, and bare glass has none.
    textured, is_unboxed = truth["cover"][:, :1], truth["floors"].any(1)[:, None, None, None]
    heap, glass = functional.avg_pool2d(textured, 7, 1, 3) > 0.97, textured < 0.02
    cover, is_unstained = output["cover"].amax(1, keepdim=True), truth["unstained"].expand_as(output["zoom"])
    losses = cell_losses(output, truth) | {
        "unstained": 0.3 * map_loss(output["unstained"], is_unstained, occupied(truth)),
        "floors": 0.8 * _shortfall(output, truth, _found(output["centre"].detach().sigmoid())),
        "heaps": 0.15 * map_loss(cover, heap.float(), (heap | glass) * is_unboxed),
    }
    if teacher:
        rows = truth["is_clear"].flatten() > 0
        answer, own = teacher(truth["sharp"][rows]), {name: maps[rows] for name, maps in output.items()}
        losses["taught"] = _unlike(own, answer, answer["centre"].sigmoid(), 1)
    return losses


def correcting(teacher: nn.Module, output: Maps, truth: Maps) -> Maps:
    """Learn floors, and the types of boxed cells. In all else, stay like the `teacher`."""
    answer, within = teacher(truth["pixels"]), truth["within"]
    centre = answer["centre"].sigmoid()
    # Where there are to be no leukocytes, what was taken for one is rather no cell than another type.
    is_false = within * (truth["floors"][:, 1] > 0.95)[:, None, None, None] * answer["kind"].softmax(1)[:, :1]
    fainter = centre * (1 - 0.7 * functional.interpolate(is_false, scale_factor=2.0))
    return {
        "floors": 3 * _shortfall(output, truth, _found(centre) * (1 - is_false)),
        "boxes": 3 * object_losses(output, truth)["kind"],
        "taught": 2 * _unlike(output, answer, fainter, 1 - (1 - TEACHERS_SAY) * within),
        "size": weighted_mean((output["size"] - answer["size"]).abs(), _found(centre)),
    } | {
        name: weight * functional.smooth_l1_loss(output[name], answer[name], beta=0.2)
        for name, weight in {"zoom": 2, "defocus": 2, "foreign": 0.3, "unstained": 0.3}.items()
    }


def _found(centre: torch.Tensor) -> torch.Tensor:
    """How surely each place of the `kind` map holds a cell."""
    return functional.max_pool2d(centre, 2) ** 2


def _unlike(output: Maps, answer: Maps, centre: torch.Tensor, say: torch.Tensor | float) -> torch.Tensor:
    """Measure how far the maps are from `centre`, and from the teacher's types, which weigh `say`."""
    surprise = functional.kl_div(output["kind"].log_softmax(1), answer["kind"].softmax(1), reduction="none")
    return (
        9 * map_loss(output["centre"], centre, 1 + 2 * centre)
        + weighted_mean(surprise.sum(1, keepdim=True) * say, _found(answer["centre"].sigmoid()))
        + 4 * map_loss(output["cover"], answer["cover"].sigmoid(), say * torch.ones_like(answer["cover"]))
    )


def _shortfall(output: Maps, truth: Maps, found: torch.Tensor) -> torch.Tensor:
    """How far the types fall below their floors, by count and by area. A crop with few cells says little."""
    cell_areas = torch.tensor(CELL_AREA_PX / 16).to(found)
    # Both are in cells: a centre's peak covers about a third of the root of its cell's area.
    by_count = (output["kind"].softmax(1) * found * truth["within"]).sum((2, 3)) * 3 / cell_areas.sqrt()
    by_area = (output["cover"].sigmoid() ** 2 * truth["within"]).sum((2, 3)) / cell_areas
    leukocytes, others = torch.stack([by_count, by_area]).split([1, 2], 2)
    epithelial = others.sum(2, keepdim=True)
    parts = torch.cat([leukocytes, epithelial, others], 2)
    wholes = torch.cat([leukocytes + epithelial, epithelial], 2).repeat_interleave(2, 2)
    short = (truth["floors"].clamp(min=1e-4) / ((parts + 0.1) / (wholes + 0.1))).log().relu()
    return (short * (wholes.detach() / 8).clamp(max=1)).sum((0, 2)).mean()
