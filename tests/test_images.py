"""Readers, and the `info` command."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from conftest import gonadia
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gonadia.images.files import open_image, read_pixels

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


def test_real_files_agree_with_two_other_readers(data):
    expected = pd.read_csv(data / "formats" / "expected.csv")
    readable = expected[expected.file.str.contains(r"\.(?:tiff?|svs|btf)$")]
    assert len(readable) >= 5
    for row in readable.itertuples():
        found = info(data / "formats" / row.file)
        assert (found["width"], found["height"], found["channels"]) == (
            row.width,
            row.height,
            row.channels,
        ), row.file
        assert found["um_per_px"] == (
            None if pd.isna(row.um_per_px) else pytest.approx(row.um_per_px, 1e-2)
        ), row.file
