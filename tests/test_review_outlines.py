"""What redrawing, splitting, merging and adding do to tubules, their cells and their neighbours."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import shapely
from conftest import table
from reviewing import ask, change, copy_of, correct, read, reviewed_cells, reviewed_tubules

from gonadia import api
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.drawn_tubules import restaged
from gonadia.study.store import open_study
from gonadia.testis.tubules import Tubule
from gonadia.web.reader import key_of

pytestmark = pytest.mark.no_report


class Slide:
    """The mouse section under review."""

    def __init__(self, app, study):
        self.app, self.study, self.key = app, study, read(study, lambda _, entry: key_of(entry))
        staged = [call for call in self.calls().values() if call.probabilities and not call.excluded]
        self.largest = max(staged, key=lambda call: (not call.touches_edge, call.area_um2))
        others = [call for call in staged if call is not self.largest]
        self.neighbour = min(others, key=lambda call: call.outline.distance(self.largest.outline))

    def calls(self):
        return {call.tubule: call for call in read(self.study, reviewed_tubules)}

    def card(self, number):
        return ask(self.app, f"images/{self.key}/tubules/{number}")

    def change(self, number, **details):
        return correct(self.app, change(self.card(number), **details))

    def redraw(self, number, outline):
        return self.change(number, action="redraw", points=list(outline.exterior.coords))

    def add(self, kind, shape, status=200, **details):
        points = shapely.get_coordinates(shape).tolist()
        asked = {"image": self.key, "kind": kind, "action": "add", "points": points, **details}
        return correct(self.app, asked, status=status)

    def merge(self, first, second):
        other = {name: self.card(second)[name] for name in ("number", "version")}
        return self.change(first, action="merge", other=other)["number"]

    def greatest_overlap_um2(self):
        """Of a drawn outline with any other. Two of the model's may share a sliver of their wall."""
        pairs = [pair for pair in combinations(self.calls().values(), 2) if any(call.drawn for call in pair)]
        return max(first.outline.intersection(second.outline).area for first, second in pairs) * 0.4**2


@pytest.fixture
def slide(painted_mouse, tmp_path):
    study = copy_of(painted_mouse, tmp_path)
    with api.review(study, browser=False, who="Ann") as app:
        yield Slide(app, study)


def test_an_outline_trims_or_replaces_the_neighbour_under_it_and_one_undo_brings_that_back(slide):
    before, largest, neighbour = slide.calls(), slide.largest, slide.neighbour
    answer = slide.redraw(
        largest.tubule, largest.outline.buffer(largest.outline.distance(neighbour.outline) + 40)
    )
    assert f"tubule {neighbour.tubule} is trimmed" in answer["side_effects"]
    trimmed = slide.calls()[neighbour.tubule]
    assert trimmed.area_um2 < neighbour.area_um2 and not trimmed.drawn and slide.greatest_overlap_um2() < 21
    ask(slide.app, "undo", {"step": 1})
    assert slide.calls() == before
    added = slide.add("tubule", largest.outline.buffer(-10))
    assert added["side_effects"] == [f"tubule {largest.tubule} is replaced"]
    assert len(slide.calls()) == len(before) and slide.calls()[added["number"]].stage == largest.stage
    island = shapely.Point(neighbour.x_px, neighbour.y_px).buffer(20)
    assert f"within tubule {neighbour.tubule}" in slide.add("tubule", island, status=400)["error"]


def test_an_undo_cannot_put_an_outline_back_over_a_later_one(slide):
    slide.change(slide.largest.tubule, action="delete")
    slide.add("tubule", slide.largest.outline)
    assert "undo that first" in ask(slide.app, "undo", {"step": 1}, status=400)["error"]


def test_the_larger_tubules_call_holds_in_a_merge_with_an_excluded_sliver(slide):
    largest, count = slide.largest, len(slide.calls())
    left = largest.outline.bounds[0]
    slide.change(largest.tubule, action="split", points=[[left + 40, -10], [left + 40, 5000]])
    slide.change(count + 1, field="excluded", value=True)
    assert slide.merge(count + 1, largest.tubule) == largest.tubule
    merged = slide.calls()[largest.tubule]
    assert (merged.stage, merged.excluded, merged.counts) == (largest.stage, False, largest.counts)


def test_merged_and_split_tubules_are_staged_from_their_own_cells(slide):
    staged = [call for call in slide.calls().values() if call.probabilities and not call.excluded]
    pairs = [
        (a, b)
        for a, b in combinations(staged, 2)
        if a.stage != b.stage and a.outline.distance(b.outline) < 45
    ]
    first, second = max(pairs, key=lambda pair: min(call.area_um2 * call.confidence for call in pair))
    number = slide.merge(first.tubule, second.tubule)
    merged = slide.calls()[number]
    assert "reshaped" in merged.flags and merged.probabilities not in (
        first.probabilities,
        second.probabilities,
    )
    start, end = np.array(shapely.shortest_line(first.outline.buffer(-5), second.outline.buffer(-5)).coords)
    across = (end - start)[::-1] * [1, -1] * 600 / np.hypot(*(end - start))
    slide.change(merged.tubule, action="split", points=((start + end) / 2 + [-across, across]).tolist())
    for call in (first, second):
        (part,) = [own for own in slide.calls().values() if own.outline.contains(call.outline.centroid)]
        assert part.stage == call.stage and not part.reviewed


