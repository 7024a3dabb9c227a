"""The audit trail, and what it makes of the model's calls."""

import sqlite3

import cv2
import numpy as np
import pytest
import shapely
from conftest import gonadia, save_slide
from painted import paint_smear
from reviewing import copy_of, correcting, read, reviewed_cells, reviewed_tubules

from gonadia.corrections.corrected_smear import CorrectedSmear
from gonadia.corrections.reviewed import revision
from gonadia.corrections.steps import record
from gonadia.corrections.table import corrections_table
from gonadia.corrections.undoing import undo
from gonadia.errors import GonadiaError
from gonadia.study.store import Study, open_study

pytestmark = [pytest.mark.usefixtures("stand_in_networks"), pytest.mark.no_report]


@pytest.fixture
def study(painted_mouse, tmp_path):
    return copy_of(painted_mouse, tmp_path)


def calls(study):
    return {call.tubule: call for call in read(study, reviewed_tubules)}


def whole(study):
    """The numbers of the staged tubules that the frame does not cut, the largest first."""
    staged = [call for call in calls(study).values() if call.probabilities and not call.excluded]
    return [c.tubule for c in sorted(staged, key=lambda c: (c.touches_edge, -c.area_um2))]


def outline(study, number):
    return calls(study)[number].outline


def trail(study):
    return read(study, lambda opened, _: corrections_table(opened))


def take_back(study, number):
    with open_study(study) as opened, record(opened, who="Ann") as step:
        undo(opened, number, step)


def other_stage(call):
    return "IX" if call.stage != "IX" else "XII"


def test_a_stage_retypes_the_cells_keeps_the_models_call_and_is_undone_by_a_further_row(study):
    before, cells, unchanged = calls(study), read(study, reviewed_cells), read(study, revision)
    number = next(n for n in whole(study) if before[n].counts["Spc-prePach"])
    with correcting(study, why="no young spermatocytes") as (step, entry):
        step.set(entry, "tubule", number, "stage", "I-V")
    call = calls(study)[number]
    assert (call.stage, call.model_stage, call.reviewed) == ("I-V", before[number].stage, True)
    assert call.counts["Spc-prePach"] == 0
    assert sum(call.counts.values()) == sum(before[number].counts.values())
    assert read(study, revision) != unchanged
    take_back(study, 1)
    assert calls(study) == before and read(study, reviewed_cells).equals(cells)
    rows = trail(study)
    assert rows[["old", "new", "status"]].to_numpy().tolist() == [
        [call.model_stage, "I-V", "undone"],
        ["I-V", call.model_stage, "applied"],
    ]
    assert (rows.who[0], rows.why[0]) == ("Ann", "no young spermatocytes")


def test_cells_that_are_retyped_added_and_deleted_change_the_counts(study):
    number, cells = whole(study)[0], read(study, reviewed_cells)
    before = calls(study)[number].counts
    first, second = cells.query("tubule == @number and type == 'Sert'").cell.tolist()[:2]
    middle = outline(study, number).representative_point()
    with correcting(study) as (step, entry):
        step.set(entry, "cell", first, "type", "Spg")
        step.delete(entry, "cell", second)
        added = step.add(entry, "cell", middle)
        step.set(entry, "cell", added, "type", "Spg")
    assert calls(study)[number].counts == before | {"Sert": before["Sert"] - 2, "Spg": before["Spg"] + 2}
    now = read(study, reviewed_cells).set_index("cell")
    assert now.loc[first, ["type", "model_type", "reviewed"]].tolist() == ["Spg", "Sert", True]
    assert second not in now.index and added == len(cells) + 1
    assert now.loc[added, ["tubule", "drawn"]].tolist() == [number, True]
    assert now.reset_index().dtypes.equals(cells.dtypes)


def test_a_redrawn_tubule_is_measured_again_and_its_cells_go_to_the_outline_around_them(study):
    number = whole(study)[0]
    before, ring = calls(study)[number], outline(study, number)
    left, top, right, bottom = ring.bounds
    half = shapely.box(left, top, (left + right) / 2, bottom)
    with correcting(study) as (step, entry):
        step.redraw(entry, "tubule", number, ring.intersection(half))
        added = step.add(entry, "tubule", ring.difference(half))
    parts = calls(study)[number], calls(study)[added]
    assert sum(part.area_um2 for part in parts) == pytest.approx(before.area_um2, rel=0.01)
    assert {name: sum(part.counts[name] for part in parts) for name in before.counts} == before.counts
    assert all(part.drawn and sum(part.counts.values()) > 20 for part in parts)


