"""The whole job in `gonadia app`, in headless Chromium."""

import base64

import numpy as np
import pytest
import tifffile
from browsing import click, holding, settle, visiting
from conftest import table
from painted import paint_smear
from playwright.sync_api import expect

from gonadia.web.app_server import App

pytestmark = pytest.mark.usefixtures("stand_in_networks")


def make_study(page, name):
    page.get_by_label("Name of the new study").fill(name)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Animals")).to_be_visible()


def go_to(page, step):
    page.get_by_label("Steps").get_by_role("link", name=step).click()
    settle(page)


def drop(page, paths):
    files = [[path.name, base64.b64encode(path.read_bytes()).decode()] for path in paths]
    transfer = page.evaluate_handle(
        """(files) => {
            const transfer = new DataTransfer();
            for (const [name, text] of files) {
                transfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
            }
            return transfer;
        }""",
        files,
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": transfer})


@pytest.mark.slow
def test_a_rack_of_smears_goes_from_the_camera_to_the_report(browser, tmp_path):
    stages, study = ["estrus", "diestrus", "estrus"], tmp_path / "studies" / "Rack & co"
    photos = [paint_smear(tmp_path / f"IMG_000{n}.png", stage, n) for n, stage in enumerate(stages, 1)]
    with App(tmp_path / "studies", who="Ann") as app, visiting(browser, app) as page:
        make_study(page, "Rack & co")
        for names, group in (("M1-M3", "control"), ("<i>F1", "dosed")):
            page.get_by_label("Animals", exact=True).fill(names)
            page.get_by_label("Group", exact=True).fill(group)
            click(page, "Add")
            expect(page.get_by_label("Animals", exact=True)).to_be_empty()
        expect(page.get_by_label("Group of <i>F1")).to_have_value("dosed")
        go_to(page, "Add images")
        with holding(page, "api/uploads/.*name="):
            drop(page, photos)
            expect(page.locator(".drop")).to_contain_text("Copying 1 of 3")
        page.get_by_label("Date of all").fill("2026-03-16")
        page.get_by_label("Rack order").fill("M1-M3, <i>F1")
        click(page, "Match in order")
        page.get_by_label("Animal of IMG_0002.png").fill("M3")
        click(page, "Go on from IMG_0002.png")
        expect(page.get_by_label("Tally")).to_contain_text("3 pictures of 3 animals. No picture of M2.")
        settle(page)
        page.reload()
        expect(page.get_by_label("Animal of IMG_0003.png")).to_have_value("<i>F1")
        click(page, "Analyse 3 images")
        expect(page.get_by_role("heading", name="Rack & co: 2026-03-16")).to_be_visible()
        expect(page.locator(".summary")).to_contain_text("Analysed: 3.")
        expect(page.get_by_role("row", name="No smear")).to_contain_text("M2")
        expect(page.get_by_role("row", name="diestrus")).to_contain_text("M3")
        page.emulate_media(media="print")
        expect(page.get_by_label("Steps")).to_be_hidden()
        page.emulate_media(media="screen")
        page.get_by_role("link", name="M3").click()
        expect(page.locator(".right h2")).to_have_text("IMG_0002.png")

        go_to(page, "Image list")
        click(page, "Take out IMG_0001.png")
        expect(page.get_by_role("button", name="Put back IMG_0001.png")).to_be_visible()
        go_to(page, "Results")
        page.get_by_label("Control group").select_option("control")
        click(page, "Add a period")
        page.get_by_label("Period", exact=True).fill("dosing")
        page.get_by_label("First day").fill("2026-03-16")
        click(page, "Save the periods")
        settle(page)
        with page.expect_popup() as report:
            page.get_by_role("link", name="Open the report").click()
        expect(report.value.locator("body")).to_contain_text("<i>F1")
        go_to(page, "Train")
        expect(page.get_by_role("button", name="Train on these")).to_be_visible()
    days = table(study, "days")[["animal", "group", "period", "stage"]].to_numpy().tolist()
    assert sorted(days) == [["<i>F1", "dosed", "dosing", "estrus"], ["M3", "control", "dosing", "diestrus"]]


def test_what_is_guessed_of_names_days_and_pixel_sizes_is_shown(browser, tmp_path):
    for seed, name in enumerate(f"{day}/{n}.png" for day in ("mon", "tue") for n in (1, 2)):
        paint_smear(tmp_path / "week" / name, seed=seed)
    with App(tmp_path / "studies") as app, visiting(browser, app) as page:
        make_study(page, "week")
        page.get_by_label("Animals", exact=True).fill('F1-3, K1 K2, "B6-12", Mouse 7')
        expect(page.locator("main")).to_contain_text("7 animals: F1, F2, F3, K1, K2, B6-12, Mouse 7.")
        page.get_by_label("Animals", exact=True).fill("M1-2")
        click(page, "Add")
        expect(page.get_by_label("Group of M2")).to_be_visible()
        go_to(page, "Add images")
        click(page, "Use a folder in place…")
        page.get_by_label("Folder", exact=True).fill(str(tmp_path / "week"))
        click(page, "Go")
        expect(page.get_by_role("button", name="mon")).to_be_visible()
        click(page, "Use this folder")
        click(page, "Match in order")
        expect(page.get_by_label("Tally")).to_contain_text("4 pictures of 2 animals, on 2 days")
        expect(page.get_by_label("Animal of tue/1.png")).to_have_value("M1")
        page.get_by_label("Date of tue", exact=True).fill("2026-03-17")
        expect(page.get_by_label("Date of tue/2.png")).to_have_value("2026-03-17")
        expect(page.get_by_label("Date of mon/2.png")).to_be_empty()
        page.get_by_label("Animal of mon/2.png").fill("m1")
        page.keyboard.press("Tab")
        expect(page.get_by_label("Animal of mon/2.png")).to_have_value("M1")
        page.get_by_label("They show").select_option("dog-he")
        for size in ("5", "0.5"):
            page.get_by_label("Pixel size of mon/1.png").fill(size)
            expect(page.get_by_label("Pixel size of tue/2.png")).to_have_value(size)
        expect(page.locator(".card").last).to_contain_text("As you gave it for mon/1.png")
        settle(page)


@pytest.mark.slow
def test_a_slide_without_a_pixel_size_or_channel_names_is_asked_about(browser, painted_mouse, tmp_path):
    nuclear = painted_mouse.pixels[:700, :700]
    (tmp_path / "slides").mkdir()
    tifffile.imwrite(
        tmp_path / "slides" / "a.tif",
        np.stack([nuclear // 9, nuclear]),
        imagej=True,
        metadata={"axes": "CYX"},
    )
    with App(tmp_path / "studies") as app, visiting(browser, app) as page:
        make_study(page, "testis")
        go_to(page, "Add images")
        page.get_by_label("They show").select_option("mouse-dapi")
        click(page, "Use a folder in place…")
        page.get_by_label("Folder", exact=True).fill(str(tmp_path))
        click(page, "Go")
        click(page, "slides")
        expect(page.locator("dialog")).to_contain_text("1 image here")
        click(page, "Use this folder")
        click(page, "Analyse 1 image")
        expect(page.locator("#toast")).to_contain_text("a.tif: its file records no pixel size")
        page.get_by_label("Pixel size of a.tif").fill("0.4")
        expect(page.locator(".ruler")).to_have_text("100 µm")
        page.locator(".channels img").last.evaluate("(image) => image.decode()")
        click(page, "Channel 2")
        click(page, "Analyse 1 image")
        page.get_by_role("link", name="a.tif").click()
        expect(page.get_by_role("checkbox", name="Channel 2")).to_be_checked()
        go_to(page, "Image list")
        click(page, "Analyse a.tif again")
        expect(page.get_by_label("Pixel size of a.tif")).to_have_value("0.4")
        click(page, "Leave out all")
        click(page, "Put back 1 image")
        expect(page.get_by_label("Pixel size of a.tif")).to_have_value("0.4")
        expect(page.get_by_label("Steps").get_by_role("link", name="Today")).to_have_count(0)
    assert table(tmp_path / "studies" / "testis", "tubules").n_Sert.sum() > 5
    assert not list((tmp_path / "studies").rglob("*.tif"))