def test_stored_cells_give_the_stage_that_the_analysis_gave(mouse):
    with open_study(mouse.study) as study:
        model = CorrectedSlide.of(study, study.slides()[0]).model
        whole = [call for call in model.calls.values() if call.probabilities and not call.touches_edge]
        for call in whole:
            outline = shapely.transform(call.outline, lambda xy: xy * model.um_per_px)
            rows = np.flatnonzero(model.cell_tubules == call.tubule)
            assert restaged(model, Tubule(outline, outline.exterior), rows).stage == call.stage
        for count in (0, 1, 5):
            assert restaged(model, Tubule(outline, outline.exterior), rows[:count]).stage == "unstaged"
    assert whole


def test_a_wider_outline_and_a_missed_tubule_with_added_cells_count_in_the_ratios(slide):
    largest = slide.largest
    slide.redraw(largest.tubule, largest.outline.buffer(8 / 0.4))
    assert slide.calls()[largest.tubule].flags == largest.flags
    with open_study(slide.study) as study:  # as if the model had missed the neighbour
        study.db.execute("DELETE FROM tubules WHERE tubule = ?", (slide.neighbour.tubule,))
    with api.review(slide.study, browser=False) as slide.app:
        missed = slide.add("tubule", slide.neighbour.outline.buffer(-30), value="unstaged")["number"]
        assert slide.calls()[missed].flags == ["partly-counted"]
        slide.add("cell", shapely.Point(slide.neighbour.x_px, slide.neighbour.y_px), value="Sert")
        assert slide.calls()[missed].flags == ["partly-counted"]  # one cell does not make a count
        slide.change(missed, field="counted", value=True)
        assert slide.calls()[missed].flags == ["counted-by-hand"]
        ask(slide.app, "publish", {})
        assert (
            table(slide.study, "cell_counts").query("stage == 'unstaged' and type == 'Sert'").per_mm2.item()
        )
        slide.change(missed, field="counted", value=False)
        assert slide.calls()[missed].flags == ["partly-counted"]


def test_a_cell_is_not_added_where_it_would_count_twice_or_nowhere(slide):
    cells = read(slide.study, reviewed_cells).query("tubule == @slide.largest.tubule")
    cell = cells.nlargest(1, "area_um2").iloc[0]
    refusal = slide.add("cell", shapely.Point(cell.x_px + 6, cell.y_px), status=400, value="Spg")
    assert f"in cell {cell.cell}" in refusal["error"]
    slide.change(slide.largest.tubule, action="delete")
    centre = shapely.Point(slide.largest.x_px, slide.largest.y_px)
    assert "in no tubule" in slide.add("cell", centre, status=400, value="Spg")["error"]


def test_an_imported_outline_trims_the_models_neighbour_once(slide, tmp_path):
    largest, neighbour = slide.largest, slide.neighbour
    wider = largest.outline.buffer(largest.outline.distance(neighbour.outline) + 20)
    feature = {
        "type": "Feature",
        "geometry": wider.__geo_interface__,
        "properties": {"classification": {"name": largest.stage}},
    }
    (file := tmp_path / "slide.geojson").write_text(json.dumps([feature]))
    for _ in range(2):
        api.import_annotations(slide.study, file)
        assert slide.calls()[neighbour.tubule].area_um2 < neighbour.area_um2
        assert slide.greatest_overlap_um2() < 21 and set(api.audit_trail(slide.study).step) == {1}


@pytest.mark.parametrize("halved", [0, 1])
def test_a_merge_holds_whole_where_a_new_analysis_finds_other_tubules(slide, halved):
    left, top, right, bottom = (whole := slide.largest).outline.bounds
    cut, count = left + 0.6 * (right - left), len(slide.calls())
    parts = [
        whole.outline.intersection(shapely.box(a, top, b, bottom)) for a, b in ((left, cut), (cut, right))
    ]

    def analysed_as(outlines):
        with open_study(slide.study) as study:
            (entry,) = study.inputs()
            others = [
                call for call in study.tubules(entry) if call.tubule not in (whole.tubule, *range(100, 110))
            ]
            pieces = [max(shapely.get_parts(own), key=shapely.area) for own in outlines]
            calls = [replace(whole, tubule=100 + n, outline=own) for n, own in enumerate(pieces)]
            (run,) = study.db.get("SELECT * FROM runs WHERE id = ?", entry.run)
            entry = replace(entry, run=study.db.put("runs", run | {"id": None}))
            study.save(entry, others + calls, study.cells(entry).to_parquet(), study.preview(entry))

    analysed_as(parts)
    number = slide.merge(100, 101)
    merged = slide.calls()[number].outline
    thirds = [shapely.box(left, y, right, y + (bottom - top) / 3) for y in np.linspace(top, bottom, 4)[:3]]
    analysed_as([parts[1 - halved], *(parts[halved].intersection(third) for third in thirds)])
    calls = slide.calls().values()
    assert len(calls) == count and [call.outline for call in calls if call.drawn] == [merged]
    assert "unmatched" not in set(api.audit_trail(slide.study).status)
    ask(slide.app, "undo", {"step": 1})
    assert len(slide.calls()) == count + 3
