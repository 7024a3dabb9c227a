"""Days of several fields, and blind readings."""

import shutil

import pytest
from conftest import gonadia, table
from painted import paint_smear
from reviewing import ask, change, correct, smear_study

from gonadia import api
from gonadia.corrections.steps import record
from gonadia.study.store import open_study

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]
MONDAY, TUESDAY = "2026-03-16", "2026-03-17"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return smear_study(tmp_path_factory.mktemp("days"), {MONDAY: [0.9, 0.45, 0.7], TUESDAY: [0.1]})


@pytest.fixture
def study(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study")


def fields(app):
    return [ask(app, f"images/{image['key']}/smear") for image in ask(app, "study")["images"]]


def test_confirming_the_doubtful_field_leaves_its_day_as_it_was(study):
    before = table(study, "days").iloc[0]
    with api.review(study, browser=False) as app:
        queue = ask(app, "queue?job=smear")
        assert queue["doubtful"] == 3 and all(
            "fields-disagree" in card["flags"] for card in queue["cards"][:3]
        )
        correct(app, change(fields(app)[1], value="diestrus"))
        assert fields(app)[1]["days"][0]["stage"] == "estrus"
    day = table(study, "days").iloc[0]
    assert (day.stage, day.confidence, day.needs_review) == ("estrus", before.confidence, True)
    assert list(table(study, "smears"))[-2:] == ["reviewed", "group"]


def new_model(study, *p_estrus):
    """As if another model had called Monday's fields so."""
    with open_study(study) as opened:
        for entry, p in zip(opened.inputs(), p_estrus, strict=False):
            (stored,) = opened.db.get("SELECT * FROM smears WHERE input = ?", entry.id)
            call = {"model_stage": "estrus" if p > 0.5 else "diestrus"}
            opened.db.put("smears", stored | call | {"probabilities": {"diestrus": 1 - p, "estrus": p}})
    return api.report(study).tables["days"].iloc[0]


def test_a_corrected_day_outlasts_confirmations_and_a_model_that_has_learned_the_correction(study):
    with api.review(study, browser=False) as app:
        correct(app, change(fields(app)[2], value="diestrus"))
        correct(app, change(fields(app)[0], value="estrus"))
        assert fields(app)[0]["days"][0]["stage"] == "diestrus"
    day = new_model(study, 0.99, 0.99, 0.4)
    assert (day.stage, day.reviewed) == ("diestrus", True)


@pytest.mark.parametrize(
    ("field", "stage", "calls", "reviewed"),
    [(0, "estrus", [0.6, 0.1, 0.1], True), (1, "diestrus", [0.9, 0.9, 0.9], False)],
)
def test_only_a_confirmation_of_the_days_stage_holds_against_a_new_model(
    study, field, stage, calls, reviewed
):
    with api.review(study, browser=False) as app:
        correct(app, change(fields(app)[field], value=stage))
    day = new_model(study, *calls)
    assert (day.stage, day.reviewed) == ("estrus", reviewed)


def test_a_corrected_day_loses_the_models_confidence(study):
    with api.review(study, browser=False) as app:
        correct(app, change(fields(app)[3], value="proestrus"))
        day, earlier = fields(app)[3]["days"]
    assert (day["stage"], day["confidence"], earlier["days_before"]) == ("proestrus", None, 1)
    assert table(study, "days").confidence.isna().tolist() == [False, True]
    assert table(study, "today").confidence.isna().all()


def test_blind_readings_change_no_result_and_each_reader_is_evaluated(study, tmp_path):
    with api.review(study, browser=False, who="Cy") as app:
        cards = fields(app)
        correct(app, change(cards[3], value="proestrus"))
        ask(app, "publish", {})
        before = table(study, "smears"), table(study, "days")
        for index, card in enumerate(cards):  # both readers still hold the version from before the correction
            correct(app, change(card, value=card["model"]), query="blind=true&who=Ann")
            correct(
                app,
                change(card, value="proestrus" if index % 2 else card["model"]),
                query="blind=true&who=Bo",
            )
        assert ask(app, f"images/{cards[1]['image']}/smear?blind=true&who=Ann")["call"] == "diestrus"
    assert table(study, "smears").equals(before[0]) and table(study, "days").equals(before[1])
    assert set(table(study, "corrections").status) == {"applied"}
    validation = api.evaluate("smear", study, tmp_path / "validation")
    agreements = validation.tables["metrics"].query("measure in ('agreement', 'accuracy')")
    assert agreements.set_index(["subject", "class"]).value.to_dict() == {
        ("stage", "all"): 0.75,
        ("blind sample", "all"): 1,
        ("each reader", "Ann"): 1,
        ("each reader", "Bo"): 0.5,
        ("each reader", "Cy, with sight of the model's call"): 0,
        ("readers", "Ann and Bo"): 0.5,
        ("readers", "Ann and Cy"): 0,
        ("readers", "Bo and Cy"): 1,
    }
    page = (tmp_path / "validation" / "validation.html").read_text(encoding="utf-8")
    assert "readers differ on 2 of the 4" in page and "The model against each reader" in page


def test_a_blind_stage_that_a_study_already_holds_keeps_its_effect(study):
    with open_study(study) as opened, record(opened, blind=True) as step:
        step.set_smear_stage(opened.inputs()[1], "diestrus")
    gonadia("report", study)
    assert table(study, "days").stage[0] == "diestrus" and table(study, "smears").reviewed.sum() == 1


def test_a_sample_stays_as_it_was_drawn_and_a_blind_launch_keeps_the_first_name(study, tmp_path):
    def labels(seed):
        return [card["label"] for card in ask(app, f"sample?job=smear&size=5&seed={seed}&who=Ann")["cards"]]

    with api.review(study, browser=False, blind=True) as app:
        first = labels(1)
        gonadia("smear", paint_smear(tmp_path / "later.png", seed=50), "--out", study)
        assert labels(1) == first and len(first) == 4 and len(labels(2)) == 5
        assert [ask(app, "study?who=Bo")[name] for name in ("who", "is_name_locked")] == ["Ann", True]
