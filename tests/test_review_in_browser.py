"""The review app from end to end, in headless Chromium."""

import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from browsing import (
    click,
    free_places,
    largest,
    on_screen,
    painted,
    press,
    reviewing,
    update_tables,
)
from conftest import gonadia, table
from painted import paint_smear
from playwright.sync_api import expect
from reviewing import ask, copy_of

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.mark.slow
def test_open_zoom_correct_a_stage_and_a_cell_reload_undo_and_see_the_tables_change(
    browser, painted_mouse, tmp_path
):
    study = copy_of(painted_mouse, tmp_path)
    tubule, before = largest(study), table(study, "cell_counts")
    stage = "XII" if tubule.stage != "XII" else "IX"
    cells = pd.read_parquet(study / "tables" / "cells").query(
        "tubule == @tubule.tubule and type == 'Spc-Pach'"
    )
    cell = cells.loc[((cells.x_px - tubule.x_px) ** 2 + (cells.y_px - tubule.y_px) ** 2).idxmin()]
    with reviewing(browser, study) as (_, page):
        page.get_by_role("link", name="slide.tif").click()
        expect(page.locator(".scale")).to_have_text("100 µm")
        page.mouse.move(650, 370)
        page.mouse.wheel(0, -20)
        page.wait_for_url(re.compile("at="))
        page.mouse.click(*on_screen(page, tubule.x_px, tubule.y_px))
        expect(page.locator(".right h2")).to_have_text(f"Tubule {tubule.tubule}")
        expect(page.locator(".right")).to_contain_text(f"Model: {tubule.stage}")
        page.get_by_label("Reason").fill("<b>meiosis</b>")
        click(page, stage)
        expect(page.locator(".right .done")).to_have_text("corrected")

        page.mouse.move(*on_screen(page, cell.x_px, cell.y_px))
        page.mouse.wheel(0, -400)
        expect(page.locator(".scale")).to_have_text("10 µm")
        page.mouse.click(*on_screen(page, cell.x_px, cell.y_px))
        expect(page.locator(".right h2")).to_have_text(f"Cell {cell.cell}")
        press(page, "1", f"cell {cell.cell} is Sert")
        everything = painted(page)
        page.get_by_label("Filter by type").get_by_role("button", name="Sert").click()
        assert 0 < painted(page) < 0.6 * everything

        page.reload()
        expect(page.locator(".right [aria-pressed=true]")).to_contain_text("Sert")
        update_tables(page)
        now = table(study, "tubules").set_index("tubule").loc[tubule.tubule]
        assert (now.stage, now.model_stage, now.n_Sert) == (stage, tubule.stage, tubule.n_Sert + 1)
        assert not table(study, "cell_counts").equals(before)

        press(page, "Control+z", f"Undone: your change to cell {cell.cell}")
        expect(page.locator(".right [aria-pressed=true]")).to_contain_text("Spc-Pach")
        page.get_by_role("link", name="Audit trail").click()
        expect(page.locator(".trail")).to_contain_text("<b>meiosis</b>")
        click(page, "Undo step 1")
        expect(page.locator(".trail .undone")).to_have_count(2)
    assert table(study, "cell_counts").equals(before)
    assert table(study, "corrections").action.tolist() == ["change", "change", "undo", "undo"]


def test_outlines_are_drawn_with_the_mouse_and_a_second_tab_cannot_overwrite_them(
    browser, painted_mouse, tmp_path
):
    study = copy_of(painted_mouse, tmp_path)
    tubule, count = largest(study), len(table(study, "tubules"))
    x, y = tubule.x_px, tubule.y_px
    with reviewing(browser, study) as (app, page):
        address = f"{app.url}#/slide/{ask(app, 'study')['images'][0]['key']}?tubule={tubule.tubule}"
        stale = page.context.new_page()
        for tab in (stale, page):
            tab.goto(address)
            expect(tab.locator(".right h2")).to_have_text(f"Tubule {tubule.tubule}")
        click(page, "Redraw")
        for dx, dy in ((-150, -150), (150, -150), (150, 150), (-150, 150)):
            page.mouse.click(*on_screen(page, x + dx, y + dy))
        press(page, "Enter", "redrawn")
        press(stale, "x", "Ann changed this tubule")
        expect(stale.locator(".right")).to_contain_text("redrawn")
        click(page, "Split")
        page.mouse.move(*on_screen(page, x + 50, y - 180))
        page.mouse.down()
        page.mouse.move(*on_screen(page, x + 50, y + 180), steps=3)
        page.mouse.up()
        press(page, "Enter", "split")
        click(page, "Add cells")
        page.mouse.click(*on_screen(page, *free_places(study, tubule.tubule, 1)[0]))
        expect(page.locator(".right")).to_contain_text("Added by a reviewer")
    parts = table(study, "tubules").set_index("tubule").loc[[tubule.tubule, count + 1]]
    assert parts.area_um2.tolist() == pytest.approx([9600, 4800], rel=0.05) and not parts.excluded.any()
    assert table(study, "corrections").action.tolist() == ["change", "change", "add", "add", "change"]


