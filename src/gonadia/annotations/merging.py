"""Log one image's imported marks as corrections."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from gonadia.annotations.class_names import BACKGROUND, EXCLUDED
from gonadia.annotations.layer import ellipse
from gonadia.annotations.outcome import Imported, Importing
from gonadia.annotations.pairing import Standing, is_outline, is_reclassed, partners, regions, unmoved
from gonadia.corrections.import_records import keep
from gonadia.corrections.log import LABEL, OUTLINE, Kind
from gonadia.corrections.reshaping import make_room
from gonadia.corrections.steps import Step
from gonadia.errors import GonadiaError, InputError
from gonadia.geometry import share_within
from gonadia.study.label import Label
from gonadia.study.records import SmearInput
from gonadia.study.store import Input, Study

COVERED = 0.5  # share of an object within imported outlines, from which they take its place


@dataclass
class Merge:
    """The import of one layer into one image. `outcome` counts what it leaves out and deletes."""

    study: Study
    step: Step
    entry: Input
    how: Importing
    outcome: Imported = field(default_factory=Imported)
    kept: int = 0  # labels that are stored beside the audit trail

    def add(self, marks: list[Label]) -> None:
        if isinstance(self.entry, SmearInput):
            return self._smear(marks)
        background = [mark.shape for mark in marks if mark.kind == BACKGROUND]
        kinds: tuple[Kind, ...] = "tubule", "cell"
        for kind in kinds:
            of_kind = [mark for mark in marks if mark.kind == kind]
            if kind == "cell" and not self.entry.has_nuclei:
                self.outcome.left_out["cells on an image too coarse to show nuclei"] += len(of_kind)
            elif of_kind or background:
                self._objects(kind, of_kind, background)
        return None

    def _smear(self, marks: list[Label]) -> None:
        stages = {mark.name for mark in marks if mark.kind == "smear" and mark.name}
        if len(stages) > 1:
            raise InputError(f"it gives {self.entry.file} more than one stage")
        for stage in stages:
            self.step.set_smear_stage(self.entry, stage)
        frame = shapely.box(0, 0, self.entry.width, self.entry.height)
        cells = [replace(mark, blind=self.step.blind) for mark in marks if mark.kind == "cell"]
        inside = [cell for cell in cells if frame.intersects(cell.shape)]
        self.outcome.left_out["empty, or outside the image"] += len(cells) - len(inside)
        if inside and keep(self.study, self.step, self.entry, "cell", self.how.complete, inside):
            self.kept += len(inside)

    def _objects(self, kind: Kind, marks: list[Label], background: list[shapely.Geometry]) -> None:
        state = self.step.slide(self.entry)
        standing = Standing.of(state, kind)
        if kind == "tubule":
            is_region = regions(marks, standing, state).tolist()
            self.outcome.left_out["a region that is no single tubule, and has no class"] += sum(is_region)
            marks = [mark for mark, is_out in zip(marks, is_region, strict=True) if not is_out]
        numbers, drawn = partners(marks, standing, state), []
        are_same = unmoved(marks, numbers, standing, state)
        by_person = state.objects(kind).drawn
        if any(number not in by_person for number in np.compress(are_same, numbers).tolist()):
            self.step.blind = False  # these are the model's outlines, though they may have lost their ids
        for mark, number, is_same in zip(marks, numbers, are_same, strict=True):
            is_redrawn = is_outline(mark, state.model.um_per_px) and (self.how.confirm or not is_same)
            is_named = bool(mark.name) and (self.how.confirm or is_reclassed(mark, number, state))
            if is_redrawn or is_named or (kind == "cell" and not mark.exported):
                if cause := self._object(kind, mark, number, is_redrawn, is_named):
                    self.outcome.left_out[cause] += 1
                elif is_redrawn and kind == "tubule":
                    drawn.append(mark.shape)
        others = ~np.isin(standing.numbers, numbers)
        gone = share_within(standing.outlines[others], [*drawn, *background]) > COVERED
        for number in standing.numbers[others][gone | (self.how.complete and bool(marks))].tolist():
            self.step.delete(self.entry, kind, number)
            self.outcome.deleted[kind] += 1
        if drawn:
            self._make_room()
        if self.how.complete and marks:
            keep(self.study, self.step, self.entry, kind, complete=True)

    def _make_room(self) -> None:
        """Trim the model's outlines where imported ones overlap them, so that no area counts twice."""
        state = self.step.slide(self.entry)
        for number in sorted(state.tubules.drawn.keys() - state.tubules.trimmed):
            if state.latest["tubule", number, OUTLINE].step == self.step.number:
                fates = make_room(self.step, state, number, is_import=True)
                self.outcome.deleted["tubule"] += list(fates.values()).count("replaced")

    def _object(self, kind: Kind, mark: Label, number: int, is_redrawn: bool, is_named: bool) -> str | None:
        """Make one mark's changes. If that is not possible, return the cause."""
        assert mark.shape is not None
        if number and number not in self.step.slide(self.entry).objects(kind):
            return "deleted in the study since the export"
        if not number and not is_redrawn and kind == "tubule":
            return "a stage where the study has no tubule; outline it"
        shape = mark.shape
        if mark.is_box:
            x0, y0, x1, y1 = shape.bounds
            shape = ellipse((x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2)
        try:
            if not number:
                number = self.step.add(self.entry, kind, shape)
            elif is_redrawn:
                self.step.redraw(self.entry, kind, number, shape)
        except GonadiaError:
            return "too small, or outside the image"
        if is_named and mark.name == EXCLUDED:
            self.step.set(self.entry, kind, number, "excluded", True)
        elif is_named:
            self.step.set(self.entry, kind, number, LABEL[kind], mark.name)
        return None
