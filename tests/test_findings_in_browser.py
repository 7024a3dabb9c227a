"""A pathologist's screens, in headless Chromium: findings, candidates and unstaged tubules."""

import io
import json
import re
import shutil

import numpy as np
import pytest
from browsing import click, largest, press, reviewing, settle
from conftest import gonadia, save_slide, table
from PIL import Image
from playwright.sync_api import expect
from reviewing import ask, change, copy_of, correct, send
from scipy.ndimage import maximum_filter

from gonadia import api
from gonadia.corrections.findings import findings_table
from gonadia.study.store import open_study

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.fixture(scope="module")
def two_dogs(painted_dog, tmp_path_factory):
    """A control, and a dosed dog whose largest tubule is stored as unstaged and without germ cells."""
    study = copy_of(painted_dog, tmp_path_factory.mktemp("two"))
    dosed = save_slide(study.parent / "dosed.tif", painted_dog.pixels[:640, :640], painted_dog.um_per_px)
    (sheet := study.parent / "dogs.csv").write_text(
        "file,animal,group\nslide.tif,Rex,vehicle\ndosed.tif,Max,high"
    )
    gonadia("testis", dosed, "--protocol", "dog-he", "--out", study)
    gonadia("report", study, "--sheet", sheet, "--control", "vehicle")
    empty = table(study, "tubules").query("file == 'dosed.tif' and not excluded").nlargest(1, "area_um2")
    with open_study(study) as opened:
        slide = next(slide for slide in opened.slides() if slide.file == "dosed.tif")
        counts = json.dumps(dict.fromkeys(slide.cell_types, 0) | {"Sert": 20})
        opened.db.execute(
            "UPDATE tubules SET counts = ?, model_stage = 'unstaged', condition = 'sertoli-only' "
            "WHERE input = ? AND tubule = ?",
            (counts, slide.id, number := int(empty.tubule.item())),
        )
    return study, number


@pytest.fixture
def study(two_dogs, tmp_path):
    return shutil.copytree(two_dogs[0].parent, tmp_path / "copy") / "study"


def findings(study, *columns):
    with open_study(study) as opened:
        return findings_table(opened)[list(columns)].astype(object).fillna("").to_numpy().tolist()


