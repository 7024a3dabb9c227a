"""Pretrained image networks, from timm."""

from importlib.metadata import version
from typing import Any

import torch


def allow_torchvision() -> None:
    """The GPU build of torchvision cannot load its operators beside the CPU build of torch."""
    is_mismatched = version("torch").endswith("+cpu") and not version("torchvision").endswith("+cpu")
    for operator in ("nms", "qnms"):
        if is_mismatched and not hasattr(torch.ops.torchvision, operator):
            torch.library.define(
                f"torchvision::{operator}", "(Tensor dets, Tensor scores, float iou) -> Tensor"
            )


def backbone(name: str, pretrained: bool) -> Any:
    allow_torchvision()  # timm imports it
    import timm

    return timm.create_model(name, pretrained=pretrained)
