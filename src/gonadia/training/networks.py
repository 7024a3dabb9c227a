"""Network architectures. Each maps a batch of images to a dict of named maps, as logits or logarithms."""

import io
import warnings
from importlib.metadata import version
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Maps = dict[str, torch.Tensor]
SMEAR_BACKBONE = "mobilenetv3_large_100.ra_in1k"

# timm and transformers import torchvision, whose GPU build lacks these operators beside torch's CPU build.
if version("torch").endswith("+cpu") and not version("torchvision").endswith("+cpu"):
    for operator in (name for name in ("nms", "qnms") if not hasattr(torch.ops.torchvision, name)):
        torch.library.define(f"torchvision::{operator}", "(Tensor dets, Tensor scores, float iou) -> Tensor")


def timm_network(name: str, pretrained: bool = True, **options: Any) -> Any:
    import timm  # it takes seconds to load, and fine-tuning does not need it

    return timm.create_model(name, pretrained=pretrained, **options)


def conv_layer(before: int, after: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (size // 2)
    return nn.Sequential(
        nn.Conv2d(before, after, size, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(after),
        nn.ReLU(True),
    )


class Decoder(nn.Module):
    """Fold features of ever coarser stride back into the finest."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(conv_layer(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.mix = nn.ModuleList(conv_layer(width, width) for width in widths[:-1])

    def forward(self, features: list[torch.Tensor]) -> torch.Tensor:
        x = features[-1]
        for level in reversed(range(len(self.mix))):
            coarse = functional.interpolate(self.narrow[level](x), scale_factor=2.0)
            x = self.mix[level](features[level] + coarse)
        return x


def head_layer(width: int, channels: int, bias: float = 0.0) -> nn.Conv2d:
    head = nn.Conv2d(width, channels, 1)
    assert head.bias is not None
    nn.init.constant_(head.bias, bias)
    return head


class UNet(nn.Module):
    """A U-Net whose maps have half the input's resolution. It pools nothing globally, so tiles agree."""

    def __init__(self, channels: int, widths: list[int], maps: dict[str, int]) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(conv_layer(before, after, 5 if level == 0 else 3, 2), conv_layer(after, after))
            for level, (before, after) in enumerate(pairwise([channels, *widths]))
        )
        self.context = conv_layer(widths[-1], widths[-1], dilation=2)
        self.decoder = Decoder(widths)
        self.heads = nn.ModuleDict(
            {name: head_layer(widths[0], n, -2.0 * (name == "centre")) for name, n in maps.items()}
        )

    def forward(self, x: torch.Tensor) -> Maps:
        features = []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        features[-1] = x + self.context(x)
        x = self.decoder(features)
        return {name: head(x) for name, head in self.heads.items()}


class SmearNet(nn.Module):
    """MobileNetV3-L to stride 16 with a light decoder. Input is transmittance, glass at 1."""

    def __init__(self, pretrained: bool = True) -> None:
        super().__init__()
        backbone = timm_network(SMEAR_BACKBONE, pretrained)
        # Squeeze-and-excitation pools the whole image, so a cell would look different in a sparse field.
        for block in backbone.blocks[2]:
            block.se = nn.Identity()
        self.stem = nn.Sequential(backbone.conv_stem, backbone.bn1, backbone.blocks[0])
        self.stages = nn.ModuleList(backbone.blocks[1:4])
        self.widen = nn.ModuleList([conv_layer(24, 32, 1), conv_layer(40, 48, 1), conv_layer(80, 80, 3)])
        self.decoder = Decoder([32, 48, 80])
        self.centre = nn.Sequential(head_layer(32, 4, -2.5), nn.PixelShuffle(2))
        self.local = nn.ModuleDict(
            {"kind": head_layer(32, 3), "size": head_layer(32, 1, 3.0), "cover": head_layer(32, 3, -2.0)}
        )
        self.field = nn.ModuleDict(
            {
                name: head_layer(80, 1, -2.0 * (name == "foreign"))
                for name in ("zoom", "foreign", "defocus", "unstained")
            }
        )

    def forward(self, x: torch.Tensor) -> Maps:
        x = self.stem((x - 0.7) * 3.5)
        features = []
        for stage, widen in zip(self.stages, self.widen, strict=True):
            x = stage(x)
            features.append(widen(x))
        fine = self.decoder(features)
        return (
            {"centre": self.centre(fine)}
            | {name: head(fine) for name, head in self.local.items()}
            | {name: head(features[-1]) for name, head in self.field.items()}
        )


def export(network: nn.Module, channels: int, size: tuple[int, int] | None = None) -> bytes:
    """Return `network` as ONNX. It takes one image of `size`, or else of any multiples of 32 pixels."""
    network, file = network.cpu().eval(), io.BytesIO()
    example = torch.zeros(1, channels, *(size or (96, 128)))
    names = list(network(example))
    axes = None if size else {name: {2: f"{name}_height", 3: f"{name}_width"} for name in ["pixels", *names]}
    options: dict[str, Any] = {"f": file, "input_names": ["pixels"], "output_names": names}
    # The TorchScript exporter is deprecated, but its successor writes source paths into the file.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(network, (example,), dynamic_axes=axes, opset_version=17, dynamo=False, **options)
    return file.getvalue()
