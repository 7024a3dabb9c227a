"""Where a slide is cut into tiles must not show in the results."""

import re
from dataclasses import astuple
from functools import partial

import numpy as np
import pandas as pd
import pytest
from conftest import gonadia, save_slide, table
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree

from gonadia import api
from gonadia.images.array import ArrayImage
from gonadia.images.files import open_image
from gonadia.images.tiles import tile_grid
from gonadia.images.view import BLOCK_PX, View
from gonadia.models.folder import load_model
from gonadia.testis.analysis import analyse_slide
from gonadia.testis.nuclei import find_nuclei
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling, survey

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
    largest_read_px = read_px = 0

    def read_channels(self, level, region, channels):
        width, height = region[2:]
        self.largest_read_px = max(self.largest_read_px, width * height)
        self.read_px += width * height
        return super().read_channels(level, region, channels)


def analyse(image, protocol, tiling):
    return analyse_slide(image, load_model(protocol), load_protocol(protocol), tiling)


@pytest.mark.slow
def test_tile_size_and_workers_change_no_tubule_and_no_nucleus(slide):
    image = ArrayImage(slide.pixels, slide.um_per_px)
    whole, tiled = (analyse(image, slide.protocol, tiling) for tiling in (Tiling(1, 2048), Tiling(2, 128)))
    # Tubules are numbered from left to right, so two in one column may swap when an outline moves by a pixel.
    _, twins = KDTree([own.centre_um for own in whole.tubules]).query(
        [own.centre_um for own in tiled.tubules]
    )
    assert sorted(twins) == list(range(len(whole.tubules)))
    assert [call.stage for call in tiled.calls] == [whole.calls[twin].stage for twin in twins]
    for ours, twin, numbered_alike in zip(tiled.tubules, twins, whole.tubules, strict=True):
        theirs = whole.tubules[twin]
        assert ours.outline.symmetric_difference(theirs.outline).area < 0.02 * theirs.outline.area + 100
        assert ours.outline.centroid.x == pytest.approx(numbered_alike.outline.centroid.x, abs=2)
    assert len(tiled.cells.drop_duplicates(["x_px", "y_px"])) == len(tiled.cells) > 1000
    # Rounding to 8 bits may tip a peak into the next pixel of its map, which is under 1.2 um away.
    strays = 0
    for ours, theirs in ((tiled.cells, whole.cells), (whole.cells, tiled.cells)):
        away_px, nearest = KDTree(theirs[["x_px", "y_px"]]).query(ours[["x_px", "y_px"]])
        is_retyped = ours["type"].to_numpy() != theirs["type"].to_numpy()[nearest]
        strays += ((away_px * slide.um_per_px > 1.2) | is_retyped).sum()
    assert strays < 0.01 * len(whole.cells)  # an outline that moves by a pixel gains or loses a few


@pytest.mark.slow
def test_a_large_slide_is_never_read_whole(mouse):
    pixels = np.zeros((9000, 9000), np.uint8)
    pixels[4000 : 4000 + mouse.pixels.shape[0], 5000 : 5000 + mouse.pixels.shape[1]] = mouse.pixels
    image = Watched(pixels, mouse.um_per_px)
    analysis = analyse(image, "mouse-dapi", Tiling(2))
    assert image.largest_read_px < pixels.size / 8
    assert analysis.cells.x_px.median() == pytest.approx(5000 + mouse.pixels.shape[1] / 2, abs=250)


def test_glass_with_dust_on_it_runs_no_network(dog):
    pixels = np.full((4000, 4000, 3), 240, np.uint8)
    pixels[: dog.pixels.shape[0], : dog.pixels.shape[1]] = dog.pixels
    pixels[2000:2020, 2000:2020] = pixels[3000:3020, 300:320] = 60
    slide = survey(ArrayImage(pixels, dog.um_per_px), load_protocol("dog-he"), 2, None, None, Tiling())
    view = slide.view(2)
    looked_at = [tile for tile in tile_grid(view.width, view.height, 128) if not slide.is_blank(view, tile)]
    assert {(tile.x, tile.y) for tile in looked_at} == {(x, y) for x in (0, 128, 256) for y in (0, 128, 256)}


