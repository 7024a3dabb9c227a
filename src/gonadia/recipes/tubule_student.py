"""The network that outlines tubules in bright field.

It reads the green channel alone. Every stain absorbs green, and a network that sees colour takes an
unfamiliar one for another organ.
"""

import torch
from torch import nn
from torch.nn import functional

from gonadia.training.networks import Decoder, Maps, conv_layer, head_layer, timm_network

BACKBONE = "resnet18.a1_in1k"


class TubuleResNet(nn.Module):
    """A pretrained ResNet-18 to stride 16, with one narrow stage more and a light decoder."""

    def __init__(self) -> None:
        super().__init__()
        backbone = timm_network(BACKBONE)
        stem = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
        stem.load_state_dict({"weight": backbone.conv1.weight.detach().sum(1, keepdim=True)})
        self.stages = nn.ModuleList(
            [
                nn.Sequential(stem, backbone.bn1, backbone.act1),
                nn.Sequential(backbone.maxpool, backbone.layer1),
                backbone.layer2,
                backbone.layer3[:1],
                nn.Sequential(conv_layer(256, 128, 3, 2), conv_layer(128, 128)),
            ]
        )
        widths = [16, 32, 48, 64, 96]
        self.lateral = nn.ModuleList(
            conv_layer(before, after, 1)
            for before, after in zip([64, 64, 128, 256, 128], widths, strict=True)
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
