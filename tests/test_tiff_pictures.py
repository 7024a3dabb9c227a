"""A plain TIFF that holds several pictures."""

import numpy as np
import pytest
import tifffile
from conftest import gonadia, save_smear, table

from gonadia.images.files import read_pixels

pytestmark = pytest.mark.no_report


def test_each_picture_of_a_plain_tiff_gets_a_result_and_its_thumbnail_none(tmp_path):
    first, second = (read_pixels(save_smear(tmp_path / "a.png", stage)) for stage in ("estrus", "diestrus"))
    with tifffile.TiffWriter(tmp_path / "two.tif") as tiff:
        for pixels in (first[::4, ::4], first, second[:-16]):
            tiff.write(np.ascontiguousarray(pixels), metadata=None)
    gonadia("smear", tmp_path / "two.tif", "--out", tmp_path / "study")
    smears = table(tmp_path / "study", "smears")
    assert smears.set_index("file").stage.to_dict() == {"two.tif#1": "estrus", "two.tif#2": "diestrus"}