def test_transparent_areas_do_not_set_the_contrast(tmp_path, mouse):
    lifted = (mouse.pixels * 0.7 + 50).astype(np.uint8)
    both = np.pad(np.dstack([lifted, np.full_like(lifted, 255)]), ((0, 900), (300, 0), (0, 0)))
    Image.fromarray(both).save(tmp_path / "a.png", compress_level=1)
    protocol = load_protocol("mouse-dapi")
    with open_image(tmp_path / "a.png", white_background=False) as image:
        ours, plain = (survey(i, protocol, 2.5, 0.4, None, Tiling()) for i in (image, ArrayImage(lifted)))
    assert astuple(ours.contrast) == pytest.approx(astuple(plain.contrast), rel=0.05)


@pytest.mark.slow
def test_another_origin_gives_the_same_nuclei(mouse):
    """Cut by 16 px of the nucleus network, so that only the tiles' borders move."""
    whole, cut = (
        analyse(ArrayImage(mouse.pixels[start:, start:], 0.4), "mouse-dapi", Tiling(1, 256)).cells
        for start in (0, 64)
    )
    inner = whole[(whole.x_px > 400) & (whole.y_px > 400)]
    distance, nearest = KDTree(cut[["x_px", "y_px"]] + 64).query(inner[["x_px", "y_px"]])
    assert len(inner) > 500 and (distance < 2).mean() > 0.97
    assert len(set(nearest[distance < 2])) == (distance < 2).sum()


@pytest.mark.slow
def test_more_than_65535_nuclei_all_keep_their_ids(tmp_path, mouse, monkeypatch):
    def many(*arguments):
        found = find_nuclei(*arguments)
        return [found[np.arange(len(found)).repeat(70_000 // len(found) + 1)]]

    monkeypatch.setattr("gonadia.testis.analysis.nuclei_by_tile", many)
    api.testis(mouse.path, tmp_path, protocol="mouse-dapi")
    cells = pd.read_parquet(tmp_path / "tables" / "cells" / "slide.parquet")
    assert len(cells) > 2**16 and cells.cell.tolist() == list(range(1, len(cells) + 1))
    exported = (tmp_path / "qupath" / "slide.cells.geojson").read_bytes()
    assert len(set(re.findall(rb'"id":"([^"]+)"', exported))) == len(cells)


def test_ten_times_the_area_asks_for_no_larger_region_and_ten_times_the_pixels():
    def reads(side_px):
        image = Watched(np.broadcast_to(np.uint8(9), (side_px, side_px)), 0.16)
        analyse(image, "mouse-dapi", Tiling())
        return image.largest_read_px, image.read_px

    (largest, total), (largest_of_ten, total_of_ten) = reads(6400), reads(20_238)
    assert largest_of_ten <= BLOCK_PX**2 >= largest and total_of_ten < 11 * total


@pytest.mark.parametrize("error", [0.5, 1.9])
def test_a_pixel_size_that_the_nuclei_contradict_is_flagged_with_one_that_fits(tmp_path, slide, error):
    path = save_slide(tmp_path / "a.tif", slide.pixels[:700, :700], slide.um_per_px * error)
    output = gonadia("testis", path, "--protocol", slide.protocol, "--out", tmp_path / "study").stdout
    (fitting,) = re.findall(r"would fit about ([\d.]+);", output)
    assert float(fitting) == pytest.approx(slide.um_per_px, rel=0.3)
    assert all("pixel-size" in flags for flags in table(tmp_path / "study", "tubules")["flags"])
    assert "would fit" in (tmp_path / "study" / "report.html").read_text(encoding="utf-8")
    assert "would fit" not in (slide.study / "report.html").read_text(encoding="utf-8")


def test_batches_of_tubules_and_rows_of_tiles_change_no_cell(mouse, monkeypatch):
    field = mouse.pixels[:640, :800]
    image = ArrayImage(np.dstack([field, field[::-1]]), mouse.um_per_px)
    analyse_field = partial(
        analyse_slide, image, load_model("mouse-dapi"), load_protocol("mouse-dapi"), Tiling(1, 384), None, "1"
    )
    whole = analyse_field()
    monkeypatch.setattr("gonadia.testis.analysis.TUBULES_PER_BATCH", 1)
    monkeypatch.setattr("gonadia.testis.spill.IN_MEMORY_BYTES", 100)
    batched = analyse_field()
    assert len(list(batched.batches)) > 1 == len(list(whole.batches))
    assert batched.calls == whole.calls and batched.cells.equals(whole.cells)
    assert (whole.cells.channel2_nucleus_mean > 0).all()
