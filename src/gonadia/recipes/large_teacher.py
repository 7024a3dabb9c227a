"""A large pretrained network. It carries what it learns from simulation over to real tissue."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from gonadia.training.networks import Maps

BACKBONE = "facebook/dinov2-with-registers-base"
TOKEN_PX = 8
DECAY = 0.82  # of the rate, from each layer to the one before it
DECODER_SHARE = 10


class LargeTeacher(nn.Module):
    """DINOv2 with a token for every 8 pixels of a square crop. Its maps have half the crop's resolution."""

    def __init__(self, side_px: int, maps: dict[str, int]) -> None:
        super().__init__()
        from transformers import AutoModel

        self.backbone, self.tokens = AutoModel.from_pretrained(BACKBONE), side_px // TOKEN_PX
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
        side_px = self.tokens * self.backbone.config.patch_size
        x = functional.interpolate((pixels.expand(-1, 3, -1, -1) - 0.6) * 4, side_px, mode="bilinear")
        layers = self.backbone(x, output_hidden_states=True).hidden_states[4::4]
        taps = [functional.layer_norm(own[:, -(self.tokens**2) :], own.shape[2:]) for own in layers]
        x = self.decoder(torch.cat(taps, 2).unflatten(1, (self.tokens, self.tokens)).permute(0, 3, 1, 2))
        return {name: head(x) for name, head in self.heads.items()}

    def groups(self) -> list[dict[str, Any]]:
        """Early layers move least, so that what pretraining taught about real pictures is kept."""
        layers = [self.backbone.embeddings, *self.backbone.encoder.layer]
        new = {"params": [*self.decoder.parameters(), *self.heads.parameters()], "share": DECODER_SHARE}
        return [new, *({"params": own.parameters(), "share": DECAY**n} for n, own in enumerate(layers[::-1]))]
