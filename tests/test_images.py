"""Readers, and the `info` command."""

import json

import numpy as np
import pytest
import tifffile
from conftest import gonadia
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gonadia.images.files import open_image, read_pixels
from gonadia.images.sources import content_hash, discover

PIXELS = np.random.default_rng(0).integers(0, 60_000, (3, 150, 170), np.uint16)
LAYOUTS = {
    "one-strip": {},
    "big-endian": {"byteorder": ">"},
    "strips": {"rowsperstrip": 16, "compression": "lzw"},
    "tiles": {"tile": (32, 48), "compression": "zlib"},
}


def info(path):
    return json.loads(gonadia("info", path, "--json").stdout)


@pytest.fixture(scope="module")
def tiffs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiffs")
    for name, options in LAYOUTS.items():
        tifffile.imwrite(
            folder / f"{name}-cyx.tif", PIXELS, photometric="minisblack", metadata={"axes": "CYX"}, **options
        )
        tifffile.imwrite(
            folder / f"{name}-planar.tif", PIXELS, photometric="rgb", planarconfig="separate", **options
        )
        tifffile.imwrite(folder / f"{name}-yxc.tif", PIXELS.transpose(1, 2, 0), photometric="rgb", **options)
    return sorted(folder.iterdir())


@given(x=st.integers(0, 169), y=st.integers(0, 149), width=st.integers(1, 170), height=st.integers(1, 150))
def test_any_region_of_any_tiff_layout_has_the_files_pixels(tiffs, x, y, width, height):
    expected = PIXELS[:, y : y + height, x : x + width].transpose(1, 2, 0)
    for path in tiffs:
        with open_image(path) as image:
            assert np.array_equal(image.read(0, x, y, *expected.shape[1::-1]), expected), path.name


@pytest.mark.parametrize("dpi", [1, 72, 96, 144, 300, 600, 1000, 25400])
def test_a_print_resolution_is_no_pixel_size(tmp_path, dpi):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS[0], resolution=(dpi, dpi), resolutionunit="INCH")
    assert info(tmp_path / "a.tif")["um_per_px"] is None


def test_an_imagej_stack_has_its_lateral_pixel_size_and_is_projected(tmp_path):
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2}
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, imagej=True, resolution=(6.25, 6.25), metadata=metadata)
    assert info(tmp_path / "a.tif")["um_per_px"] == pytest.approx(0.16)
    with open_image(tmp_path / "a.tif", white_background=False) as image:
        assert np.array_equal(image.read(0, 0, 0, 170, 150)[..., 0], PIXELS.max(axis=0))


def test_info_names_ome_channels(tmp_path):
    metadata = {"axes": "CYX", "Channel": {"Name": ["SOX9", "DAPI", "γH2AX"]}, "PhysicalSizeX": 0.2}  # noqa: RUF001
    tifffile.imwrite(tmp_path / "a.ome.tif", PIXELS, photometric="minisblack", metadata=metadata)
    assert info(tmp_path / "a.ome.tif") == {
        "width": 170,
        "height": 150,
        "channels": 3,
        "channel_names": metadata["Channel"]["Name"],
        "dtype": "uint16",
        "um_per_px": 0.2,
        "levels": 1,
        "scenes": 1,
    }


def test_a_phone_photograph_is_read_upright(tmp_path):
    upright = np.zeros((40, 60, 3), np.uint8)
    upright[:16, :16] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.jpg", exif=exif, quality=100)
    assert np.abs(read_pixels(tmp_path / "a.jpg").astype(int) - upright).max() < 8


def test_a_header_past_the_limit_is_refused_without_decoding(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.bmp")
    content = bytearray((tmp_path / "a.bmp").read_bytes())
    content[18:26] = (50_000).to_bytes(4, "little") * 2
    (tmp_path / "a.bmp").write_bytes(content)
    assert "past the limit" in gonadia("info", tmp_path / "a.bmp", status=1).stderr


@given(kind=st.sampled_from(range(12)), share=st.floats(0, 0.999))
def test_a_cut_off_tiff_gives_one_line(tiffs, tmp_path_factory, kind, share):
    path = tmp_path_factory.getbasetemp() / "cut.tif"
    content = tiffs[kind].read_bytes()
    path.write_bytes(content[: int(len(content) * share * 0.3)])
    (line,) = gonadia("info", path, status=1).stderr.splitlines()
    assert "cut.tif" in line


def test_a_time_series_is_its_first_frame_and_unnamed_planes_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, imagej=True, metadata={"axes": "TYX"})
    assert np.array_equal(read_pixels(tmp_path / "a.tif")[..., 0], PIXELS[0])
    assert "first of 3 time points" in gonadia("info", tmp_path / "a.tif").stdout
    tifffile.imwrite(tmp_path / "b.tif", np.tile(PIXELS, (4, 1, 1)), metadata=None)
    assert "does not say what they are" in gonadia("info", tmp_path / "b.tif", status=1).stderr


def test_an_ome_tiff_in_a_file_per_channel_is_one_input(tmp_path):
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="c{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(3)
    )
    sizes = 'SizeX="170" SizeY="150" SizeC="3" SizeZ="1" SizeT="1" Type="uint16" DimensionOrder="XYCZT"'
    for c in range(3):
        xml = f'<OME UUID="urn:uuid:{c}"><Image><Pixels {sizes}>{planes}</Pixels></Image></OME>'
        tifffile.imwrite(tmp_path / f"c{c}.ome.tif", PIXELS[c], description=xml, metadata=None)
    (source,) = discover([tmp_path]).sources
    assert np.array_equal(read_pixels(source.path), PIXELS.transpose(1, 2, 0))
    before = content_hash(source.path)
    tifffile.imwrite(tmp_path / "c2.ome.tif", PIXELS[0], description=xml, metadata=None)
    assert content_hash(source.path) != before
