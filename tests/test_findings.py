"""A pathologist's findings are steps of the audit trail."""

import pytest
from conftest import gonadia, table
from reviewing import copy_of

from gonadia.corrections.findings import (
    NOTHING_FOUND,
    Finding,
    finding_terms,
    findings_table,
    record_finding,
    set_finding_terms,
)
from gonadia.corrections.steps import record
from gonadia.corrections.undoing import undo
from gonadia.errors import GonadiaError
from gonadia.study.store import open_study

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]
ATROPHY, RETENTION = "tubular atrophy", "spermatid retention"


@pytest.fixture
def study(painted_dog, tmp_path):
    return copy_of(painted_dog, tmp_path)


def say(folder, finding, who="Ann"):
    with open_study(folder) as study, record(study, who=who) as step:
        record_finding(study, step, study.slides()[0], finding)
    return step.number


def take_back(folder, number):
    with open_study(folder) as study, record(study, who="Ann") as step:
        undo(study, number, step)
    return step.number


def findings(folder, *columns):
    with open_study(folder) as study:
        return sorted(findings_table(study)[list(columns)].itertuples(index=False, name=None))


def test_a_later_word_replaces_only_the_same_persons_on_the_same_side(study):
    assert findings(study, "term") == []
    say(study, Finding(NOTHING_FOUND))
    assert findings(study, "term", "grade") == [(NOTHING_FOUND, "")]
    say(study, Finding(ATROPHY, "mild", "left"))
    say(study, Finding(ATROPHY, "severe", "right"))
    say(study, Finding(ATROPHY, "minimal", "left"), who="Bo")
    say(study, Finding(ATROPHY, "marked", "left"))
    all_three = [("Ann", "left", "marked"), ("Ann", "right", "severe"), ("Bo", "left", "minimal")]
    assert findings(study, "who", "side", "grade") == all_three

    cleared = say(study, Finding(NOTHING_FOUND))
    assert findings(study, "who", "term") == [("Ann", NOTHING_FOUND), ("Bo", ATROPHY)]
    undone = take_back(study, cleared)
    assert findings(study, "who", "side", "grade") == all_three
    take_back(study, undone)
    assert findings(study, "who", "term") == [("Ann", NOTHING_FOUND), ("Bo", ATROPHY)]


def test_a_word_on_one_testis_withdraws_no_finding_of_the_other(study):
    say(study, Finding(NOTHING_FOUND, side="both"))
    say(study, Finding(RETENTION, "mild", "left"))
    assert findings(study, "term") == [(RETENTION,)]
    say(study, Finding(ATROPHY, "severe", "both"))
    say(study, Finding(NOTHING_FOUND, side="left"))
    assert findings(study, "term", "side") == [(NOTHING_FOUND, "left"), (ATROPHY, "both")]
    say(study, Finding(ATROPHY, "mild", "left"))
    assert findings(study, "side", "grade") == [("both", "severe"), ("left", "mild")]
    say(study, Finding(ATROPHY, "marked", "both"))
    assert findings(study, "side", "grade") == [("both", "marked")]


def test_a_finding_outlasts_a_new_analysis_and_even_its_tubule(study):
    tubule = table(study, "tubules").nlargest(1, "area_um2").iloc[0]
    place = [tubule.x_px, tubule.y_px]
    say(study, Finding(RETENTION, "mild", "", ["V", "VI-VII"], "near the base", place))
    gonadia("testis", study.parent / "slide.tif", "--protocol", "dog-he", "--um-per-px", 0.52, "--out", study)

    now = table(study, "tubules").nlargest(1, "area_um2").iloc[0]
    assert now.area_um2 > 1.05 * tubule.area_um2
    assert findings(study, "tubule", "stages", "comment") == [(now.tubule, "V;VI-VII", "near the base")]
    (row,) = table(study, "corrections").itertuples()
    assert (row.object, row.action, row.status, row.who) == ("finding 1", "add", "applied", "Ann")
    assert row.new.startswith("spermatid retention, mild, V, VI-VII, at x ")

    with open_study(study) as opened:
        with record(opened) as step:
            step.delete(opened.slides()[0], "tubule", int(now.tubule))
        kept = findings_table(opened)
    assert list(kept.term) == [RETENTION] and kept.tubule.isna().all()


@pytest.mark.parametrize(
    ("finding", "cause"),
    [
        (Finding("edema", "mild"), "not in the list of terms"),
        (Finding(ATROPHY), "needs a grade"),
        (Finding(ATROPHY, "mild", "top"), "is no side"),
        (Finding(ATROPHY, "mild", stages=["XII"]), '"XII" is no stage'),
        (Finding(NOTHING_FOUND, "mild"), "with no grade"),
    ],
)
def test_a_finding_that_makes_no_sense_is_refused(study, finding, cause):
    with pytest.raises(GonadiaError, match=cause):
        say(study, finding)
    assert findings(study, "term") == []


def test_the_list_of_terms_can_be_edited_and_a_term_in_use_keeps_its_spelling(study):
    say(study, Finding(ATROPHY, "mild"))
    with open_study(study) as opened:
        set_finding_terms(opened, [" edema ", "", "Tubular  Atrophy", "edema", "Nothing found"])
        assert finding_terms(opened) == ["edema", ATROPHY]
        set_finding_terms(opened, ["edema"])
        with pytest.raises(GonadiaError, match="at least one"):
            set_finding_terms(opened, [" "])
    say(study, Finding("edema", "minimal"))
    assert findings(study, "term") == [("edema",), (ATROPHY,)]


def test_a_slide_in_which_no_tubule_was_found_takes_a_finding(study):
    with open_study(study) as opened:
        opened.db.execute("DELETE FROM tubules")
    say(study, Finding(ATROPHY, "severe"))
    assert findings(study, "term", "grade") == [(ATROPHY, "severe")]


def test_findings_follow_a_slide_that_is_given_another_protocol(study):
    say(study, Finding(ATROPHY, "mild", "left"))
    take_back(study, say(study, Finding(RETENTION, "severe")))
    say(study, Finding(RETENTION, "minimal"), who="Bo")
    columns = "who", "when", "term", "grade", "side"
    recorded = findings(study, *columns)
    for _ in range(2):
        gonadia("testis", study.parent / "slide.tif", "--protocol", "rat-he", "--out", study)
    gonadia("remove", study, "slide.tif")
    assert len(recorded) == 2 and findings(study, *columns) == recorded
    assert set(table(study, "findings").protocol) == {"rat-he"}
