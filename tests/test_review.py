"""The review app's server, asked as its page asks it."""

import io
import json
import shutil
import signal
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import shapely
from conftest import gonadia, save_slide, table
from painted import paint_smear
from PIL import Image
from reviewing import ask, change, copy_of, correct, correcting, send

from gonadia import api
from gonadia.images.array import ArrayImage
from gonadia.web.pyramid import Pyramid
from gonadia.web.queue import queue_order

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.fixture
def study(painted_mouse, tmp_path):
    return copy_of(painted_mouse, tmp_path)


@pytest.fixture
def app(study):
    with api.review(study, browser=False, who="Ann") as app:
        yield app


def queue(app):
    return ask(app, "queue?job=mouse-dapi")["cards"]


def test_only_this_launchs_page_is_answered(app, study):
    origin, card = app.url.rsplit("/", 2)[0], queue(app)[0]
    assert urlsplit(app.url).hostname == "127.0.0.1"
    status, headers, _ = send(app.url)
    assert status == 200 and "default-src 'self'" in headers["content-security-policy"]
    with api.review(study, browser=False) as other:
        foreign_token = urlsplit(other.url).path
    for path in ("/", "/api/study", "/js/main.js", f"{foreign_token}api/study"):
        assert send(origin + path)[0] == 403
    body = {"changes": [change(card, value="IX")]}
    for headers in (
        {"host": "example.org"},
        {"host": "127.0.0.1.example.org"},
        {"origin": "http://example.org"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
    ):
        assert send(app.url + "api/study", **headers)[0] == 403
        assert send(app.url + "api/corrections", body, **headers)[0] == 403
    assert api.audit_trail(study).empty
    assert send(app.url + "api/corrections", body, origin=origin)[0] == 200


def test_the_browser_is_started_with_an_address_that_works_once(study, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    with api.review(study) as app:
        while not opened:
            time.sleep(0.01)
        token = urlsplit(app.url).path
        assert token[1:-1] not in opened[0]
        assert send(opened[0])[1]["location"] == token
        assert send(opened[0])[0] == 403


@pytest.mark.report
def test_no_file_is_served_but_the_studys_own(app, study):
    (study / "notes.txt").write_text("private")
    (study.parent / "secret.txt").write_text("private")
    (study / "tables" / "tubules.csv").unlink()
    (study / "tables" / "tubules.csv").symlink_to(study.parent / "secret.txt")
    status, headers, _ = send(app.url + "files/report.html")
    assert status == 200 and "sandbox" in headers["content-security-policy"]
    for path in ("notes.txt", "study.db", "../secret.txt", "%2e%2e/secret.txt", "tables/tubules.csv"):
        assert send(f"{app.url}files/{path}")[0] == 404
    for path in ("../guard.py", "%2e%2e/guard.py", "leaflet/../__init__.py", "docs", "openapi.json"):
        assert send(app.url + path)[0] == 404


def test_a_change_from_a_stale_tab_is_refused_with_all_that_came_with_it(app, study):
    first, second = queue(app)[:2]
    correct(app, change(first, value="IX"), query="who=Bo")
    refusal = correct(app, change(second, value="XII"), change(first, value="XII"), status=409)
    assert "Bo changed this tubule" in refusal["error"]
    correct(app, change(second, value="XII"), change(second, field="excluded", value="maybe"), status=400)
    assert api.audit_trail(study).new.tolist() == ["IX"]
    assert ask(app, f"images/{second['image']}/tubules/{second['number']}")["reviewed"] is False
    assert first["number"] not in [card["number"] for card in queue(app)]


def test_other_commands_run_while_the_app_is_open_and_it_sees_what_they_did(app, study):
    card = queue(app)[0]
    correct(app, change(card, value="unstaged"))
    gonadia(
        "testis", study.parent / "slide.tif", "--protocol", "mouse-dapi", "--out", study, "--um-per-px", 0.41
    )
    assert table(study, "tubules").query("reviewed").stage.tolist() == ["unstaged"]
    assert "A new analysis" in correct(app, change(card, value="IX"), status=409)["error"]
    assert ask(app, f"images/{card['image']}")["um_per_px"] == 0.41


def test_a_tubule_is_split_and_merged_again_without_losing_a_cell(app, study):
    before = table(study, "tubules").query("not excluded").nlargest(1, "area_um2").iloc[0]
    key = queue(app)[0]["image"]

    def tubule(number, status=200):
        return ask(app, f"images/{key}/tubules/{number}", status=status)

    whole, across = tubule(before.tubule), [[before.x_px, -10], [before.x_px, 5000]]
    short = [[before.x_px, before.y_px], [before.x_px + 5, before.y_px]]
    assert "right across" in correct(app, change(whole, action="split", points=short), status=400)["error"]
    correct(app, change(whole, value="XII"))
    correct(app, change(whole := tubule(before.tubule), action="split", points=across))
    first, second = tubule(before.tubule), tubule(len(table(study, "tubules")) + 1)
    assert first["call"] == second["call"] == "XII"
    pairs = zip(first["counts"], second["counts"], strict=True)
    assert [[name, a + b] for (name, a), (_, b) in pairs] == whole["counts"]
    other = {name: second[name] for name in ("number", "version")}
    correct(app, change(first, action="merge", other=other))
    merged = tubule(before.tubule)
    assert merged["counts"] == whole["counts"] and tubule(second["number"], status=404)
    areas = [shapely.Polygon(np.reshape(own["ring"], (-1, 2))).area for own in (merged, whole)]
    assert areas[0] == pytest.approx(areas[1], rel=0.02)


@pytest.mark.report
def test_a_blind_launch_sends_no_name_group_or_call_and_its_sample_is_seeded(study, tmp_path):
    (tmp_path / "sheet.csv").write_text("file,animal,group\nslide.tif,Rex,dosed\n")
    gonadia("report", study, "--sheet", tmp_path / "sheet.csv")
    with api.review(study, browser=False, who="Ann", blind=True) as app:
        sample = ask(app, "sample?job=mouse-dapi&size=3&seed=1")["cards"]
        card, key = sample[0], sample[0]["image"]
        with correcting(study, who="Bo", blind=True) as (step, entry):
            step.set(entry, "tubule", card["number"], "reading", "IX")
        paths = ["study", "status", f"images/{key}", f"images/{key}/shapes/0/1/1?blind=false"]
        answers = [ask(app, path) for path in [*paths, f"images/{key}/tubules/{card['number']}?who=Bo"]]
        answers[0] = {name: part for name, part in answers[0].items() if name not in ("jobs", "glossary")}
        answers.append(correct(app, change(sample[1], value="none"), status=400)["error"].split(";")[0])
        for secret in ("slide.tif", "Rex", "dosed", "I-V", "VI-VIII", '"IX"', "XI", "model", "Sert"):
            assert secret not in json.dumps([sample, answers])
        for path in (
            "api/queue?job=mouse-dapi",
            "api/trail",
            f"api/images/{key}/cells/1",
            "files/report.html",
        ):
            assert send(app.url + path)[0] == 403
        ask(app, "undo", {"step": 1}, status=403)
        correct(app, change(card, kind="marker", field="stage", name="SOX9", value=5.0), status=403)
        again = ask(app, "sample?job=mouse-dapi&size=3&seed=1&who=Bo")["cards"]
        assert [own["number"] for own in again] == [own["number"] for own in sample]
        assert [own["call"] for own in again] == [None] * 3  # the name is locked
        firsts = {ask(app, f"sample?job=mouse-dapi&size=1&seed={n}")["cards"][0]["number"] for n in range(60)}
        assert firsts == set(table(study, "tubules").query("not excluded").tubule)
    assert table(study, "corrections")[["who", "blind"]].to_numpy().tolist() == [["Bo", True]]


def test_tiles_come_from_the_file_that_was_analysed_and_from_no_other(painted_mouse, app, study):
    key, path = queue(app)[0]["image"], study.parent / "slide.tif"
    tile = f"{app.url}api/images/{key}/tiles/0/1/1?show=0:0:255:ffffff:1"
    shown = np.asarray(Image.open(io.BytesIO(send(tile)[2])).convert("L"), float)
    assert np.abs(shown - painted_mouse.pixels[512:1024, 512:1024]).mean() < 3
    assert send(tile.replace("0:0:255", "3:0:255"))[0] == 400 and send(tile.replace("/1/1", "/9/9"))[0] == 404
    (study.parent / "archive").mkdir()
    moved = shutil.move(path, study.parent / "archive")
    save_slide(path, painted_mouse.pixels[::-1], painted_mouse.um_per_px)
    assert send(tile)[0] == 404 and "changed" in ask(app, f"images/{key}")["problem"]["cause"]
    assert ask(app, "relink", {"folder": str(moved)})["relinked"] == 1
    assert "problem" not in ask(app, f"images/{key}") and send(tile)[0] == 200


def test_coarse_tiles_of_a_file_without_a_pyramid_are_its_means():
    pixels = np.random.default_rng(0).integers(0, 4000, (65, 289, 2)).astype(np.uint16)
    pyramid = Pyramid(ArrayImage(pixels.repeat(16, 0).repeat(16, 1)), "name", {})
    assert np.array_equal(pyramid.tile(4, 0, 0), pixels)
    assert pyramid.tile(3, 1, 0).shape == (130, 66, 2)


def test_the_tables_follow_in_a_pause(study, monkeypatch):
    monkeypatch.setattr("gonadia.web.open_study.PAUSE_S", 0)
    with api.review(study, browser=False) as app:
        assert correct(app, change(queue(app)[0], field="excluded", value=True))["status"]["behind"]
        deadline = time.monotonic() + 120
        while ask(app, "status")["behind"] and time.monotonic() < deadline:
            time.sleep(0.1)
        assert table(study, "corrections").field.tolist() == ["excluded"]


def test_the_tables_give_way_to_a_click(study, monkeypatch):
    is_writing = threading.Event()

    def write_for_ever(opened, *_):
        is_writing.set()
        while True:
            opened.checkpoint()
            time.sleep(0.01)

    monkeypatch.setattr("gonadia.web.open_study.PAUSE_S", 0)
    with api.review(study, browser=False) as app:
        with monkeypatch.context() as patched:
            patched.setattr("gonadia.api.publishing.write_tables", write_for_ever)
            correct(app, change(queue(app)[0], field="excluded", value=True))
            assert is_writing.wait(60)
        assert queue(app)
    assert table(study, "corrections").field.tolist() == ["excluded"]


def test_glass_is_shown_as_white(tmp_path):
    pixels = np.asarray(Image.open(paint_smear(tmp_path / "a.png"))) * np.array([0.8, 0.75, 0.7])
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "a.png")
    api.smear(tmp_path / "a.png", tmp_path / "study")
    with api.review(tmp_path / "study", browser=False) as app:
        channels = ask(app, f"images/{ask(app, 'study')['images'][0]['key']}")["channels"]
    assert [own["high"] for own in channels] == pytest.approx(np.percentile(pixels, 99, (0, 1)), rel=0.03)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without telling it")
@pytest.mark.slow
def test_the_command_prints_its_address_and_writes_the_tables_when_it_is_stopped(study):
    command = [sys.executable, "-m", "gonadia", "review", study, "--no-browser", "--who", "Cy"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().split()[-1]
            taken = gonadia("review", study, "--no-browser", "--port", urlsplit(process.url).port, status=2)
            correct(process, change(queue(process)[0], value="unstaged"))
        finally:
            process.send_signal(signal.SIGTERM)
        assert "up to date" in process.stdout.read()
    assert process.returncode == 0 and "choose another --port" in taken.stderr
    assert table(study, "corrections")[["who", "new"]].to_numpy().tolist() == [["Cy", "unstaged"]]
    assert "not a study" in gonadia("review", study.parent, status=2).stderr


@pytest.mark.report
def test_a_study_of_format_1_can_be_corrected(tmp_path):
    zipfile.ZipFile(Path(__file__).parent / "released" / "study-format-1.zip").extractall(tmp_path)
    study = next(tmp_path.rglob("study.db")).parent
    with api.review(study, browser=False) as app:
        for job in ask(app, "study")["jobs"]:
            card = ask(app, f"queue?job={job['job']}")["cards"][0]
            correct(app, change(card, value=job["stages"][-1][0]))
            assert send(f"{app.url}api/images/{card['image']}/preview?blind=true")[0] == 403
            if card["kind"] == "tubule":
                assert ask(app, f"images/{card['image']}/shapes/0/0/0")["cells"]["ring"]
    assert table(study, "tubules").query("reviewed").stage.unique().tolist() == ["unstaged"]


def test_the_queue_puts_the_doubtful_calls_first_and_the_stages_take_turns():
    sure, tie, other = {"a": 0.98, "b": 0.02}, {"a": 0.51, "b": 0.49}, {"a": 0.05, "c": 0.55, "d": 0.4}
    flags = [[], ["torn"], *[["close-call"]] * 4, []]
    assert queue_order([sure, sure, tie, tie, tie, other, tie], flags) == [2, 5, 3, 4, 1, 6, 0]


def test_an_error_is_a_page_for_a_person_and_json_for_a_script(app):
    for url in (app.url + "files/<b>.csv", app.url + "nothing", app.url[:-2] + "/"):
        status, headers, page = send(url, accept="text/html")
        assert status in (403, 404) and "html" in headers["content-type"] and b"cannot be shown" in page
        assert json.loads(send(url)[2])["error"].endswith(".")


def test_a_slide_is_opened_afresh_after_a_read_error(app, monkeypatch):
    tile = f"{app.url}api/images/{queue(app)[0]['image']}/tiles/0/1/1?show=0:0:255:ffffff:1"
    read, dead = Pyramid.tile, []

    def read_unless_dead(pyramid, *place):
        dead.append(pyramid)
        if pyramid is dead[0]:
            raise RuntimeError("the network drive went away")
        return read(pyramid, *place)

    monkeypatch.setattr(Pyramid, "tile", read_unless_dead)
    assert [send(tile)[0], send(tile)[0]] == [404, 200]


@pytest.mark.report
def test_a_repeat_is_recorded_with_a_new_reason_and_the_report_counts_calls(app, study):
    first, second = queue(app)[:2]

    def confirm(why):
        card = ask(app, f"images/{first['image']}/tubules/{first['number']}")
        return correct(app, change(card, value=card["call"]), why=why)["is_new"]

    assert [confirm(why) for why in ("", "", "a second look", "a second look")] == [True, False, True, False]
    correct(app, change(second, field="excluded", value=True), why="a <fold>")
    correct(
        app,
        change(second := ask(app, f"images/{first['image']}/tubules/{second['number']}"), value="unstaged"),
    )
    page = send(app.url + "files/report.html")[2].decode()
    assert ">2 calls</a>" in page
    assert f"<td>tubule {second['number']}</td><td>excluded</td><td>Ann</td><td>a &lt;fold&gt;</td>" in page


def test_an_undo_can_be_redone_unless_the_call_has_changed_since(app, study):
    card = queue(app)[0]
    address = f"images/{card['image']}/tubules/{card['number']}"
    correct(app, change(card, value="unstaged"))
    for step, is_in_force in ((1, False), (2, True), (1, False)):
        status = ask(app, "undo", {"step": step})["status"]
        assert ask(app, address)["reviewed"] == is_in_force == bool(status["undo"]) != bool(status["redo"])
    assert "no change" in ask(app, "undo", {"step": 3}, status=400)["error"]
    assert not correct(app, change(ask(app, address), value="XII"))["status"]["redo"]
    assert "changed this tubule again" in ask(app, "undo", {"step": 4}, status=400)["error"]
    assert api.audit_trail(study).action.tolist()[1:4] == ["undo", "redo", "undo"]


@pytest.mark.report
def test_relinking_ends_the_notice_and_brings_back_the_reports_pictures(painted_dog, tmp_path):
    study = copy_of(painted_dog, tmp_path)
    moved = str(shutil.move(study.parent / "slide.tif", tmp_path / "renamed.tif"))
    with api.review(study, browser=False) as app:
        correct(app, change(ask(app, "queue?job=dog-he")["cards"][0], value="V"))
        assert b"SG/PL picked out" not in send(app.url + "files/report.html")[2]
        assert ask(app, "study")["images"][0]["missing"]
        assert ask(app, "relink", {"folder": moved}) == {"relinked": 1, "found": 1, "missing": 0}
        assert not ask(app, "study")["images"][0]["missing"]
        assert b"SG/PL picked out" in send(app.url + "files/report.html")[2]
        assert ask(app, "relink", {"folder": moved}) == {"relinked": 0, "found": 1, "missing": 0}
