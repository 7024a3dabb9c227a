"""Network architectures. Each maps a batch of images to a dict of named maps, as logits or logarithms."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional

from gonadia.training import backbones

Maps = dict[str, torch.Tensor]
HiddenLayers = dict[str, list[nn.Module]]  # by name, the modules whose inputs a lab's classifiers may read
SMEAR_BACKBONE = "mobilenetv3_large_100.ra_in1k"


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
            x = self.mix[level](
                features[level] + functional.interpolate(self.narrow[level](x), scale_factor=2.0)
            )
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

    def hidden_layers(self) -> HiddenLayers:
        return {"features": [self.heads["kind"]]} if "kind" in self.heads else {}


class SmearNet(nn.Module):
    """MobileNetV3-L to stride 16 with a light decoder. Input is transmittance, glass at 1."""

    def __init__(self, pretrained: bool = True) -> None:
        super().__init__()
        backbone = backbones.backbone(SMEAR_BACKBONE, pretrained)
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

    def hidden_layers(self) -> HiddenLayers:
        """`texture` is the trunk at stride 8, which suits any stain. Later layers serve only counting."""
        _, *blocks = self.stages[1].children()
        return {
            "features": [self.local["kind"]],
            "texture": [block.get_submodule("conv_dw") for block in blocks],
        }


@contextmanager
def _with_hidden_maps(network: nn.Module) -> Iterator[None]:
    """Within the block, `network` also returns its hidden layers, each under a name of its own."""
    hidden: Maps = {}

    def keep(name: str, _: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        hidden[name] = inputs[0]

    layers = network.hidden_layers() if isinstance(network, UNet | SmearNet) else {}
    with ExitStack() as hooks:
        for layer, modules in layers.items():
            for index, module in enumerate(modules):
                hooks.enter_context(
                    module.register_forward_pre_hook(partial(keep, f"hidden.{layer}.{index}"))
                )
        hooks.enter_context(network.register_forward_hook(lambda _, __, maps: maps | hidden))
        yield


def export(network: nn.Module, channels: int, path: Path, size: tuple[int, int] | None = None) -> None:
    """Write `network` as ONNX, taking one image of `size`, or else of any sides that are multiples of 32."""
    network = network.cpu().eval()
    example = torch.zeros(1, channels, *(size or (96, 128)))
    visible = list(network(example))
    with _with_hidden_maps(network):
        names = list(network(example))
    axes = None if size else {name: {2: f"{name}_height", 3: f"{name}_width"} for name in ["pixels", *names]}
    with warnings.catch_warnings(), _with_hidden_maps(network):
        # The TorchScript exporter is deprecated, but its successor writes source paths into the file.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network, (example,), path, input_names=["pixels"], output_names=names, dynamic_axes=axes,
            opset_version=17, dynamo=False,
        )  # fmt: skip
    # The hidden layers keep their names, and become outputs only in a lab's model that reads them.
    model = onnx.load(path)
    del model.graph.output[len(visible) :]
    onnx.save(model, path)