def test_a_gallery_relabels_and_confirms_only_what_was_seen_and_a_lost_slide_is_relinked(
    browser, painted_dog, tmp_path
):
    study = copy_of(painted_dog, tmp_path)
    (tmp_path / "archive").mkdir()
    shutil.move(study.parent / "slide.tif", tmp_path / "archive" / "renamed.tif")
    with reviewing(browser, study) as (app, page):
        page.get_by_role("link", name="slide.tif").click()
        expect(page.locator(".notice.centred")).to_contain_text("slide.tif cannot be shown")
        page.get_by_label("New place").fill(str(tmp_path / "archive"))
        click(page, "Relink")
        expect(page.locator("img.leaflet-tile-loaded").first).to_be_visible()

        stage = largest(study).stage
        page.goto(f"{app.url}#/compare?stage={stage}&type=SP")
        expect(page.locator(".sides section").last.locator("polygon.picked").first).to_be_attached()

        page.goto(app.url + "#/gallery?kind=cell&call=SP")
        expect(page.get_by_role("button", name="Confirm 30 seen")).to_be_visible()
        for index in (0, 4):
            page.locator("button.card").nth(index).click()
        press(page, "3", "2 cells as M")
        expect(page.get_by_role("button", name="Confirm 30 seen")).to_be_visible()
        press(page, "Enter", "30 cells as SP")
    cells = pd.read_parquet(study / "tables" / "cells").query("reviewed")
    assert cells["type"].value_counts().to_dict() == {"SP": 30, "M": 2}


@pytest.mark.slow
def test_a_threshold_set_on_the_histogram_changes_the_positives_in_view(browser, painted_mouse, tmp_path):
    nuclear = painted_mouse.pixels[:800, :800]
    ramp = np.broadcast_to(np.linspace(0, 200, 800).astype(np.uint8), nuclear.shape)
    metadata = {
        "axes": "CYX",
        "Channel": {"Name": ["DAPI", "SOX9"]},
        "PhysicalSizeX": painted_mouse.um_per_px,
    }
    tifffile.imwrite(tmp_path / "a.ome.tif", np.stack([nuclear, ramp]), metadata=metadata)
    swapped = metadata | {"Channel": {"Name": ["SOX9", "DAPI"]}}
    tifffile.imwrite(tmp_path / "b.ome.tif", np.stack([ramp, nuclear])[:, :400, :400], metadata=swapped)
    gonadia("testis", *tmp_path.glob("*.tif"), "--protocol", "mouse-dapi", "--out", tmp_path / "study")
    with reviewing(browser, tmp_path / "study") as (_, page):
        page.get_by_role("link", name="a.ome.tif").click()
        page.get_by_label("Tubules", exact=True).uncheck()
        click(page, "SOX9")
        expect(page.locator(".right h2")).to_have_text("Marker SOX9")
        expect(page.locator("img.leaflet-tile[src*=ff00ff]").first).to_be_visible()
        half = painted(page)
        page.get_by_label("Threshold", exact=True).fill("-5")
        click(page, "This slide only")
        expect(page.locator("#toast.warned")).to_contain_text("Nothing was saved")
        page.get_by_label("Threshold on the histogram").click(position={"x": 40, "y": 50})
        assert painted(page) > 1.2 * half > 0
        said = page.locator(".right h3").inner_text()
        page.get_by_label("Name of the marker").fill("Sox9 rabbit")
        click(page, "Save for all slides")
        expect(page.locator(".right")).to_contain_text("Saved: ")
    markers = table(tmp_path / "study", "markers")
    assert (set(markers.marker), markers.threshold.nunique(), markers.file.nunique()) == (
        {"Sox9 rabbit"},
        1,
        2,
    )
    assert markers.query("file == 'b.ome.tif'").mean_intensity.max() <= 100  # the ramp's first half
    counted = markers.query("file == 'a.ome.tif'")[["n_positive", "n_cells"]].sum()
    assert said == "{:,} of {:,} cells are positive".format(*counted)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such names")
@pytest.mark.slow
def test_one_key_scores_a_smear_and_moves_on_and_blind_mode_shows_no_name(browser, tmp_path):
    names = [f"<img src=x onerror=alert(1)> {day}.png" for day in (1, 2, 3)]
    for seed, name in enumerate(names):
        paint_smear(tmp_path / "smears" / name, "diestrus", seed)
    rows = [f"{name},<i>M1,2026-03-0{day},dosed" for day, name in enumerate(names, 1)]
    (tmp_path / "sheet.csv").write_text("\n".join(["file,animal,date,group", *rows]))
    study = tmp_path / "study"
    gonadia("smear", tmp_path / "smears", "--out", study, "--sheet", tmp_path / "sheet.csv")
    with reviewing(browser, study) as (app, page):
        page.locator("a.chip").nth(1).click()
        expect(page.locator(".right h2")).to_have_text(names[1])
        press(page, "p", "is proestrus")
        expect(page.locator(".right h2")).to_have_text(names[2])
        expect(page.locator(".left")).to_contain_text(
            re.compile("<i>M1.*1 day before.*proestrus.*2 days before")
        )
        page.get_by_alt_text("Heat map").evaluate("(image) => image.decode()")
        press(page, "e", "is estrus")
        update_tables(page)
        assert table(study, "days").stage.tolist()[1:] == ["proestrus", "estrus"]
        assert table(study, "cycles").pct_estrus[0] > 30

        page.get_by_label("Blind").check()
        page.get_by_label("Reader").fill("Bo")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Start").click()
        expect(page.locator(".right h2")).to_contain_text("Smear ")
        assert not re.search("onerror|M1|dosed|Model|2026", page.content())
        press(page, "u", "is unscorable")
        expect(page.locator(".walk")).to_contain_text("2 of 3")
        tab = page.context.new_page()
        tab.goto(app.url + "#/sample")
        expect(tab.get_by_role("heading", name="1 of 3 scored")).to_be_visible()
        tab.get_by_label("Blind").uncheck()
        expect(tab.get_by_role("link", name="Queue", exact=True)).to_be_visible()
        tab.get_by_label("Blind").check()
        tab.get_by_label("Reader").fill("Cy")
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("heading", name="0 of 3 scored")).to_be_visible()
    last = table(study, "corrections").iloc[-1]
    assert (last.who, last.new, last.blind, last.why) == (
        "Bo",
        "unscorable",
        True,
        "random sample 1 of size 3",
    )
