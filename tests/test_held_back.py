"""A slide whose analysis is in doubt is in no group result until a person accepts it."""

import numpy as np
import pandas as pd
import pytest
from browsing import click, settle, visiting
from conftest import gonadia, page_of, save_slide, table
from playwright.sync_api import expect
from reviewing import ask

from gonadia import api
from gonadia.study.store import open_study
from gonadia.testis.markers import Marker
from gonadia.web.app_server import App

pytestmark = pytest.mark.usefixtures("stand_in_networks")
WRONG_UM_PER_PX = 0.55


@pytest.fixture
def stored(upgraded):
    """d2's slide has a wrong pixel size, and m2's has unfamiliar nuclei. d1 and m1 are the controls."""
    return upgraded


@pytest.fixture
def analyse(tmp_path, painted_dog, monkeypatch):
    """Analyses one slide, whose nuclei contradict a larger pixel size than their own."""
    monkeypatch.setattr(
        "gonadia.testis.scale.fitting_um_per_px", lambda slide, _: 0.5 if slide.um_per_px > 0.5 else None
    )
    monkeypatch.setattr("gonadia.testis.notes.type_certainty", lambda *_: 1)
    path = save_slide(tmp_path / "&a.tif", painted_dog.pixels[:600, :600], 0.5)

    def run(um_per_px):
        samples = {path: {"animal": "d1", "group": "control"}}
        api.testis(path, tmp_path / "study", protocol="dog-he", um_per_px=um_per_px, samples=samples)
        return set(api.report(tmp_path / "study", control="control").tables["animal_values"].animal)

    return run


def animals_in_results(study):
    """Those with a value, which must also be those in the figures."""
    animals = set(table(study, "animal_values").animal) - {"f1"}
    for kind in ("germ-cells", "stage-frequency"):
        drawn = pd.concat(map(pd.read_csv, (study / "figures" / kind).glob("*.csv")))
        assert set(drawn.animal) == animals
    return animals


def test_a_slide_in_doubt_is_named_and_left_out_until_it_is_accepted_which_can_be_undone(stored):
    output = gonadia("report", stored).stdout
    named = "unfamiliar.tif (animal m2: unfamiliar-nuclei), wrong-size.tif (animal d2: pixel-size)"
    for text in (output, page_of(stored)):
        assert f"Held back from the group results: {named}" in text
        assert "No value for any dog-he endpoint: d2 (a slide is held back)." in text
    assert animals_in_results(stored) == {"d1", "m1"} and "d2" in set(table(stored, "cell_counts").animal)
    before = table(stored, "comparisons")

    output = gonadia("accept", stored, "wrong-size.tif", "--who", "<b>Ann", "--why", "small dog").stdout
    assert "wrong-size.tif (pixel-size): accepted" in output and "wrong-size.tif (animal" not in output
    assert animals_in_results(stored) == {"d1", "m1", "d2"}
    assert set(table(stored, "tubules").dropna(subset="held_back").file) == {"unfamiliar.tif"}
    assert "Accepted by &lt;b&gt;Ann" in page_of(stored)
    assert not api.accept(stored, "wrong-size.tif", who="Bob").changes

    gonadia("accept", stored, "wrong-size.tif", "--undo", "--who", "Bob")
    assert animals_in_results(stored) == {"d1", "m1"}
    pd.testing.assert_frame_equal(table(stored, "comparisons"), before)
    steps = table(stored, "history").query("subject == 'wrong-size.tif'").fillna({"why": ""})
    assert steps[["who", "action", "why"]].to_numpy().tolist() == [
        ["<b>Ann", "accept", "small dog"],
        ["Bob", "hold back", ""],
    ]


@pytest.mark.parametrize(
    ("file", "cause"),
    [("mouse.tif", "not in doubt"), ("f1_2026-03-10.jpg", "no such slide"), ("x.tif", "no such slide")],
)
@pytest.mark.no_report
def test_a_call_that_names_another_image_accepts_nothing(stored, file, cause):
    assert cause in gonadia("accept", stored, "wrong-size.tif", file, status=2).stderr
    assert "d2" not in set(api.report(stored).tables["animal_values"].animal)


@pytest.mark.no_report
def test_an_animal_keeps_the_values_of_its_other_slide(stored):
    before = api.report(stored).tables["animal_values"]
    after = api.describe(stored, {"wrong-size.tif": {"animal": "d1", "group": "control"}}).tables
    pd.testing.assert_frame_equal(after["animal_values"], before)


