import imagecodecs
import numpy as np
import pytest
import tifffile
from conftest import SEED, gonadia, save_smear, table
from PIL import Image, ImageFilter
from scipy.special import ndtr

from gonadia.simulate.smear import simulate_smear

pytestmark = pytest.mark.no_report
STAGES = ["diestrus", "proestrus", "estrus"]
CELLS = ["leukocytes", "cornified", "nucleated"]


def save(pixels, path):
    """Without compression, which would take longer than the analysis."""
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path, compress_level=0)


def run(folder, *options):
    gonadia("smear", folder, "--out", folder / "study", *options)
    return table(folder / "study", "smears").set_index("file")


@pytest.mark.parametrize("cell_px", [24, 38, 90])
def test_stages_and_counts_follow_the_cells_at_any_zoom(tmp_path, cell_px):
    drawn = {stage: simulate_smear(stage, SEED + 1, cell_px * 16, cell_px * 12, cell_px) for stage in STAGES}
    for stage, smear in drawn.items():
        save(smear.pixels, tmp_path / f"{stage}.png")
    smears = run(tmp_path)
    for stage, smear in drawn.items():
        row = smears.loc[f"{stage}.png"]
        assert row.stage == row.model_stage == stage
        assert sum(row[f"p_{name}"] for name in STAGES) == pytest.approx(1, abs=1e-3)
        assert row.confidence == row[f"p_{stage}"]
        assert row[CELLS].sum() == pytest.approx(len(smear.cells), rel=0.3)
        assert (tmp_path / "study" / "overlays" / f"{stage}.jpg").exists()


def test_one_field_has_one_stage_however_it_was_saved(tmp_path):
    pixels = simulate_smear("proestrus", SEED + 2, 640, 480).pixels
    image = Image.fromarray(pixels)
    image.save(tmp_path / "plain.png")
    image.save(tmp_path / "bitmap.BMP")
    image.save(tmp_path / "photo.JPG", quality=90)
    image.convert("RGBA").save(tmp_path / "alpha.png")
    image.quantize(256).save(tmp_path / "palette.png")
    image.quantize(256).save(tmp_path / "palette.tif")
    tifffile.imwrite(tmp_path / "12-bit.tif", pixels.astype(np.uint16) * 16)
    (tmp_path / "12-bit.png").write_bytes(imagecodecs.png_encode(pixels.astype(np.uint16) * 16))
    tifffile.imwrite(tmp_path / "float.tif", pixels.astype(np.float32) / 255, photometric="rgb")
    y, x = np.ogrid[-240:240, -320:320]
    Image.fromarray(pixels * (np.hypot(x, y) < 235)[..., None]).save(tmp_path / "eyepiece.jpg")
    smears = run(tmp_path)
    assert smears.stage.tolist() == ["proestrus"] * 10
    lossless = smears.loc[["bitmap.BMP", "alpha.png", "12-bit.tif", "12-bit.png", "float.tif"], CELLS]
    assert (lossless - smears.loc["plain.png", CELLS].astype(int)).abs().max().max() <= 1


@pytest.mark.parametrize("stage", STAGES)
def test_an_eyepiece_with_a_soft_edge_gives_the_call_of_a_hard_one(tmp_path, stage):
    pixels = simulate_smear(stage, SEED + 2, 800, 600).pixels
    inward_px = 285 - np.hypot(*np.ogrid[-300:300, -400:400])
    edges = {"hard": inward_px > 0, "soft": ndtr(inward_px / 15), "wide": (inward_px / 140 + 0.5).clip(0, 1)}
    for name, light in edges.items():
        save(pixels * light[..., None], tmp_path / f"{name}.png")
    smears = run(tmp_path).fillna({"flags": ""})
    assert set(smears.stage) == {stage} and smears["flags"].nunique() == 1
    cells = smears[CELLS].sum(axis=1)
    assert cells.tolist() == pytest.approx([cells["hard.png"]] * 3, rel=0.15)


def test_a_picture_too_small_to_stage_gets_no_stage(tmp_path):
    for stage in STAGES:
        field = Image.fromarray(simulate_smear(stage, SEED, 512, 384).pixels)
        field.resize((200, 150)).save(tmp_path / f"{stage}.png")
    smears = run(tmp_path)
    assert smears[["stage", "flags"]].to_numpy().tolist() == [["unscorable", "too-small"]] * 3


@pytest.mark.report
def test_what_is_no_smear_gets_no_stage(tmp_path, dog, mouse):
    rng = np.random.default_rng(0)
    Image.new("RGB", (600, 400), "white").save(tmp_path / "white.png")
    Image.new("RGB", (600, 400), "black").save(tmp_path / "black.png")
    save(rng.normal(215, 3, (400, 600, 3)), tmp_path / "glass.png")
    save(rng.integers(0, 256, (400, 600, 3), np.uint8), tmp_path / "noise.png")
    save(dog.pixels, tmp_path / "section.png")
    save(mouse.pixels, tmp_path / "dapi.png")
    sharp = Image.fromarray(simulate_smear("diestrus", SEED).pixels)
    save(sharp.filter(ImageFilter.GaussianBlur(12)), tmp_path / "blurred.png")
    smears = run(tmp_path)
    assert smears.stage.to_dict() == dict.fromkeys(smears.index, "unscorable")
    assert smears.needs_review.all() and smears["flags"].notna().all()
    assert smears[["p_diestrus", "confidence"]].isna().all(axis=None)


