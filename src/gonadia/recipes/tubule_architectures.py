"""The networks that outline tubules in bright field.

They read the green channel alone. Every stain absorbs green, and a network that sees colour takes an
unfamiliar one for another organ.
"""

from functools import reduce

import torch
from torch import nn
from torch.nn import functional

from gonadia.training import backbones
from gonadia.training.networks import Decoder, Maps, UNet, conv_layer, head_layer

TUBULE_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"


class GreenOnly(nn.Module):
    """Gives a U-Net the green channel with glass dark and nuclei bright, as they are in DAPI."""

    def __init__(self, network: UNet) -> None:
        super().__init__()
        self.green, self.network = nn.Conv2d(3, 1, 1).requires_grad_(False), network
        weights = {"weight": torch.tensor([0, -1.3, 0]).reshape(1, 3, 1, 1), "bias": torch.tensor([1.3])}
        self.green.load_state_dict(weights)

    def forward(self, pixels: torch.Tensor) -> Maps:
        return self.network(self.green(pixels))


class TubuleNet(nn.Module):
    """A pretrained MobileNetV4 to stride 32 with a light decoder."""

    def __init__(self) -> None:
        super().__init__()
        backbone = backbones.backbone(TUBULE_BACKBONE, pretrained=True)
        grey_filters = backbone.conv_stem.weight.detach().sum(dim=1, keepdim=True)
        stem = nn.Conv2d(1, len(grey_filters), 3, 2, 1, bias=False)
        stem.load_state_dict({"weight": grey_filters})
        # Later blocks would see farther than a tile's halo reaches.
        self.stages = nn.ModuleList(
            [nn.Sequential(stem, backbone.bn1), *backbone.blocks[:3], backbone.blocks[3][:2]]
        )
        widths = [16, 32, 48, 64, 96]
        self.lateral = nn.ModuleList(
            conv_layer(before, after, 1) for before, after in zip([32, 32, 64, 96, 128], widths, strict=True)
        )
        self.decoder = Decoder(widths)
        self.heads = nn.ModuleDict({name: head_layer(widths[0], 1) for name in ("inside", "core", "foreign")})
        self.organ = head_layer(128, 1)  # a shortcut to `foreign` from the layer that sees a whole profile

    def forward(self, pixels: torch.Tensor) -> Maps:
        x, features = (pixels[:, 1:2] - 0.65) * 4, []
        for stage, lateral in zip(self.stages, self.lateral, strict=True):
            x = stage(x)
            features.append(lateral(x))
        fine = self.decoder(features)
        maps = {name: head(fine) for name, head in self.heads.items()}
        organ = functional.interpolate(self.organ(x), scale_factor=16.0, mode="bilinear")
        return maps | {"foreign": maps["foreign"] + organ}


class Averaged(nn.Module):
    """The mean of several networks' maps."""

    def __init__(self, networks: list[nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, pixels: torch.Tensor) -> Maps:
        answers = [network(pixels) for network in self.networks]
        return {
            name: reduce(torch.add, (maps[name] for maps in answers)) / len(answers) for name in answers[0]
        }
