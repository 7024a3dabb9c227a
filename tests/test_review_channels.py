"""The channels that the review shows."""

import numpy as np
import pytest
import tifffile
from conftest import gonadia
from reviewing import ask

from gonadia import api

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


def test_the_channels_of_a_colour_picture_with_one_name_go_by_their_colours(painted_mouse, tmp_path):
    blue = painted_mouse.pixels[::8, ::8]
    pixels, path = np.dstack([0 * blue, 0 * blue, blue]), tmp_path / "a.ome.tif"
    tifffile.imwrite(path, pixels, photometric="rgb", metadata={"Channel": {"Name": ["camera"]}})
    gonadia("testis", path, "--protocol", "mouse-dapi", "--um-per-px", 3.2, "--out", tmp_path / "study")
    with api.review(tmp_path / "study", browser=False) as app:
        channels = ask(app, f"images/{ask(app, 'study')['images'][0]['key']}")["channels"]
    assert {own["name"]: own["shown"] for own in channels} == {"red": False, "green": False, "blue": True}
