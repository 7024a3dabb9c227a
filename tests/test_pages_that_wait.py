"""The pages in Chromium, when a person goes on before the server has answered, or works in two tabs."""

import shutil
from types import SimpleNamespace

import pytest
from browsing import click, holding, on_screen, reviewing, settle, visiting
from conftest import save_slide, table
from painted import paint_smear
from playwright.sync_api import expect
from reviewing import ask, copy_of, smear_study

from gonadia import api
from gonadia.web.app_server import App

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.fixture(scope="module")
def two_days(tmp_path_factory):
    return smear_study(tmp_path_factory.mktemp("days"), {"2026-03-16": [0.9], "2026-03-17": [0.9]})


@pytest.fixture
def smears(two_days, tmp_path):
    return shutil.copytree(two_days, tmp_path / "study")


def open_smear(page, number):
    page.locator("a.chip").nth(number).click()
    expect(page.locator(".right h2")).to_contain_text(f"2026-03-{16 + number}")
    settle(page)


@pytest.mark.slow
def test_a_key_after_a_click_never_stages_the_tubule_that_was_selected_before(browser, painted_dog, tmp_path):
    study = copy_of(painted_dog, tmp_path)
    first, second = table(study, "tubules").nlargest(2, "area_um2").itertuples()
    with reviewing(browser, study) as (app, page):
        page.goto(f"{app.url}#/slide/{ask(app, 'study')['images'][0]['key']}?tubule={first.tubule}")
        expect(page.locator(".right h2")).to_have_text(f"Tubule {first.tubule}")
        click(page, "Whole image")
        place = on_screen(page, second.x_px, second.y_px)
        with holding(page, r"/at\?"):
            page.keyboard.down("Shift")
            page.mouse.click(*place)
            page.keyboard.up("Shift")
            page.keyboard.press("1")
        expect(page.locator(".right h2")).to_have_text(f"Tubule {second.tubule}")
        settle(page)
        assert api.audit_trail(study).empty

        other = save_slide(tmp_path / "other.tif", painted_dog.pixels[::8, ::8], 4)
        api.testis(other, study, protocol="dog-he")
        page.get_by_role("link", name="Findings", exact=True).click()
        expect(page.locator(".toolbar")).to_contain_text("0 of 2 slides examined")


def test_an_answer_that_was_refused_is_still_named_after_the_one_before_it_is_saved(browser, smears):
    with reviewing(browser, smears) as (_, page):
        open_smear(page, 0)
        with holding(page, "api/corrections"):
            page.keyboard.press("p")
            page.keyboard.press("d")
        expect(page.locator(".right h2")).to_contain_text("2026-03-17")
        settle(page)
        assert "That was not saved" in page.locator("#toast.warned").inner_text(timeout=1000)
    assert table(smears, "corrections").new.tolist() == ["proestrus"]


def test_a_change_that_waits_keeps_its_reader_and_blind_mode_begins_afresh_in_every_tab(browser, smears):
    with reviewing(browser, smears) as (app, page):
        tab = page.context.new_page()
        tab.goto(app.url)
        open_smear(tab, 0)
        open_smear(page, 0)
        with holding(page, "api/corrections"):
            page.keyboard.press("p")
            page.keyboard.press("ArrowRight")
            expect(page.locator(".right h2")).to_contain_text("2026-03-17")
            page.wait_for_selector(".leaflet-tile-loaded")
            page.keyboard.press("d")
            page.get_by_label("Blind").check()
            page.get_by_label("Reader").fill("Bo")
            page.keyboard.press("Enter")
        settle(page)
        rows = api.audit_trail(smears)[["who", "field", "new", "blind"]].to_numpy().tolist()
        assert rows == [["Ann", "stage", "proestrus", False], ["Ann", "stage", "diestrus", False]]
        assert "2026-03-" not in page.content()
        expect(tab.get_by_role("heading", name="Random sample")).to_be_visible()


def test_no_animal_that_is_typed_is_lost_to_another_tab_or_to_a_reload_of_the_list(browser, tmp_path):
    for seed, name in enumerate("abc"):
        paint_smear(tmp_path / "in" / f"{name}.png", seed=seed)
    with App(tmp_path / "studies") as app, visiting(browser, app) as page:
        study = SimpleNamespace(url=f"{app.url}studies/{ask(app, 'studies', {'name': 'rack'})['key']}/")
        ask(study, "intake/folder", {"folder": str(tmp_path / "in")})
        tab = page.context.new_page()
        for own in (tab, page):
            own.goto(study.url + "#/add")
            settle(own)
        tab.get_by_label("Animal of a.png").fill("M1")
        tab.keyboard.press("Tab")
        settle(tab)
        with holding(page, r"api/intake\?"):
            click(page, "Leave out c.png")
            page.get_by_label("Animal of b.png").press_sequentially("M2")
        expect(page.locator(".waiting")).to_have_count(2)
        page.keyboard.type("0")
        page.keyboard.press("Tab")
        settle(page)
        assert [image["animal"] for image in ask(study, "intake")["images"]] == ["M1", "M20"]
