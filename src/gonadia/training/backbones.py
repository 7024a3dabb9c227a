"""Pretrained image networks, from timm."""

from importlib.metadata import version
from typing import Any

import torch


def backbone(name: str, pretrained: bool) -> Any:
    # timm imports torchvision, whose GPU build cannot load its operators beside the CPU build of torch.
    is_mismatched = version("torch").endswith("+cpu") and not version("torchvision").endswith("+cpu")
    for operator in ("nms", "qnms"):
        if is_mismatched and not hasattr(torch.ops.torchvision, operator):
            torch.library.define(
                f"torchvision::{operator}", "(Tensor dets, Tensor scores, float iou) -> Tensor"
            )
    import timm

    return timm.create_model(name, pretrained=pretrained)
