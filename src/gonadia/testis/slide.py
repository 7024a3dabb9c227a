"""A first look at a slide: its scale, nuclear channel, stain, contrast and where its tissue is."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np
import shapely

from gonadia.errors import InputError, Remedy
from gonadia.images.array import ArrayImage
from gonadia.images.base import Image, ImageInfo
from gonadia.images.tiles import Tile, tile_grid
from gonadia.images.view import View
from gonadia.parallel import ordered_map
from gonadia.testis.channels import channels_to_survey, check_stain, only_signal
from gonadia.testis.contrast import BrightField, Contrast, Fluorescence, outshining
from gonadia.testis.field import field_mask, lit_field
from gonadia.testis.protocol import Protocol

OVERVIEW_PX = 3200
SAMPLE_PX = 2_000_000
PATCHES, PATCH_PX = 48, 128
DUST_UM2, AROUND_UM = 400, 100  # less stain than this, within a square this wide, is glass
MAX_SIDE_MM = 100
COARSEST_UM_PER_PX = 1.0  # at which nuclei can still be typed
Result = TypeVar("Result")
# Called with the name of a step, the tiles done and the tiles in all.
OnTile = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Tiling:
    """How a slide is cut up and shared out. Another `side_px` moves outlines by about a pixel."""

    workers: int = 1
    side_px: int = 1024
    on_tile: OnTile | None = None

    def map(self, step: str, work: Callable[[Tile], Result], tiles: Sequence[Tile]) -> Iterator[Result]:
        for done, result in enumerate(ordered_map(work, tiles, self.workers), 1):
            if self.on_tile:
                self.on_tile(step, done, len(tiles))
            yield result


@dataclass(frozen=True)
class Slide:
    """`overview` is the whole slide in `channels` only, shrunk by `shrink` to `OVERVIEW_PX` or less.

    `field_um` is the part that shows the specimen: all of it, unless it has a dark surround.
    """

    image: Image
    protocol: Protocol
    um_per_px: float
    channels: list[int]
    contrast: Contrast
    overview: np.ndarray
    shrink: float
    field_um: shapely.Geometry

    @property
    def shows_nuclei(self) -> bool:
        return self.um_per_px <= COARSEST_UM_PER_PX

    @property
    def measured_channels(self) -> int:
        """How many channels are measured on each nucleus: all of them, if any may show a marker."""
        return self.image.info.channels if self.protocol.fluorescent and self.image.info.channels > 1 else 0

    def view(self, um_per_px: float) -> View:
        """The slide at this pixel size. It comes from the overview if it can, to save reading the file."""
        blocks = um_per_px / self.um_per_px / self.shrink
        if self.shrink > 1 and math.isclose(blocks, round(blocks)):
            return View(ArrayImage(self.overview), round(blocks))
        return View(self.image, um_per_px / self.um_per_px, self.channels)

    @cached_property
    def is_stained(self) -> np.ndarray:
        """Which pixels of the overview show tissue."""
        within = field_mask(self.field_um, self.overview.shape, 1 / (self.um_per_px * self.shrink))
        return self.contrast.is_stained(self.overview) & within

    @cached_property
    def _stain_um2(self) -> np.ndarray:
        """The stained area around each pixel of the overview."""
        um_per_px = self.um_per_px * self.shrink
        box = (max(1, round(AROUND_UM / um_per_px)),) * 2
        return cv2.boxFilter(self.is_stained.view(np.uint8), cv2.CV_32F, box, normalize=False) * um_per_px**2

    def places_px(self, count: int) -> np.ndarray:
        """Up to `count` points (n, 2), far apart and well within the tissue."""
        stain_um2 = self._stain_um2[::4, ::4]
        rows, columns = np.nonzero(stain_um2 >= max(DUST_UM2, 0.6 * stain_um2.max()))
        bands = np.array_split(np.column_stack([columns, rows]), count)
        # From the left in the top band, to the right in the bottom one.
        places = [
            band[band[:, 0].argsort(kind="stable")[int(len(band) * (index + 0.5) / count)]]
            for index, band in enumerate(bands)
            if len(band)
        ]
        return np.array(places) * 4 * self.shrink

    def is_blank(self, view: View, tile: Tile) -> bool:
        scale = self.overview.shape[1] / view.width
        rows = slice(max(0, int(tile.y * scale) - 1), math.ceil((tile.y + tile.height) * scale) + 1)
        columns = slice(max(0, int(tile.x * scale) - 1), math.ceil((tile.x + tile.width) * scale) + 1)
        return bool(self._stain_um2[rows, columns].max(initial=0) < DUST_UM2)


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
        raise InputError("it records no pixel size" + Remedy("; give one with --um-per-px"))
    if max(info.width, info.height) * um_per_px > MAX_SIDE_MM * 1000:
        raise InputError(
            f"at {um_per_px:g} um/px it would be over {MAX_SIDE_MM} mm across; check "
            + Remedy("--um-per-px", "the pixel size")
        )
    channels = channels_to_survey(info, protocol, nuclear_channel)
    coarse, shrink = contrast_um_per_px / um_per_px, max(1, max(info.width, info.height) / OVERVIEW_PX)
    if 1 < shrink <= coarse:
        shrink = coarse / math.floor(coarse / shrink)
    overview = _read_whole(View(image, shrink, channels), tiling)

    zoom = min(1.0, shrink / coarse)
    size = (math.ceil(overview.shape[1] * zoom), math.ceil(overview.shape[0] * zoom))
    small = cv2.resize(overview, size, interpolation=cv2.INTER_AREA) if zoom < 1 else overview
    small, field_um = np.atleast_3d(small), shapely.box(0, 0, info.width * um_per_px, info.height * um_per_px)
    if protocol.fluorescent:
        usable = ~outshining(small)
    else:
        small_um_per_px = um_per_px * info.width / small.shape[1]
        if field := lit_field(small):
            field_um &= shapely.transform(field, lambda xy: xy * small_um_per_px).buffer(0)
        usable = field_mask(field_um, small.shape, 1 / small_um_per_px)
    sample = _scanned(small, info, protocol, usable)
    sample = sample if len(sample) else small.reshape(-1, len(channels))
    check_stain(sample, protocol)
    if protocol.fluorescent and len(channels) > 1:
        keep = [only_signal(sample)]
        channels, sample, overview = [channels[keep[0]]], sample[:, keep], overview[..., keep]
    kind = Fluorescence if protocol.fluorescent else BrightField
    if info.dtype == "uint8" and not protocol.fluorescent:  # it is held to the end, so its size counts
        overview = cv2.convertScaleAbs(overview).reshape(overview.shape)
    slide = Slide(image, protocol, um_per_px, channels, kind.fit(sample), overview, shrink, field_um)
    # On a slide this large the overview blurs the nuclei, whose brightness sets the contrast.
    if shrink > coarse and (patches := _patches(slide, slide.view(contrast_um_per_px), tiling)):
        return replace(slide, contrast=kind.fit(np.concatenate(patches)))
    return slide


def _read_whole(view: View, tiling: Tiling) -> np.ndarray:
    tiles = tile_grid(view.width, view.height, 256)
    whole = np.empty((view.height, view.width, len(view.channels)), np.float32)
    parts = tiling.map("reading", lambda t: view.read(t.x, t.y, t.width, t.height), tiles)
    for tile, part in zip(tiles, parts, strict=True):
        whole[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width] = part
    return whole


def _scanned(pixels: np.ndarray, info: ImageInfo, protocol: Protocol, usable: np.ndarray) -> np.ndarray:
    """A sample (n, channels) of the `usable` pixels, less those that are transparent or were not scanned."""
    step = 1 + pixels[..., 0].size // SAMPLE_PX
    sample, usable = pixels.reshape(-1, pixels.shape[2])[::step], usable.ravel()[::step]
    if not info.has_gaps:
        return sample[usable]
    white = np.iinfo(info.dtype).max if np.dtype(info.dtype).kind in "ui" else 1
    fill = 0 if protocol.fluorescent else white
    gaps = cv2.inRange(pixels, *((fill + side * 1e-5 * white,) * pixels.shape[2] for side in (-1, 1)))
    # Their borders are mixed with them. A few pixels of that colour are sample that the camera clipped.
    gaps = cv2.dilate(cv2.erode(gaps, np.ones((5, 5), np.uint8)), np.ones((9, 9), np.uint8))
    return sample[usable & (gaps.ravel()[::step] == 0)]


def _patches(slide: Slide, view: View, tiling: Tiling) -> list[np.ndarray]:
    """Read samples of pixels from all over the tissue."""
    tiles = [tile for tile in tile_grid(view.width, view.height, PATCH_PX) if not slide.is_blank(view, tile)]
    count, um_per_px = min(PATCHES, len(tiles)), slide.um_per_px * view.downsample
    spread = [tiles[int((index + 0.5) * len(tiles) / count)] for index in range(count)]

    def sample(tile: Tile) -> np.ndarray:
        pixels = view.read(tile.x, tile.y, tile.width, tile.height)
        field = shapely.transform(slide.field_um, lambda xy: xy / um_per_px - (tile.x, tile.y))
        usable = field_mask(field, pixels.shape)
        if isinstance(slide.contrast, Fluorescence):
            usable &= ~slide.contrast.is_glare(pixels)
        return _scanned(pixels, slide.image.info, slide.protocol, usable)

    return [own for own in tiling.map("contrast", sample, spread) if len(own)]
