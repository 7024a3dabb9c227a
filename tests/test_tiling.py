"""Where a slide is cut into tiles must not show in the results."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gonadia.images.array import ArrayImage
from gonadia.images.tiles import tile_grid
from gonadia.images.view import View
from gonadia.models.folder import load_model
from gonadia.testis.analysis import analyse_slide
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling

NOISE = ArrayImage(np.random.default_rng(0).integers(0, 256, (301, 407, 3), np.uint8))
sides = st.integers(1, 8).map(lambda n: 32 * n)


@given(width=st.integers(1, 900), height=st.integers(1, 900), side=sides)
def test_every_point_has_exactly_one_owner(width, height, side):
    corners = np.mgrid[0:width:32, 0:height:32].reshape(2, -1).T
    points = np.vstack([corners, np.random.default_rng(side).random((200, 2)) * [width, height]])
    assert (sum(tile.owns(points).astype(int) for tile in tile_grid(width, height, side)) == 1).all()


@given(downsample=st.floats(0.6, 12), side=sides)
def test_a_view_read_in_tiles_is_the_view_read_whole(downsample, side):
    view = View(NOISE, downsample)
    whole = view.read(0, 0, view.width, view.height)
    for tile in tile_grid(view.width, view.height, side):
        part = tile.read(view, 32)[32 : 32 + tile.height, 32 : 32 + tile.width]
        assert np.abs(part - whole[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width]).max() < 1


class Watched(ArrayImage):
    largest_read_px = 0

    def read(self, level, x, y, width, height):
        self.largest_read_px = max(self.largest_read_px, width * height)
        return super().read(level, x, y, width, height)


def analyse(image, protocol, tiling):
    return analyse_slide(image, load_model(protocol), load_protocol(protocol), tiling)


def test_tile_size_and_workers_change_no_tubule_and_no_nucleus(slide):
    image = ArrayImage(slide.pixels, slide.um_per_px)
    whole, tiled = (analyse(image, slide.protocol, tiling) for tiling in (Tiling(1, 2048), Tiling(2, 128)))
    assert [call.stage for call in tiled.calls] == [call.stage for call in whole.calls]
    for ours, theirs in zip(tiled.tubules, whole.tubules, strict=True):
        assert ours.outline.symmetric_difference(theirs.outline).area < 0.02 * theirs.outline.area + 100
    ours, theirs = (set(zip(a.cells.x_px, a.cells.y_px, strict=True)) for a in (tiled, whole))
    assert len(ours) == len(tiled.cells) > 1000
    assert len(ours ^ theirs) < 0.01 * len(theirs)  # an outline that moves by a pixel gains or loses a few


def test_a_large_slide_is_never_read_whole(mouse):
    pixels = np.zeros((9000, 9000), np.uint8)
    pixels[4000 : 4000 + mouse.pixels.shape[0], 5000 : 5000 + mouse.pixels.shape[1]] = mouse.pixels
    image = Watched(pixels, mouse.um_per_px)
    analysis = analyse(image, "mouse-dapi", Tiling(2))
    assert image.largest_read_px < pixels.size / 8
    assert analysis.cells.x_px.median() == pytest.approx(5000 + mouse.pixels.shape[1] / 2, abs=250)