def test_a_step_with_a_bad_change_stores_nothing(study):
    number = whole(study)[0]
    for bad, cause in [
        (lambda step, entry: step.set(entry, "tubule", number, "stage", "V"), "choose from I-V"),
        (lambda step, entry: step.set(entry, "tubule", 999, "stage", "IX"), "no tubule 999"),
        (lambda step, entry: step.add(entry, "tubule", shapely.box(-90, -90, 0, 0)), "outside the image"),
    ]:
        with pytest.raises(GonadiaError, match=cause), correcting(study) as (step, entry):
            step.set(entry, "tubule", number, "excluded", True)
            bad(step, entry)
    assert trail(study).empty


def test_the_trail_cannot_be_rewritten_nor_a_change_undone_beneath_a_later_one(study):
    number = whole(study)[0]
    for who, stage in (("Ann", "IX"), ("Bo", "XII")):
        with correcting(study, who=who) as (step, entry):
            step.set(entry, "tubule", number, "stage", stage)
    with pytest.raises(GonadiaError, match="Bo changed this tubule again"):
        take_back(study, 1)
    assert trail(study).status.tolist() == ["superseded", "applied"]
    with open_study(study) as opened:
        for statement in ("DELETE FROM corrections", "UPDATE corrections SET who = 'Cy'"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                opened.db.execute(statement)
    take_back(study, 2)
    assert calls(study)[number].stage == "IX"


def test_corrections_follow_their_objects_through_a_rerun_and_a_lost_one_is_listed(painted_mouse, study):
    lost, kept = sorted(whole(study)[:2])
    stage, centre = other_stage(calls(study)[kept]), outline(study, kept).representative_point()
    cell = read(study, reviewed_cells).query("tubule == @kept").nlargest(1, "confidence").iloc[0]
    with correcting(study) as (step, entry):
        step.set(entry, "tubule", lost, "stage", "XII")
        step.set(entry, "tubule", kept, "stage", stage)
        step.set(entry, "cell", int(cell.cell), "type", "other")
        step.set(entry, "cell", step.add(entry, "cell", centre), "type", "m2m")
    pixels, gone = painted_mouse.pixels.copy(), outline(study, lost).buffer(8)
    cv2.fillPoly(pixels, [np.array(gone.exterior.coords, np.int32)], float(np.percentile(pixels, 2)))
    path = save_slide(study.parent / "slide.tif", pixels, painted_mouse.um_per_px)
    said = gonadia("testis", path, "--protocol", "mouse-dapi", "--out", study).stdout
    assert "A correction lapses if" in said and "no object for 1 of its corrections" in said
    (call,) = [call for call in calls(study).values() if call.reviewed]
    assert call.stage == stage and call.outline.contains(centre)
    same, added = read(study, reviewed_cells).query("reviewed").itertuples()
    assert (same.type, added.type, added.tubule) == ("other", "m2m", call.tubule)
    assert same.cell != cell.cell and abs(same.x_px - cell.x_px) + abs(same.y_px - cell.y_px) < 3
    assert trail(study).status.tolist() == ["unmatched", *["applied"] * 4]
    take_back(study, 1)
    assert not read(study, reviewed_cells).reviewed.any() and len(read(study, Study.cells)) > 100


def test_a_smears_stage_survives_a_rerun_but_not_another_picture_under_its_name(tmp_path):
    path, study = paint_smear(tmp_path / "a.png"), tmp_path / "study"
    gonadia("smear", path, "--out", study)
    with correcting(study) as (step, entry):
        step.set_smear_stage(entry, "proestrus")
    paint_smear(path, compress_level=1)
    gonadia("smear", path, "--out", study, "--stages", 4)
    assert read(study, CorrectedSmear).call.stage == "proestrus"
    gonadia("smear", paint_smear(path, "diestrus", seed=1), "--out", study)
    assert read(study, CorrectedSmear).call.stage == "diestrus"
    assert trail(study).status.tolist() == ["unmatched"]
