"""An image that was exported as one file per channel."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from conftest import gonadia, save_slide

from gonadia import api
from gonadia.errors import GonadiaError, InputError
from gonadia.images.channel_sets import find_channel_sets, shared_name
from gonadia.images.files import open_image

pytestmark = pytest.mark.no_report
PLANES = np.random.default_rng(0).integers(0, 255, (3, 20, 30), np.uint8)


def saved(folder, names):
    paths = [folder / f"{name}.tif" for name in names]
    for number, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        tifffile.imwrite(path, PLANES[number % 3])
    return paths


def opened(found):
    return open_image(found.path, False, 0, found.channel_files)


@pytest.mark.parametrize(
    ("names", "channels", "merged"),
    [
        (["m1_ch00", "m1_ch01", "m1"], ["ch00", "ch01"], 1),
        (["m1_DAPI", "m1_GFP", "m1_Merge"], ["DAPI", "GFP"], 1),
        (["C1-m1", "C2-m1", "C3-m1"], ["C1", "C2", "C3"], 0),
        (["m1_c1", "m1_c2", "m1_c1+2"], ["c1", "c2"], 1),
        (["m1_CH1", "m1_CH3", "m1_Overlay"], ["CH1", "CH3"], 1),
        (["m1 Hoechst", "m1 SOX9", "m1 Texas Red"], ["Hoechst", "SOX9", "Texas Red"], 0),
        (["m1_w1DAPI", "m1_w2Cy5"], ["w1DAPI", "w2Cy5"], 0),
        (["DAPI_405_m1", "SCP3_488_m1"], ["DAPI_405", "SCP3_488"], 0),
        (["m1_405", "m1_488"], ["405", "488"], 0),
        (["DAPI/m1", "GFP/m1", "Merged/m1"], ["DAPI", "GFP"], 1),
    ],
)
def test_files_are_joined_as_channels_named_by_the_part_that_differs(tmp_path, names, channels, merged):
    paths = saved(tmp_path, names)
    others = saved(tmp_path, [name.replace("m1", "m10") for name in names])
    found, other = sorted(find_channel_sets(paths + others), key=lambda one: len(one.path.name))
    assert (found.path, found.left_out) == (paths[0], tuple(paths[len(paths) - merged :]))
    assert [*other.files, *other.left_out] == others
    assert shared_name(found.path, found.channel_files) == "m1"
    with opened(found) as image:
        assert image.info.channel_names == tuple(channels)
        assert np.array_equal(image.read(0, 0, 0, 30, 20), PLANES[: len(channels)].transpose(1, 2, 0))


@pytest.mark.parametrize(
    "names",
    [
        ["m1_DAPI", "m2_DAPI"],
        ["m1_DAPI", "m1_DAPI_2", "m1_DAPI2"],
        ["C1_DAPI", "C2_DAPI"],
        ["C1-DAPI", "C2-DAPI"],
        ["m1_DAPI", "m1_2", "m1_B"],
        ["m1_left", "m1_right"],
        ["ko_c3", "ko_c4"],
        ["dapi", "mouse1"],
        ["DAPI/m1", "dosed/m1"],
    ],
)
def test_separate_slides_stay_separate(tmp_path, names):
    assert find_channel_sets(saved(tmp_path, names)) == []


def test_animals_called_c1_and_c2_keep_their_own_channels(tmp_path):
    found = find_channel_sets(saved(tmp_path, ["C1-a_DAPI", "C1-a_GFP", "C2-a_DAPI", "C2-a_GFP"]))
    assert [one.describe() for one in found] == [f"C{n}-a_DAPI.tif + C{n}-a_GFP.tif" for n in (1, 2)]


def test_names_that_cannot_be_guessed_are_given(tmp_path):
    paths = saved(tmp_path, ["m1_a", "m1_b", "m2_a", "m2_b"])
    assert find_channel_sets(paths) == []
    assert [one.channel_files for one in find_channel_sets(paths, "DAPI=_b, SOX9=_a")] == [
        (("DAPI", f"m{n}_b.tif"), ("SOX9", f"m{n}_a.tif")) for n in (1, 2)
    ]
    assert find_channel_sets(saved(tmp_path, ["m3_DAPI", "m3_GFP"]), "none") == []
    for wrong, cause in (
        ("DAPI=_x,SOX9=_y", "no files differ only in _x and _y"),
        ("DAPI=_a", "two channels"),
    ):
        with pytest.raises(GonadiaError, match=cause):
            find_channel_sets(paths, wrong)


def test_a_set_with_a_file_that_is_missing_or_does_not_fit_fails_with_that_files_name(tmp_path):
    paths = saved(tmp_path, ["m1_DAPI", "m1_GFP", "m2_GFP"])
    tifffile.imwrite(paths[1], PLANES[0, :10])
    misfit, lacking = find_channel_sets(paths)
    with pytest.raises(InputError, match=r"m1_GFP\.tif: it has 30 x 10 px"):
        opened(misfit)
    with pytest.raises(InputError, match=r"m2_DAPI\.tif: no such file"):
        opened(lacking)


def test_channels_in_display_colours_and_depths_keep_their_values(tmp_path):
    paths = [tmp_path / "m1_DAPI.tif", tmp_path / "m1_GFP.tif"]
    tifffile.imwrite(paths[0], PLANES[0, ..., None] * np.uint8([0, 1, 1]))
    tifffile.imwrite(paths[1], PLANES[1] * np.uint16(200), resolution=(2e4, 2e4), resolutionunit="CENTIMETER")
    with opened(*find_channel_sets(paths)) as image:
        assert image.info.um_per_px == 0.5
        assert np.array_equal(image.read(0, 0, 0, 30, 20), PLANES[:2].transpose(1, 2, 0) * [1, 200])


def test_the_microscopes_own_file_outranks_the_channels_exported_from_it(tmp_path):
    paths = saved(tmp_path, ["C1-m1", "C2-m1"])
    metadata = {"axes": "CYX", "Labels": ["DAPI", "SOX9"]}
    tifffile.imwrite(tmp_path / "m1.tif", PLANES[:2], imagej=True, metadata=metadata)
    (found,) = find_channel_sets([*paths, tmp_path / "m1.tif"])
    assert (found.files, found.left_out) == ([tmp_path / "m1.tif"], tuple(paths))


def test_a_real_ndpi_slide_in_a_file_per_dye_is_one_image(data):
    (found,) = find_channel_sets((data / "exports").glob("*.ndpi"))
    with opened(found) as image:
        assert image.info.channel_names == ("DAPI 2 (387)", "TRITC 2 (560)")
        assert image.info.um_per_px == pytest.approx(0.2282, abs=1e-4)
        assert image.read(3, 0, 0, *image.level_sizes[3]).mean(axis=(0, 1)) == pytest.approx([40, 18], abs=1)


def test_a_marker_in_a_file_of_its_own_gives_the_results_of_one_file(tmp_path, mouse):
    dapi = np.squeeze(mouse.pixels)[:512, :512]
    marker = np.where(np.arange(512) < 256, dapi, 0).astype(dapi.dtype)
    (folder := tmp_path / "in").mkdir()
    for name, pixels in (("DAPI", dapi), ("SOX9", marker), ("Merge", np.dstack([marker, marker, dapi]))):
        save_slide(folder / f"m1_{name}.tif", pixels, mouse.um_per_px)
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "SOX9"]}, "PhysicalSizeX": mouse.um_per_px}
    tifffile.imwrite(tmp_path / "one.ome.tif", np.stack([dapi, marker]), metadata=metadata)
    (tmp_path / "sheet.csv").write_text("file,animal\nm1,007\n")
    options = "--protocol", "mouse-dapi", "--marker", "SOX9", "--out"
    gonadia("testis", tmp_path / "one.ome.tif", *options, tmp_path / "one")
    study = tmp_path / "study"
    output = " ".join(
        gonadia("testis", folder, *options, study, "--sheet", tmp_path / "sheet.csv").stdout.split()
    )
    assert (
        "joined as channels: m1_DAPI.tif + m1_SOX9.tif; skipped as the same picture: m1_Merge.tif" in output
    )
    assert "1 analysed" in output and "Not in the sheet" not in output
    joined, one = (next((path / "tables" / "cells").glob("*.parquet")) for path in (study, tmp_path / "one"))
    joined, one = (pd.read_parquet(path).filter(regex="SOX9|_px|^type") for path in (joined, one))
    assert len(joined.filter(like="SOX9").dropna()) > 50 and joined.equals(one)

    moved = folder.rename(tmp_path / "moved")
    for path in list(moved.iterdir()):
        path.rename(path.with_name(path.name.replace("m1", "mouse 1")))
    assert api.relink(study, moved).relinked == ["m1_DAPI.tif"]
    again = api.testis(moved, study, protocol="mouse-dapi", markers=["SOX9"])
    assert (again.analysed, again.unchanged) == ([], ["mouse 1_DAPI.tif"])