def test_slides_are_examined_blind_with_the_keyboard_alone(browser, study):
    with reviewing(browser, study) as (_, page):
        page.get_by_role("link", name="Findings").click()
        page.get_by_text("Edit the list of terms").click()
        page.get_by_label("Terms").fill("tubular atrophy\n<b>edema")
        click(page, "Save the terms")
        expect(page.locator("#toast")).to_have_text("Saved.")
        page.get_by_label("Blind").check()
        page.get_by_label("Reader").fill("Bo")
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("0 of 2 slides examined")
        expect(page.get_by_role("link", name="Candidates")).to_have_count(0)
        settle(page)
        page.keyboard.press("Enter")
        expect(page.locator(".walk")).to_contain_text("1 of 2")
        press(page, "n", "Saved: nothing found")
        expect(page.locator(".walk")).to_contain_text("2 of 2")
        settle(page)
        for key in ("f", "ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(page.get_by_role("dialog")).to_be_visible()  # it has no grade yet
        for key in ("2", "Tab", "ArrowRight", "Tab", "Tab", "Tab", "Space", "Tab", "Tab", "Tab"):
            page.keyboard.press(key)
        page.keyboard.type("5 fields, near the rete")
        press(page, "Enter", "Saved: <b>edema, mild, left")
        expect(page.get_by_label("Findings", exact=True)).to_contain_text("stage V · 5 fields, near the rete")
        assert not re.search("slide.tif|dosed|Rex|Max|vehicle", page.content())
        press(page, "n", "this slide has findings")
        press(page, "Control+z", "Undone: your change to a finding of Slide")
        expect(page.get_by_label("Findings", exact=True)).to_contain_text("none yet")
        press(page, "Control+y", "Redone")
        page.keyboard.press("ArrowRight")
        expect(page.locator("main")).to_contain_text("2 of 2 slides examined")
    assert sorted(findings(study, "term", "grade", "side", "stages", "comment", "who", "blind")) == [
        ["<b>edema", "mild", "left", "V", "5 fields, near the rete", "Bo", True],
        ["nothing found", "", "", "", "", "Bo", True],
    ]


def test_the_worst_tubule_stands_beside_a_control_and_takes_a_finding(browser, study, two_dogs):
    with reviewing(browser, study) as (_, page):
        page.get_by_role("link", name="Candidates").click()
        page.get_by_label("Slide", exact=True).select_option(label="dosed.tif")
        page.wait_for_url(re.compile("image="))
        settle(page)
        worst = page.locator(".candidate").first
        expect(worst).to_be_focused()
        expect(worst).to_have_accessible_name(f"dosed.tif, tubule {two_dogs[1]}")
        expect(worst).to_contain_text(re.compile(r"Fewer germ cells\? It has 0 .* in the controls"))
        expect(worst.locator(".card").last).to_have_attribute("title", re.compile("^slide.tif, tubule"))
        expect(page.locator("main")).to_contain_text("not diagnoses")
        worst.locator("img").first.evaluate("(image) => image.decode()")
        page.keyboard.press("f")
        expect(page.get_by_label("Term", exact=True)).to_have_value("")  # no diagnosis is suggested
        for key in ("ArrowDown", "ArrowDown", "5"):
            page.keyboard.press(key)
        press(page, "Enter", "Saved: tubular atrophy, severe")
        expect(worst).to_contain_text("tubular atrophy, severe")
        assert findings(study, "file", "tubule", "blind") == [["dosed.tif", two_dogs[1], False]]
        page.keyboard.press("Enter")
        expect(page.locator(".right h2")).to_have_text(f"Tubule {two_dogs[1]}")
        click(page, "Withdraw tubular atrophy, severe")
        expect(page.get_by_label("Findings", exact=True)).to_contain_text("none yet")
    assert table(study, "corrections").action.tolist() == ["add", "delete"]


def test_a_blind_reader_neither_sees_nor_withdraws_other_findings_and_gets_no_ranking(study):
    with api.review(study, browser=False, who="Ann") as app:
        key = ask(app, "study")["images"][0]["key"]
        finding = {"term": "tubular atrophy", "grade": "mild", "comment": "high dose"}
        adding = {"image": key, "kind": "finding", "action": "add"}
        correct(app, adding | {"finding": finding})
        (row,) = ask(app, "findings")["rows"]
        for reader in ("blind=true&who=Ann", "blind=true&who=Bo"):
            assert ask(app, f"findings?{reader}")["rows"] == []
            correct(app, change(row, action="delete"), query=reader, status=403)
            assert send(f"{app.url}api/candidates?job=dog-he&{reader}")[0] == 403
        regraded = adding | {"finding": finding | {"grade": "marked"}}
        assert correct(app, regraded, query="blind=true&who=Ann")["side_effects"] == []
        assert "changed this finding" in correct(app, change(row, action="delete"), status=409)["error"]
    assert findings(study, "grade", "blind") == [["marked", True]]


def share_that_shows(element, outlines, corners):
    """At how many `corners` of `element` its outlines change the grey level by a third of its range."""
    outlined = element.screenshot()
    element.locator(outlines).evaluate("(layer) => (layer.style.display = 'none')")
    outlined, bare = (
        np.asarray(Image.open(io.BytesIO(png)).convert("L"), float)
        for png in (outlined, element.screenshot())
    )
    x, y = corners.round().astype(int).T
    return np.mean(maximum_filter(np.abs(outlined - bare), 5)[y, x] > 85)


def test_an_unstaged_tubule_can_be_picked_out_and_its_outline_shows_on_he(browser, dog, tmp_path):
    study = copy_of(dog, tmp_path)
    number = largest(study).tubule
    count = len(table(study, "tubules").query("not excluded and (stage == 'unstaged' or tubule == @number)"))
    with reviewing(browser, study) as (app, page):
        key = ask(app, "study")["images"][0]["key"]
        card = ask(app, f"images/{key}/tubules/{number}")
        correct(app, change(card, value="unstaged"))
        x, y, side = card["frame"]
        corners = np.reshape(card["ring"], (-1, 2)) - (x, y)

        page.goto(f"{app.url}#/gallery?call=unstaged&reviewed=true")
        frame = page.locator(".card .frame")
        frame.locator("img").evaluate("(image) => image.decode()")
        assert share_that_shows(frame, "svg", (corners / side + 0.5) * frame.bounding_box()["width"]) > 0.9

        page.goto(f"{app.url}#/slide/{key}?at={x}_{y}_-1")
        page.get_by_label("Cells", exact=True).uncheck()
        settle(page)
        box = (viewer := page.locator(".map")).bounding_box()
        assert share_that_shows(viewer, ".shapes", corners / 2 + (box["width"] / 2, box["height"] / 2)) > 0.9
        page.get_by_label("Filter by stage").get_by_role("button", name="unstaged").click()
        expect(page.get_by_label("Matches")).to_contain_text(f"{count} tubule")