@pytest.mark.no_report
def test_a_slide_that_is_held_back_neither_moves_a_shared_threshold_nor_bars_a_comparison(stored):
    with open_study(stored) as study:
        mouse, unfamiliar = (slide for slide in study.slides() if slide.job == "mouse-dapi")
        for slide, threshold in ((mouse, 100), (unfamiliar, 900)):
            study.set_markers(slide, [Marker("SOX9", threshold=threshold, channel=1)])
        assert [study.markers(slide)[0].threshold for slide in (mouse, unfamiliar)] == [100, 100]
        study.db.execute("DELETE FROM markers")
        study.db.execute("UPDATE runs SET version = '0.0.1' WHERE id = ?", (unfamiliar.run,))
    assert "m1" in set(api.report(stored).tables["animal_values"].animal)
    assert "m1" not in set(api.accept(stored, "unfamiliar.tif").tables["animal_values"].animal)


@pytest.mark.slow
def test_accepting_is_about_one_analysis_and_the_right_pixel_size_needs_none(analyse, tmp_path):
    study = tmp_path / "study"
    assert analyse(WRONG_UM_PER_PX) == set() and "Held back from" in page_of(study)
    api.accept(study, tmp_path / "&a.tif")
    assert analyse(WRONG_UM_PER_PX) == {"d1"}
    next((study / "overlays").glob("*.cells.jpg")).unlink()
    assert analyse(WRONG_UM_PER_PX) == {"d1"} and list((study / "overlays").glob("*.cells.jpg"))
    assert analyse(0.6) == set()
    assert analyse(0.5) == {"d1"} and "held_back" not in table(study, "tubules")
    assert "Held back" not in page_of(study) and "Accepted by" not in page_of(study)


def test_a_new_slide_with_unfamiliar_nuclei_is_held_back(analyse, tmp_path, monkeypatch):
    monkeypatch.setattr("gonadia.testis.notes.type_certainty", lambda *_: -np.inf)
    assert analyse(0.5) == set()
    assert set(table(tmp_path / "study", "tubules").held_back) == {"unfamiliar-nuclei"}


def test_the_review_accepts_only_the_analysis_that_it_showed_and_never_blind(stored):
    with api.review(stored, browser=False) as app:
        images = {image["label"]: image for image in ask(app, "study")["images"]}
        assert {name for name in images if images[name]["held_back"]} == {"unfamiliar.tif", "wrong-size.tif"}
        assert not any(image["held_back"] for image in ask(app, "study?blind=true")["images"])
        doubted, sound = (f"images/{images[name]['key']}" for name in ("wrong-size.tif", "mouse.tif"))
        assert "doubts" not in ask(app, f"{doubted}?blind=true")
        run = ask(app, doubted)["run"]
        ask(app, f"{doubted}/accepted?blind=true", {"accepted": True, "run": run}, status=403)
        ask(app, f"{doubted}/accepted", {"accepted": True, "run": run - 1}, status=409)
        ask(app, f"{sound}/accepted", {"accepted": True, "run": ask(app, sound)["run"]}, status=400)
        assert ask(app, doubted)["accepted_by"] == ""


@pytest.mark.slow
def test_the_app_names_the_slide_and_its_page_accepts_it(browser, analyse, tmp_path):
    study = tmp_path / "study"
    analyse(WRONG_UM_PER_PX)
    with App(tmp_path, who="Ann") as app, visiting(browser, app) as page:
        page.get_by_text("study", exact=True).first.click()
        for step in ("Review", "Results"):
            page.get_by_label("Steps").get_by_role("link", name=step).click()
            settle(page)
            expect(page.locator(".notice")).to_contain_text("held back from the group results: &a.tif")
        page.get_by_role("link", name="&a.tif").click()
        expect(page.locator(".doubts")).to_contain_text("do not fit its pixel size")
        page.get_by_label("Reason").fill("checked the scale bar")
        click(page, "Accept this slide")
        expect(page.locator(".doubts")).to_contain_text("Accepted by Ann")
        assert set(table(study, "animal_values").animal) == {"d1"}
        assert table(study, "history").query("action == 'accept'").why.item() == "checked the scale bar"
        page.reload()
        click(page, "Hold back")
        expect(page.locator(".doubts")).to_contain_text("Held back from the group results")
        assert table(study, "animal_values").empty
