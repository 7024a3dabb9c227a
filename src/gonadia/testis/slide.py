"""A first look at a slide: its scale, nuclear channel, stain, contrast and where its tissue is."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from gonadia.errors import InputError
from gonadia.images.base import Image
from gonadia.images.tiles import Tile, tile_grid
from gonadia.images.view import View
from gonadia.parallel import ordered_map
from gonadia.testis.channels import channels_to_survey, check_stain, only_signal
from gonadia.testis.contrast import BrightField, Contrast, Fluorescence
from gonadia.testis.protocol import Protocol

OVERVIEW_PX = 3200
MAX_SIDE_MM = 100
COARSEST_UM_PER_PX = 1.0  # at which nuclei can still be typed
Result = TypeVar("Result")
# Called with the name of a step, the tiles done and the tiles in all.
OnTile = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Tiling:
    """How a slide is cut up and shared out. Results do not depend on it."""

    workers: int = 1
    side_px: int = 768
    on_tile: OnTile | None = None

    def map(self, step: str, work: Callable[[Tile], Result], tiles: Sequence[Tile]) -> Iterator[Result]:
        for done, result in enumerate(ordered_map(work, tiles, self.workers), 1):
            if self.on_tile:
                self.on_tile(step, done, len(tiles))
            yield result


@dataclass(frozen=True)
class Slide:
    """`overview` is the whole slide, of at most `OVERVIEW_PX` a side, in `channels` only."""

    image: Image
    protocol: Protocol
    um_per_px: float
    channels: list[int]
    contrast: Contrast
    overview: np.ndarray

    @property
    def shows_nuclei(self) -> bool:
        return self.um_per_px <= COARSEST_UM_PER_PX

    def view(self, um_per_px: float) -> View:
        return View(self.image, um_per_px / self.um_per_px, self.channels)

    def is_blank(self, view: View, tile: Tile) -> bool:
        scale = self.overview.shape[1] / view.width
        rows = slice(max(0, int(tile.y * scale) - 1), math.ceil((tile.y + tile.height) * scale) + 1)
        columns = slice(max(0, int(tile.x * scale) - 1), math.ceil((tile.x + tile.width) * scale) + 1)
        region = self.overview[rows, columns]
        return not region.size or self.contrast.is_blank(self.contrast.apply(region))


def survey(
    image: Image,
    protocol: Protocol,
    contrast_um_per_px: float,
    um_per_px: float | None,
    nuclear_channel: str | None,
    tiling: Tiling,
) -> Slide:
    """Read `image` once at low power. `um_per_px` overrides the file's own pixel size."""
    info = image.info
    um_per_px = um_per_px or info.um_per_px
    if um_per_px is None:
        raise InputError("it records no pixel size; give one with --um-per-px")
    if max(info.width, info.height) * um_per_px > MAX_SIDE_MM * 1000:
        raise InputError(
            f"at {um_per_px:g} um/px it would be over {MAX_SIDE_MM} mm across; check --um-per-px"
        )
    channels = channels_to_survey(info, protocol, nuclear_channel)
    view = View(image, max(1, max(info.width, info.height) / OVERVIEW_PX), channels)
    overview = np.empty((view.height, view.width, len(channels)), np.float32)
    tiles = tile_grid(view.width, view.height, 256)
    parts = tiling.map("reading", lambda t: view.read(t.x, t.y, t.width, t.height), tiles)
    for tile, part in zip(tiles, parts, strict=True):
        overview[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width] = part

    shrink = min(1.0, view.downsample * um_per_px / contrast_um_per_px)
    size = (math.ceil(view.width * shrink), math.ceil(view.height * shrink))
    sample = cv2.resize(overview, size, interpolation=cv2.INTER_AREA).reshape(-1, len(channels))
    sample = sample[:: 1 + len(sample) // 2_000_000]
    check_stain(sample, protocol)
    if not protocol.fluorescent:
        return Slide(image, protocol, um_per_px, channels, BrightField.fit(sample), overview)
    keep = [only_signal(sample)]
    contrast = Fluorescence.fit(sample[:, keep])
    return Slide(image, protocol, um_per_px, [channels[keep[0]]], contrast, overview[..., keep])
