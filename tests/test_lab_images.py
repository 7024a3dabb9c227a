"""Images as labs export them give the pixels, sizes and names of a plain TIFF."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import gonadia
from formats import write_lif
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gonadia import api
from gonadia.errors import InputError
from gonadia.images.array import ArrayImage
from gonadia.images.files import READ_SUFFIXES, open_image, read_pixels
from gonadia.images.sources import discover
from gonadia.simulate.section import simulate_section
from gonadia.simulate.stains import render_dapi
from gonadia.testis.channels import channel_called
from gonadia.testis.protocol import load_protocol
from gonadia.testis.slide import Tiling, survey

DEEP = np.random.default_rng(0).integers(0, 4096, (3, 96, 128), np.uint16)
GREY = (DEEP[0] >> 4).astype(np.uint8)
COLOUR = np.ascontiguousarray((DEEP >> 4).astype(np.uint8).transpose(1, 2, 0))
RAMP = np.arange(256, dtype=np.uint16) * 256


def per_cm(*um_per_px):
    return {"resolution": [1e4 / size for size in um_per_px], "resolutionunit": "CENTIMETER"}


def test_a_colour_lif_is_stored_blue_first_and_dyes_keep_their_order(tmp_path):
    names, blue_first = ["Blue", "Green", "Red"], COLOUR[..., ::-1].copy()
    stack = blue_first[None].transpose(0, 3, 1, 2)
    camera = write_lif(tmp_path / "camera.lif", stack, 0.5, names)
    assert np.array_equal(read_pixels(camera), COLOUR) and api.info(camera).is_rgb
    dyes = write_lif(tmp_path / "dyes.lif", stack.copy(), 0.5, names)
    assert np.array_equal(read_pixels(dyes), blue_first) and api.info(dyes).channel_names == tuple(names)


def test_a_fluorescent_svs_keeps_all_its_bits(tmp_path):
    about = "Aperio Image Library v11\n128x96 (32x32) RAW|AppMag = 20|MPP = 0.4630|Dye = DAPI"
    with tifffile.TiffWriter(tmp_path / "a.svs") as tiff:
        tiff.write(DEEP[0], tile=(32, 32), description=about, metadata=None)
        tiff.write(GREY[::4, ::4], description=about, metadata=None)
    info = api.info(tmp_path / "a.svs")
    assert (info.um_per_px, info.channel_names, info.dtype) == (0.463, ("DAPI",), "uint16")
    assert np.array_equal(read_pixels(tmp_path / "a.svs")[..., 0], DEEP[0])


@pytest.mark.parametrize("layout", [{}, {"tile": (32, 32), "compression": "zlib"}])
def test_min_is_white_is_inverted_unless_imagej_meant_a_colour_table(tmp_path, layout):
    for pixels in (GREY, DEEP[0]):
        tifffile.imwrite(tmp_path / "a.tif", ~pixels, photometric="miniswhite", **layout)
        assert np.array_equal(read_pixels(tmp_path / "a.tif")[..., 0], pixels)
    imagej = {"description": "ImageJ=1.54f\n", "metadata": None}
    tifffile.imwrite(tmp_path / "b.tif", GREY, photometric="miniswhite", **imagej, **layout)
    assert np.array_equal(read_pixels(tmp_path / "b.tif")[..., 0], GREY)


def test_an_imagej_colour_table_is_only_for_display_and_indexed_colour_is_colour(tmp_path):
    fire = np.array([np.interp(RAMP, [0, 2e4, 4e4, 65280], to) for to in np.eye(4)[1:] * 65280], np.uint16)
    for table in (np.array([0 * RAMP, RAMP, RAMP]), fire):
        tifffile.imwrite(tmp_path / "a.tif", GREY, imagej=True, colormap=table)
        assert np.array_equal(read_pixels(tmp_path / "a.tif"), GREY[..., None])
    palette = COLOUR.reshape(-1, 3)[:256]
    tifffile.imwrite(tmp_path / "b.tif", GREY, imagej=True, colormap=palette.T.astype(np.uint16) * 256)
    assert np.array_equal(read_pixels(tmp_path / "b.tif"), palette[GREY])


@pytest.mark.parametrize("is_marked", [False, True])
def test_a_thumbnail_on_the_first_page_is_not_the_image(tmp_path, is_marked):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(COLOUR[::5, ::5], subfiletype=int(is_marked), metadata=None, **per_cm(2.5, 2.5))
        tiff.write(COLOUR, metadata=None, **per_cm(0.5, 0.5))
    assert np.array_equal(read_pixels(tmp_path / "a.tif"), COLOUR)
    assert api.info(tmp_path / "a.tif").um_per_px == 0.5


def test_a_qptiff_names_its_dyes_and_antibodies(tmp_path):
    def page(pixels, kind, names=""):
        root = "PerkinElmer-QPI-ImageDescription"
        about = (
            f'<?xml version="1.0" encoding="utf-16"?><{root}><ImageType>{kind}</ImageType>{names}</{root}>'
        )
        tiff.write(pixels, description=about, software="PerkinElmer-QPI", metadata=None, **per_cm(0.5, 0.5))

    with tifffile.TiffWriter(tmp_path / "a.qptiff") as tiff:
        page(DEEP[0], "FullResolution", "<Name>DAPI</Name>")
        page(DEEP[1], "FullResolution", "<Name>Opal 520</Name><Biomarker>SOX9</Biomarker>")
        page(COLOUR[::4, ::4], "Thumbnail")
    info = api.info(tmp_path / "a.qptiff")
    assert (info.channel_names, info.um_per_px) == (("DAPI", "Opal 520 (SOX9)"), 0.5)
    assert [channel_called(info, name) for name in ("sox9", "Opal 520", "1")] == [1, 1, 0]
    assert np.array_equal(read_pixels(tmp_path / "a.qptiff"), DEEP[:2].transpose(1, 2, 0))


def test_webp_and_a_phones_heic_are_read_upright(tmp_path):
    upright = np.zeros((64, 96, 3), np.uint8)
    upright[:32, :32] = 200, 40, 90
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.webp", exif=exif, lossless=True)
    assert np.array_equal(read_pixels(tmp_path / "a.webp"), upright)
    heic = Path(__file__).parent / "samples" / "sideways.heic"  # the same picture, saved the same way
    assert np.abs(read_pixels(heic).astype(int) - upright).mean() < 2
    (tmp_path / "cut.heic").write_bytes(heic.read_bytes()[:200])
    assert "cut.heic: it is damaged" in gonadia("info", tmp_path / "cut.heic", status=1).stderr


def test_a_folder_search_finds_just_the_files_that_info_reads(tmp_path):
    suffixes = {*READ_SUFFIXES, ".QPTIFF", ".bif", ".bak", ".dng", ""}
    suffixes -= {
        ".czi",
        ".nd2",
        ".lif",
        ".zarr",
        ".mrxs",
        ".dcm",
        ".ndpi",
        ".lsm",
    }  # these need their own content
    readable = set()
    for number, suffix in enumerate(suffixes):
        tifffile.imwrite(path := tmp_path / f"{number}{suffix}", COLOUR)
        try:
            assert api.info(path).width == 128
            readable.add(path)
        except InputError as error:
            assert suffix in (".bak", ".dng", "") and ".qptiff" in str(error)
    assert {source.path for source in discover([tmp_path]).sources} == readable


@pytest.fixture(scope="module")
def oblong(tmp_path_factory):
    """A disc 30 um across, in pixels of 0.4 x 0.5 um."""
    folder = tmp_path_factory.mktemp("oblong")
    y, x = np.mgrid[:80, :100] + 0.5
    disc = (np.hypot(x * 0.4 - 20, y * 0.5 - 20) < 15).astype(np.uint16) * 1000
    tifffile.imwrite(folder / "a.tif", disc, **per_cm(0.4, 0.5))
    tifffile.imwrite(folder / "a.ome.tif", disc, metadata={"PhysicalSizeX": 0.4, "PhysicalSizeY": 0.5})
    write_lif(folder / "a.lif", disc[None, None], 0.4, y_stretch=1.25)
    return sorted(folder.iterdir())


def test_pixels_that_are_not_square_give_true_areas_and_shapes(oblong):
    for path in oblong:
        disc, um_per_px = read_pixels(path)[..., 0] > 500, api.info(path).um_per_px
        assert disc.sum() * um_per_px**2 == pytest.approx(np.pi * 15**2, rel=0.01)
        assert disc.any(axis=0).sum() == pytest.approx(disc.any(axis=1).sum(), abs=1)


@given(x=st.integers(0, 99), y=st.integers(0, 99), side=st.integers(1, 100))
def test_squared_pixels_do_not_depend_on_the_region(oblong, x, y, side):
    expected = read_pixels(oblong[0])[y : y + side, x : x + side]
    with open_image(oblong[0]) as image:
        assert np.array_equal(image.read(0, x, y, *expected.shape[1::-1]), expected)


@pytest.fixture(scope="module")
def dapi():
    pixels = np.squeeze(render_dapi(simulate_section("mouse", 700_001, (200, 200)), 0.5, 1).pixels)
    return (pixels / np.percentile(pixels, 99.9)).clip(0, 1) * 200


def nuclear_signal(picture):
    slide = survey(ArrayImage(picture.astype(np.uint8)), load_protocol("mouse-dapi"), 2, 0.5, None, Tiling())
    return slide.overview[..., 0]


@pytest.mark.parametrize("has_bar", [False, True])
@pytest.mark.parametrize("hue", [(1, 1, 1), (0, 0, 1), (0, 1, 1), (0, 0.5, 1), (0.4, 0.2, 1)])
def test_dapi_in_any_shade_of_blue_is_the_grey_image(dapi, hue, has_bar):
    picture = dapi[..., None] * hue
    if has_bar:
        picture[-30:-20, 200:350] = 255
    assert np.array_equal(nuclear_signal(picture)[:-30], dapi.astype(np.uint8)[:-30])


def test_cyan_on_a_bright_haze_is_not_taken_for_bright_field(dapi):
    hazy = 150 + dapi / 2
    assert np.array_equal(nuclear_signal(hazy[..., None] * (0, 1, 1)), hazy.astype(np.uint8))


@pytest.mark.parametrize(
    ("nuclei", "marker"), [((0, 1, 0), (0, 0, 0)), ((0, 1, 0), (1, 0, 1)), ((0.5, 0.5, 0.5), (0.5, 0, 0.5))]
)
def test_a_picture_of_other_colours_is_not_guessed_at(dapi, nuclei, marker):
    with pytest.raises(InputError, match="say which colour"):
        nuclear_signal(dapi[..., None] * nuclei + np.rot90(dapi * (dapi > 120))[..., None] * marker)
