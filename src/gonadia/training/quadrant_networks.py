"""The two networks of Sano et al. 2020 (doi:10.1038/s41598-020-68611-0), with Grad-CAM built in."""

from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from gonadia.smear.quadrants import HEIGHT_PX, WIDTH_PX
from gonadia.smear.stage import STAGES
from gonadia.training.loop import use_half
from gonadia.training.networks import Maps, timm_network

VGG_BACKBONE = "vgg16.tv_in1k"
WIDTHS = [32, 64, 128, 256, 512]  # of CBR-LargeT's convolutions; VGG16's last is as wide


class QuadrantNet(nn.Module, ABC):
    """Takes quadrants with values from 0 to 255. `trunk` ends at the last convolution's activation."""

    def __init__(self, trunk: nn.Module, head: nn.Sequential) -> None:
        super().__init__()
        self.whiten = nn.Conv2d(3, 3, 1).requires_grad_(False)
        self.trunk, self.head = trunk, head

    def fit_whitening(self, colours: np.ndarray) -> None:
        """Centre and ZCA-whiten the colour channels, given a sample (n, 3) of training pixels."""
        variances, axes = np.linalg.eigh(np.cov(colours.T))
        matrix = axes / np.sqrt(variances + 50) @ axes.T
        state = {"weight": matrix[..., None, None], "bias": -matrix @ colours.mean(axis=0)}
        self.whiten.load_state_dict({name: torch.from_numpy(value) for name, value in state.items()})

    def features(self, x: torch.Tensor) -> torch.Tensor:
        x = self.whiten(x)
        with torch.autocast(x.device.type, torch.bfloat16, self.training and use_half(x.device.type)):
            return self.trunk(x).float()

    @abstractmethod
    def logit_gradients(self, features: torch.Tensor) -> torch.Tensor:
        """Return each logit's gradient by each channel, summed over space: (batch, stages, channels)."""

    def forward(self, x: torch.Tensor) -> Maps:
        """ONNX has no backward pass, so Grad-CAM's gradients are written out."""
        features = self.features(x)
        p = self.head(features).softmax(1)
        if self.training:
            return {"probabilities": p}
        gradients = self.logit_gradients(features)
        weights = p[..., None] * (gradients - p[:, None] @ gradients)
        return {"probabilities": p, "cam": torch.einsum("bsc,bchw->bshw", weights, features).relu()}


class Secreit(QuadrantNet):
    """VGG16's 13 convolutions, and two dense layers."""

    def __init__(self, pretrained: bool = True) -> None:
        trunk = timm_network(VGG_BACKBONE, pretrained).features[:-1]
        hidden = nn.Linear(WIDTHS[-1] * (HEIGHT_PX // 32) * (WIDTH_PX // 32), 500)
        dense = nn.Dropout(0.2), hidden, nn.ReLU(), nn.Dropout(0.2), nn.Linear(500, len(STAGES))
        super().__init__(trunk, nn.Sequential(nn.MaxPool2d(2), nn.Flatten(), *dense))

    def logit_gradients(self, features: torch.Tensor) -> torch.Tensor:
        hidden, last = self.head.get_parameter("3.weight"), self.head.get_parameter("6.weight")
        active = (self.head[:5](features) > 0).float()
        return ((last * active[:, None]) @ hidden).unflatten(2, (WIDTHS[-1], -1)).sum(3)


class CbrLargeT(QuadrantNet):
    """Five 7 x 7 convolutions with batch normalisation, trained from scratch, and one dense layer."""

    def __init__(self) -> None:
        layers: list[nn.Module] = []
        for before, after in pairwise([3, *WIDTHS]):
            convolution = nn.Conv2d(before, after, 7, padding=3, bias=False)
            layers += [convolution, nn.BatchNorm2d(after), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
        head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTHS[-1], len(STAGES)))
        super().__init__(nn.Sequential(*layers[:-1]), head)

    def logit_gradients(self, features: torch.Tensor) -> torch.Tensor:
        return self.head.get_parameter("2.weight")[None]
