"""The review in Chromium, with hasty hands, slow pictures and slow saves."""

import re
import shutil

import pandas as pd
import pytest
from browsing import (
    click,
    free_places,
    holding,
    largest,
    on_screen,
    press,
    reviewing,
    settle,
)
from conftest import table
from playwright.sync_api import expect
from reviewing import ask, copy_of, smear_study

from gonadia import api

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


def open_tubule(app, page, tubule):
    page.goto(f"{app.url}#/slide/{ask(app, 'study')['images'][0]['key']}?tubule={tubule.tubule}")
    expect(page.locator(".right h2")).to_have_text(f"Tubule {tubule.tubule}")


@pytest.mark.slow
def test_quick_clicks_are_all_saved_and_a_double_click_undoes_one_step(browser, painted_mouse, tmp_path):
    study = copy_of(painted_mouse, tmp_path)
    tubule = largest(study)
    with reviewing(browser, study) as (app, page):
        open_tubule(app, page, tubule)
        click(page, "Add cells")
        places = [on_screen(page, *place) for place in free_places(study, tubule.tubule, 6)]
        with holding(page, "api/corrections"):
            for place in places:
                page.mouse.click(*place)
        settle(page)
        assert api.audit_trail(study).action.tolist().count("add") == 6
        page.get_by_role("link", name="Audit trail").click()
        page.get_by_role("button", name="Undo step 5").click()
        expect(page.get_by_role("button", name="Redo step 5")).to_be_visible()
        page.get_by_role("button", name="Undo step 6").dispatch_event("click", {"detail": 2})
        click(page, "Redo step 5")
        expect(page.locator("#toast")).to_have_text("Redone: step 5")

        page.get_by_label("Your name").fill("Bo")
        page.keyboard.press("Enter")
        tab = page.context.new_page()
        tab.goto(app.url)
        expect(tab.get_by_label("Your name")).to_have_value("Bo")
    assert table(study, "corrections").query("step > 6").action.tolist() == ["undo", "undo", "redo", "redo"]


@pytest.mark.slow
def test_the_pen_and_the_filters_act_only_on_what_is_in_view(browser, painted_mouse, tmp_path):
    study = copy_of(painted_mouse, tmp_path)
    tubule, cells = largest(study), pd.read_parquet(study / "tables" / "cells")
    x, y = tubule.x_px, tubule.y_px
    with reviewing(browser, study) as (app, page):
        open_tubule(app, page, tubule)
        press(page, "Enter", "Saved")
        page.locator(".right h2").click()
        page.keyboard.down("Shift")
        page.mouse.click(*on_screen(page, x, y))
        page.keyboard.up("Shift")
        click(page, "Redraw")
        corners = [on_screen(page, x + dx, y + dy) for dx, dy in ((-99, -99), (99, -99), (99, 99), (-99, 99))]
        page.mouse.move(*corners[0])
        page.mouse.down()
        for corner in corners[1:]:
            page.mouse.move(*corner)
        page.mouse.up()
        page.keyboard.press("Control+z")
        press(page, "Enter", "redrawn")
        trail = api.audit_trail(study)
        assert trail.action.tolist() == ["confirm", "change"]
        assert int(trail.new[1].split()[0]) == pytest.approx((198 * 0.4) ** 2 / 2, rel=0.05)
        press(page, "Control+z", "Undone")

        own = cells.query("tubule == @tubule.tubule")
        hidden = own.query("type == 'Spc-Pach'").nlargest(1, "area_um2").iloc[0]
        page.mouse.click(*on_screen(page, hidden.x_px, hidden.y_px))
        expect(page.locator(".right h2")).to_have_text(f"Cell {hidden.cell}")
        page.get_by_label("Filter by stage").get_by_role("button", name=tubule.stage, exact=True).click()
        page.get_by_label("Filter by type").get_by_role("button", name="Sert").click()
        expect(page.locator(".right h2")).to_have_text("Nothing selected")
        page.mouse.click(*on_screen(page, hidden.x_px, hidden.y_px))
        expect(page.locator(".right h2")).to_have_text(f"Tubule {tubule.tubule}")
        at_stage = table(study, "tubules").query("stage == @tubule.stage and not excluded").tubule
        at_stage, place = at_stage.tolist(), at_stage.tolist().index(tubule.tubule)
        for key, by in (("ArrowDown", 1), ("ArrowUp", -1)):
            place = (place + by) % len(at_stage)
            page.reload()
            expect(page.locator(".matches")).to_contain_text(f"of {len(at_stage)} tubule")
            settle(page)
            page.keyboard.press(key)
            expect(page.locator(".matches")).to_contain_text(f"{place + 1} of {len(at_stage)} tubule")
            expect(page.locator(".right h2")).to_have_text(f"Tubule {at_stage[place]}")

        white = page.get_by_label(re.compile(" white$"))
        usual = white.input_value()
        white.fill("150")
        page.reload()
        expect(white).to_have_value("150")
        click(page, "Reset the contrast")
        expect(white).to_have_value(usual)


