"""`gonadia app`, asked as its pages ask it."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from conftest import gonadia, save_slide, save_smear, table
from painted import paint_smear
from reviewing import ask, change, correct, drop, finished, put, run, send

from gonadia import api
from gonadia.demo import PLANTED, _plan
from gonadia.smear.stage import STAGES
from gonadia.web.app_server import App
from gonadia.web.tasks import Task
from gonadia.web.uploads import MAX_UPLOAD_BYTES

pytestmark = pytest.mark.usefixtures("stand_in_networks")


@pytest.fixture
def app(tmp_path):
    with App(tmp_path / "studies", who="Ann") as app:
        yield app


@pytest.fixture
def study(app, tmp_path):
    key = ask(app, "studies", {"name": "rack"})["key"]
    return SimpleNamespace(url=f"{app.url}studies/{key}/", folder=tmp_path / "studies" / "rack")


def test_only_this_launchs_pages_are_answered_and_uploads_stay_in_the_study(app, study, tmp_path):
    origin, batch = app.url.rsplit("/", 2)[0], f"uploads/{ask(study, 'uploads', {})['batch']}"
    assert send(f"{origin}/api/folders")[0] == send(study.url.replace(app.url, f"{origin}/x/"))[0] == 403
    for headers in ({"host": "example.org"}, {"origin": "http://example.org"}):
        assert (
            send(app.url + "api/studies", **headers)[0]
            == put(study, batch, "a.jpg", b"", **headers)[0]
            == 403
        )
    status, refusal = put(study, batch, "a.svs", None, **{"content-length": str(MAX_UPLOAD_BYTES + 1)})
    assert status == 413 and "4,000 MB" in refusal["error"]
    for name in ("../../a.jpg", "/", "", "a/../../b.jpg"):
        assert put(study, batch, name, b"x")[0] == 400
    assert put(study, "uploads/..", "a.jpg", b"x")[0] == 400
    for content in (b"first", b"second"):
        assert put(study, batch, "card\\<a>.jpg", content)[0] == 200
    stored = sorted(tmp_path.rglob("*.jpg"))
    assert {path.parent for path in stored} == {study.folder / batch}
    assert {path.read_bytes() for path in stored} == {b"first", b"second"}
    assert ask(study, "intake/folder", {"folder": str(study.folder / batch)})["added"] == 2
    waiting = ask(study, "intake")["images"]
    assert all(image["problem"] for image in waiting)
    ask(study, "intake", {"discarded": [image["id"] for image in waiting]})
    assert ask(study, "intake")["left_out"] == waiting
    ask(study, "intake", {"job": "dog-he"})
    assert not list(tmp_path.rglob("*.jpg"))
    for name, cause in (
        ("rack", "exists already"),
        ("../up", "cannot be the name"),
        ("", "cannot be the name"),
    ):
        assert cause in ask(app, "studies", {"name": name}, status=400)["error"]
    assert send(f"{app.url}studies/unknown/")[0] == 404


@pytest.mark.no_report
def test_an_analysis_is_stopped_and_goes_on_and_the_camera_may_use_a_name_again(study, tmp_path, monkeypatch):
    assert put(study, "animals", "mice.csv", b"Mouse;Group\nM1;control\nM2;dosed\nM3;dosed\n")[0] == 200
    waiting = drop(study, {f"IMG_{n}.png": paint_smear(tmp_path / f"{n}.png", seed=n) for n in (1, 2, 10)})
    assert [image["name"] for image in waiting] == ["IMG_1.png", "IMG_2.png", "IMG_10.png"]
    answers = {image["id"]: {"animal": f"M{n}"} for n, image in enumerate(waiting, 1)}
    ask(study, "intake", {"answers": answers})
    assert "give the date" in ask(study, "analyse", {}, status=400)["error"]
    ask(study, "intake", {"answers": {key: own | {"date": "2026-03-16"} for key, own in answers.items()}})
    with monkeypatch.context() as patched:
        statuses = []

        def stop_after_one(task, file, summary):
            statuses.append(send(study.url + "api/today")[0])
            ask(study, "task", {})

        patched.setattr(Task, "finished", stop_after_one)
        task = run(study, "analyse")
    assert task["page"] == "add" and task["summary"][0].startswith("Stopped") and set(statuses) == {503}
    assert 0 < len(ask(study, "intake")["images"]) == 3 - len(table(study.folder, "smears")) < 3
    assert "M1" in ask(study, "intake")["done"]["2026-03-16"]
    assert run(study, "analyse")["page"] == "today" and not ask(study, "intake")["images"]

    (image,) = drop(study, {"IMG_1.png": paint_smear(tmp_path / "next.png", "diestrus", 4)})
    ask(study, "intake", {"answers": {image["id"]: {"animal": "M2", "date": "2026-03-17"}}})
    run(study, "analyse")
    assert table(study.folder, "days").animal.tolist() == ["M1", "M2", "M2", "M3"]
    assert [own["status"] == "missing" for own in ask(study, "today")] == [True, False, True]


def test_after_a_kill_only_unfinished_images_wait_and_the_tables_are_known_to_lag(
    study, tmp_path, monkeypatch
):
    def killed(*_):
        raise OSError("nothing after this is done")

    waiting = drop(study, {f"{n}.png": paint_smear(tmp_path / f"{n}.png", seed=n) for n in (1, 2)})
    answers = {image["id"]: {"animal": f"R{n}", "date": "2026-03-16"} for n, image in enumerate(waiting, 1)}
    ask(study, "intake", {"answers": answers})
    monkeypatch.setattr(Task, "finished", killed)
    ask(study, "analyse", {})
    assert finished(study)["error"]
    with App(tmp_path / "studies") as again:
        study.url = f"{again.url}studies/{ask(again, 'studies')['studies'][0]['key']}/"
        assert [image["name"] for image in ask(study, "intake")["images"]] == ["2.png"]
        assert ask(study, "status")["behind"]
    assert table(study.folder, "days").animal.tolist() == ["R1"]


@pytest.mark.slow
@pytest.mark.usefixtures("shipped_networks")
def test_a_model_is_trained_on_the_corrections_compared_and_applied(study, tmp_path, monkeypatch):
    for index, stage in enumerate(STAGES * 4):
        save_smear(tmp_path / "smears" / f"M{index // 3}_2026-03-1{index % 3}_{stage}.png", stage, index)
    api.smear(tmp_path / "smears", study.folder, pattern="{animal}_{date}_{drawn}")
    ask(study, "train", {"job": "smear"})
    assert "label" in finished(study)["error"]
    cards = ask(study, "queue?job=smear")["cards"]
    correct(study, *(change(card, value=card["label"][:-4].split("_")[-1]) for card in cards))
    run(study, "train", {"job": "smear"})
    about = ask(study, "training")["jobs"]["smear"]
    (model,) = about["trained"]
    assert about["labels"] == dict.fromkeys(STAGES, 4) and not model["is_in_use"] and not about["model"]
    assert {"measure", "start", "new"} <= model["comparison"][0].keys()
    ask(study, "apply", {"job": "smear", "model": "../other"}, status=404)
    with monkeypatch.context() as patched:
        patched.setattr(Task, "finished", lambda task, *_: task.stop())
        run(study, "apply", {"job": "smear", "model": model["name"]})
    assert ask(study, "training")["jobs"]["smear"]["left"] == 11
    assert "Analysed: 11." in run(study, "apply", {"job": "smear", "go_on": True})["summary"]
    assert ask(study, "training")["jobs"]["smear"]["trained"][0]["is_in_use"]
    assert table(study.folder, "smears").reviewed.all()


def test_the_command_remembers_a_study_from_elsewhere_and_quits_when_asked(tmp_path):
    api.create(tmp_path / "elsewhere")
    with App(tmp_path / "studies") as app:
        assert ask(app, f"folders?folder={quote(str(tmp_path))}")["subfolders"][0]["is_study"]
        assert "not a study" in ask(app, "open", {"folder": str(tmp_path)}, status=400)["error"]
        ask(app, "open", {"folder": f' "{tmp_path / "elsewhere"}" '})
        ask(app, "name", {"name": "Bo"})
    command = [sys.executable, "-m", "gonadia", "app", "--no-browser", "--studies", tmp_path / "studies"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().split()[-1]
            home = ask(process, "studies")
            ask(process, "quit", {})
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert (home["who"], [own["name"] for own in home["studies"]]) == ("Bo", ["elsewhere"])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads a Linux desktop file")
def test_the_launcher_starts_this_python_with_the_folder_of_studies(tmp_path, monkeypatch):
    monkeypatch.setattr("pyshortcuts.linux.get_homedir", lambda public=False: str(tmp_path))
    monkeypatch.setattr("sys.executable", "/my python/python")
    gonadia("app", "--launcher", "--studies", tmp_path / "my studies")
    text = (tmp_path / "Desktop" / "gonadia.desktop").read_text()
    assert f'Exec="/my python/python" -P -m gonadia app --studies "{tmp_path}/my studies"\n' in text


def test_the_demo_is_made_once(app, monkeypatch):
    monkeypatch.setattr("gonadia.demo._plan", lambda whole=_plan: whole()[:1])
    key = ask(app, "demo", {})["key"]
    study = SimpleNamespace(url=f"{app.url}studies/{key}/")
    assert finished(study)["summary"] == [PLANTED] and ask(study, "results")["control"] == "control"
    ask(study, "task", {})
    assert ask(app, "demo", {})["key"] == key and ask(study, "task")["task"] is None


def test_messages_name_no_option_of_a_command(study, tmp_path):
    refusal = ask(study, "results", {"periods": [["dosing", "2026-03-20", "2026-03-10"]]}, status=400)
    assert refusal["error"] == "period dosing=2026-03-20..2026-03-10: it ends before it starts"
    for sheet, advice in (
        (b"batch,animal,group\n1,M1,low\n2,M1,low", "give each a name of its own"),
        (b"a,b,group\nx1,y1,low\nx2,y2,low", "Head that column animal"),
    ):
        error = put(study, "animals", "mice.csv", sheet)[1]["error"]
        assert advice in error and "--" not in error
    ask(study, "intake", {"job": "mouse-dapi"})
    (image,) = drop(study, {"a.png": save_smear(tmp_path / "a.png")})
    ask(study, "intake", {"answers": {image["id"]: {"um_per_px": 0.5}}})
    said = *run(study, "analyse")["summary"], ask(study, "intake")["images"][0]["problem"]
    report = (study.folder / "report.html").read_text(encoding="utf-8")
    assert all("choose a protocol for H&" in text and "--protocol" not in text for text in (*said, report))
    ask(study, "inputs/forget", {"path": ask(study, "inputs")["failed"][0]["path"]})
    assert b"choose a protocol" not in send(study.url + "files/report.html")[2]


@pytest.mark.no_report
def test_known_pictures_and_doubtful_answers_are_caught_before_the_analysis(study, tmp_path):
    def answer(image, **answers):
        ask(study, "intake", {"answers": {image["id"]: {"date": "2026-03-16"} | answers}})

    first, second = (paint_smear(tmp_path / "in" / f"{n}.png", seed=n) for n in (1, 2))
    answer(drop(study, {"a.png": first})[0], animal="M1")
    run(study, "analyse")
    assert drop(study, {"again.png": first}) == [] and not list(study.folder.rglob("again.png"))
    assert ask(study, "intake/folder", {"folder": str(first.parent)})["known"] == [
        "1.png is in the study as a.png."
    ]
    (image,) = ask(study, "intake")["images"]
    for answers, cause in (
        ({"animal": "m1"}, "one animal or two"),
        ({"animal": "M2", "date": "2072-03-16"}, "year"),
    ):
        answer(image, **answers)
        assert cause in ask(study, "analyse", {}, status=400)["error"]
    answer(image, animal="M2")
    ask(study, "intake", {"discarded": [image["id"]]})
    ask(study, "intake", {"restored": True})
    moved = second.parent.rename(tmp_path / "moved")
    assert "2.png has been moved" in ask(study, "analyse", {}, status=400)["error"]
    assert ask(study, "intake/folder", {"folder": str(moved)})["relinked"] == 1
    run(study, "analyse")
    assert table(study.folder, "days").animal.tolist() == ["M1", "M2"]


@pytest.mark.no_report
def test_a_slide_gets_no_date_and_can_be_given_another_protocol(study, painted_dog, tmp_path):
    (image,) = drop(study, {"a.tif": save_slide(tmp_path / "a.tif", painted_dog.pixels[::8, ::8], 4)})
    ask(study, "intake", {"answers": {image["id"]: {"animal": "D1", "date": "2026-03-16"}}, "job": "rat-he"})
    summary = run(study, "analyse")["summary"]
    (slide,) = ask(study, "inputs")["images"]
    assert (slide["date"], slide["um_per_px"], ask(study, "task")["has_days"]) == (None, 4, False)
    assert f"a.tif: {ask(study, 'images/' + slide['key'])['notes'][0]}" in summary
    ask(study, "intake/again", {"image": slide["key"]})
    ask(study, "intake", {"job": "dog-he"})
    run(study, "analyse")
    assert [(own["job"], own["animal"]) for own in ask(study, "study")["images"]] == [("dog-he", "D1")]


def test_a_table_that_was_open_in_excel_is_written_once_it_is_closed(study, tmp_path, monkeypatch):
    (image,) = drop(study, {"a.png": paint_smear(tmp_path / "a.png")})
    replace = Path.replace

    def unless_open(scratch, target):
        if Path(target).name == "smears.csv":
            raise PermissionError(13, "Permission denied")
        return replace(scratch, target)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", unless_open)
        assert "smears.csv" in run(study, "analyse")["summary"][-1] and not ask(study, "intake")["images"]
        assert "smears.csv" in ask(study, "results")["failure"]
    assert not ask(study, "results")["failure"] and table(study.folder, "smears").file.tolist() == [
        image["name"]
    ]
