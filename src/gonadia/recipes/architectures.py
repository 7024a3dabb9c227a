"""The two pretrained networks that only the recipe builds."""

from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from gonadia.training.networks import Decoder, Maps, conv_layer, head_layer, timm_network

TEACHER_BACKBONE, STUDENT_BACKBONE = "facebook/dinov2-with-registers-base", "resnet18.a1_in1k"
TOKEN_PX = 8
DECAY = 0.82  # of the rate, from each layer to the one before it
DECODER_SHARE = 10


class LargeTeacher(nn.Module):
    """DINOv2, with a token for every 8 pixels. It carries what it learns from simulation over to tissue."""

    def __init__(self, maps: dict[str, int]) -> None:
        super().__init__()
        from transformers import AutoModel

        self.backbone = AutoModel.from_pretrained(TEACHER_BACKBONE)
        self.decoder = nn.Sequential(
            nn.Conv2d(3 * self.backbone.config.hidden_size, 4 * 192, 1),
            nn.PixelShuffle(2),
            nn.GELU(),
            nn.Conv2d(192, 4 * 96, 3, padding=1),
            nn.PixelShuffle(2),
            nn.GELU(),
            nn.Conv2d(96, 96, 3, padding=1),
            nn.GELU(),
        )
        self.heads = nn.ModuleDict({name: nn.Conv2d(96, channels, 1) for name, channels in maps.items()})

    def forward(self, pixels: torch.Tensor) -> Maps:
        tokens = pixels.shape[-1] // TOKEN_PX
        side_px = tokens * self.backbone.config.patch_size
        x = functional.interpolate((pixels.expand(-1, 3, -1, -1) - 0.6) * 4, side_px, mode="bilinear")
        layers = self.backbone(x, output_hidden_states=True).hidden_states[4::4]
        taps = [functional.layer_norm(own[:, -(tokens**2) :], own.shape[2:]) for own in layers]
        x = self.decoder(torch.cat(taps, 2).unflatten(1, (tokens, tokens)).permute(0, 3, 1, 2))
        return {name: head(x) for name, head in self.heads.items()}

    def groups(self) -> list[dict[str, Any]]:
        """Early layers move least, so that what pretraining taught about real pictures is kept."""
        layers = [self.backbone.embeddings, *self.backbone.encoder.layer]
        new = {"params": [*self.decoder.parameters(), *self.heads.parameters()], "share": DECODER_SHARE}
        return [new, *({"params": own.parameters(), "share": DECAY**n} for n, own in enumerate(layers[::-1]))]


class TubuleResNet(nn.Module):
    """A pretrained ResNet-18 to stride 16, with one narrow stage more and a light decoder.

    It outlines tubules in bright field, from the green channel alone. Every stain absorbs green, and a
    network that sees colour takes an unfamiliar stain for another organ.
    """

    def __init__(self) -> None:
        super().__init__()
        backbone = timm_network(STUDENT_BACKBONE, in_chans=1)
        first = nn.Sequential(backbone.conv1, backbone.bn1, backbone.act1)
        second = nn.Sequential(backbone.maxpool, backbone.layer1)
        last = nn.Sequential(conv_layer(256, 128, 3, 2), conv_layer(128, 128))
        self.stages = nn.ModuleList([first, second, backbone.layer2, backbone.layer3[:1], last])
        widths = [16, 32, 48, 64, 96]
        self.lateral = nn.ModuleList(map(partial(conv_layer, size=1), [64, 64, 128, 256, 128], widths))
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