def test_the_gallery_confirms_no_picture_that_came_after_it_was_scrolled_past(browser, painted_dog, tmp_path):
    study = copy_of(painted_dog, tmp_path)
    with reviewing(browser, study) as (app, page):
        page.set_viewport_size({"width": 700, "height": 500})
        with holding(page, "/square"):
            page.goto(app.url + "#/gallery?kind=cell&call=SP")
            expect(page.locator("button.card")).to_have_count(42)
            settle(page)
            page.locator("button.card").last.scroll_into_view_if_needed()
            settle(page)
            expect(page.get_by_role("button", name="Confirm 0 seen")).to_be_disabled()
        in_view = page.locator("button.card").evaluate_all(
            "(cards) => cards.filter((own) => own.isInView).length"
        )
        expect(page.get_by_role("button", name=f"Confirm {in_view} seen")).to_be_visible()
        page.locator("button.card").last.click()
        page.locator("button.card").nth(40).dblclick()
        expect(page.locator(".right h2")).to_contain_text("Cell")
        page.go_back()
        expect(page.locator("button.card").last).to_have_attribute("aria-pressed", "true")
        expect(page.get_by_role("button", name=f"Confirm {in_view - 1} seen")).to_be_visible()
        press(page, "Enter", f"{in_view - 1} cells as SP")
        page.goto(app.url + "#/compare")
        expect(page.locator(".sides .card").first).to_be_visible()
    assert 1 < in_view < 15 and len(table(study, "corrections")) == in_view - 1


@pytest.mark.slow
def test_the_queue_outlasts_slow_and_missing_pictures_and_a_day_can_be_set(browser, tmp_path):
    study = smear_study(tmp_path, {"2026-03-16": [0.1], "2026-03-17": [0.52, 0.9, 0.8], "2026-03-18": [0.45]})
    (tmp_path / "moved").mkdir()
    shutil.move(tmp_path / "smears" / "2026-03-18_0.png", tmp_path / "moved" / "renamed.png")
    with reviewing(browser, study) as (_, page):
        page.get_by_role("link", name="Queue", exact=True).click()
        expect(page.locator(".divider")).to_have_text("The doubtful calls end here")
        with holding(page, "/tiles/"):
            click(page, "Start Enter")
            expect(page.locator("main[aria-busy=false] .right h2")).to_have_text("2026-03-17_0.png")
            page.keyboard.press("Enter")
            expect(page.locator("#toast")).to_contain_text("the picture has not arrived")
        settle(page)
        with holding(page, "api/corrections"):
            page.keyboard.press("Enter")
            page.keyboard.press("p")
            expect(page.locator("#toast")).to_contain_text("That was not saved")
        expect(page.locator(".notice")).to_contain_text("2026-03-18_0.png cannot be shown")
        click(page, "Skip")
        expect(page.locator(".walk")).to_contain_text("3 of 5no doubtful calls left")
        click(page, "Previous")
        click(page, "Previous")

        page.locator(".this-day .card").nth(1).click()
        expect(page.locator(".walk")).to_contain_text("Back to the queue, 1 of 5")
        press(page, "p", "this field is proestrus, and its day is proestrus")
        page.locator(".this-day .card").nth(2).click()
        expect(page.locator(".right h2")).to_have_text("2026-03-17_2.png")
        press(page, "e", "this field is estrus, but its day is proestrus")
        page.get_by_label("Stage of the day").select_option("diestrus")
        page.get_by_label("Stage of the day").select_option("proestrus")
        click(page, "Set the whole day")
        expect(page.locator(".this-day .day")).to_have_text("proestrus✓")
        page.keyboard.press("ArrowRight")
        expect(page.locator(".walk")).to_contain_text("Queue 1 of 5")
        expect(page.locator("#toast.warned")).to_have_count(0)

        page.get_by_role("link", name="Images").click()
        page.get_by_label("New place").fill(str(tmp_path / "moved"))
        click(page, "Relink")
        expect(page.locator("#toast")).to_contain_text("Relinked 1 image")
        settle(page)
        expect(page.locator(".notice")).to_have_count(0)
    assert table(study, "days").stage.tolist() == ["diestrus", "proestrus", "diestrus"]