def test_a_field_of_few_cells_is_staged_and_flagged(tmp_path):
    with Image.open(save_smear(tmp_path / "a.png")) as image:
        image.crop((0, 0, 330, 250)).save(tmp_path / "a.png")
    row = run(tmp_path).iloc[0]
    assert (row.stage, row.needs_review) == ("estrus", True)
    assert "few-cells" in row["flags"]


def test_a_sparse_diestrus_smear_is_still_staged(tmp_path):
    smear = simulate_smear("diestrus", SEED + 3, 300, 220)
    glass = np.full((720, 960, 3), np.percentile(smear.pixels, 70, axis=(0, 1)), np.uint8)
    glass[200:420, 300:600] = smear.pixels
    save(glass, tmp_path / "a.png")
    assert run(tmp_path).stage.tolist() == ["diestrus"]


def test_four_stages_take_metestrus_out_of_diestrus(tmp_path):
    for stage in [*STAGES, "metestrus"]:
        save_smear(tmp_path / f"{stage}.png", stage, seed=4)
    three = run(tmp_path)
    assert three.stage["metestrus.png"] == "diestrus" and "p_metestrus" not in three
    four = run(tmp_path, "--stages", 4)
    assert (four.stage + ".png" == four.index).all()
    assert (four.p_diestrus + four.p_metestrus).tolist() == pytest.approx(three.p_diestrus.tolist(), abs=1e-3)


def test_a_field_between_two_stages_is_flagged(tmp_path):
    parts = [simulate_smear("estrus", SEED + 6, 300, 600).pixels] * 4
    save(np.hstack([*parts, simulate_smear("proestrus", SEED + 6, 200, 600).pixels]), tmp_path / "a.png")
    row = run(tmp_path).iloc[0]
    assert row.needs_review and ("transition" in row["flags"] or "close-call" in row["flags"])


def test_heat_maps_light_up_where_each_stages_cells_are(tmp_path):
    halves = [simulate_smear(stage, SEED + 5, 480, 600).pixels for stage in ("proestrus", "estrus")]
    save(np.hstack(halves), tmp_path / "a.png")
    row = run(tmp_path).iloc[0]
    assert row[[f"pct_{name}" for name in CELLS]].sum() == pytest.approx(100, abs=0.01)
    with Image.open(tmp_path / "study" / "overlays" / "a.heat.jpg") as image:
        panels = np.asarray(image)[40:320].astype(int)
    redness = [part.mean() for part in np.array_split(panels[..., 0] - panels[..., 2], 6, axis=1)]
    assert redness[2] > 2 * redness[3] and redness[5] > 1.5 * redness[4]


def test_each_scene_of_a_file_has_its_own_result(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for stage in STAGES:
            file.write(simulate_smear(stage, SEED, 512, 384).pixels, photometric="rgb")
    assert run(tmp_path).stage.to_dict() == {f"a.ome.tif#{n}": stage for n, stage in enumerate(STAGES, 1)}


@pytest.mark.report
def test_a_stack_shows_the_cells_of_its_sharpest_plane(tmp_path):
    sharp = Image.fromarray(simulate_smear("diestrus", SEED, 512, 384).pixels)
    sharp.save(tmp_path / "plane.png")
    planes = [sharp.filter(ImageFilter.GaussianBlur(radius)) for radius in (9, 0, 5)]
    tifffile.imwrite(tmp_path / "stack.tif", np.array(planes), imagej=True, metadata={"axes": "ZYXS"})
    smears = run(tmp_path)
    assert smears.leukocytes["stack.tif"] == pytest.approx(smears.leukocytes["plane.png"], rel=0.2)
    assert "projection of 3 z planes" in (tmp_path / "study" / "report.html").read_text(encoding="utf-8")


def test_clumps_and_soft_focus_are_flagged(tmp_path):
    pixels = simulate_smear("estrus", SEED + 7, 800, 600).pixels
    save(pixels, tmp_path / "clear.png")
    fine = Image.fromarray(simulate_smear("diestrus", SEED + 7, 640, 480).pixels)
    for radius in (2, 2.15, 2.3, 2.5, 3, 4):
        save(fine.filter(ImageFilter.GaussianBlur(radius)), tmp_path / f"soft{radius}.png")
    heaped, rng = pixels / np.percentile(pixels, 80, axis=(0, 1)), np.random.default_rng(0)
    single = heaped.clip(max=1)
    for _ in range(14):
        heaped[120:480, 180:620] *= (
            np.roll(single, rng.integers(600, size=2), (0, 1))[120:480, 180:620] ** 0.7
        )
    save((heaped * 215).clip(0, 255), tmp_path / "heaped.png")
    smears = run(tmp_path).fillna({"flags": ""})
    assert smears.loc["clear.png", ["stage", "flags"]].tolist() == ["estrus", ""]
    assert "clumps" in smears["flags"]["heaped.png"]
    soft = smears.filter(like="soft", axis=0)
    assert soft["flags"].str.contains("soft-focus").any() and set(soft.stage) <= {"diestrus", "unscorable"}
