"""Take back a step of the audit trail, or put one in force again. Both only add rows."""

import shapely

from gonadia.corrections.corrected_image import CorrectedImage
from gonadia.corrections.corrected_slide import CorrectedSlide
from gonadia.corrections.log import OUTLINE, Correction, rows_of_step
from gonadia.corrections.steps import Step
from gonadia.errors import GonadiaError
from gonadia.study.store import Study


def undo(study: Study, earlier: int, step: Step) -> None:
    """Take back step `earlier`, as the only change of `step`. If it was an undo, that is a redo."""
    rows, inputs = rows_of_step(study, earlier), {entry.id: entry for entry in study.inputs()}
    redone = rows_of_step(study, rows[0].undoes) if rows and rows[0].undoes else []
    if not rows or (redone and redone[0].undoes):
        raise GonadiaError(f"step {earlier} is no change that can be undone")
    for number in dict.fromkeys(row.input for row in rows):
        if number not in inputs:
            raise GonadiaError(f"step {earlier} is about an image that was taken out of the study")
        state, of_image = step.state(inputs[number]), [row for row in rows if row.input == number]
        if earlier in state.undone:
            raise GonadiaError(f"step {earlier} is undone already")
        if redone:
            _check_redo(state, [row for row in redone if row.input == number])
        else:
            _check_undo(state, of_image)
        for row in reversed(of_image):
            step.take_back(state, row)


def _check_undo(state: CorrectedImage, rows: list[Correction]) -> None:
    standing = [(row, state.standing[row.id]) for row in rows if row.id in state.standing]
    _refuse_if_changed_since(state, standing)
    if isinstance(state, CorrectedSlide):
        # Only a neighbour that grew afterwards can stand in the way of an outline that was there before.
        later = {
            number: last
            for (kind, number, slot), last in state.latest.items()
            if (kind, slot) == ("tubule", OUTLINE) and last.step > rows[0].step
        }
        for row in (row for row, _ in standing if _has_tubule_outline(row, row.old)):
            for number in later.keys() & state.tubules.under(shapely.from_wkt(row.old)):
                raise GonadiaError(
                    f"{later[number].who} drew tubule {number} there in step {later[number].step}; "
                    "undo that first"
                )


def _check_redo(state: CorrectedImage, rows: list[Correction]) -> None:
    if any(row.run != state.entry.run for row in rows):
        raise GonadiaError(f"{state.entry.file} has been analysed anew; make the change again")
    _refuse_if_changed_since(state, [(row, row.number) for row in rows])
    added = {(row.kind, row.number) for row in rows if row.action == "add"}
    reshaped = {row.number for row in rows if (row.kind, row.field) == ("tubule", OUTLINE)}
    for row in rows:
        is_object = row.kind in ("tubule", "cell") and (row.kind, row.number) not in added
        if is_object and not state.has(row.kind, row.number):
            raise GonadiaError(f"{row.kind} {row.number} is no longer there")
        if isinstance(state, CorrectedSlide) and _has_tubule_outline(row, row.new):
            for number in set(state.tubules.under(shapely.from_wkt(row.new))) - reshaped:
                raise GonadiaError(f"tubule {number} lies there now; draw the outline again")


def _refuse_if_changed_since(state: CorrectedImage, numbered: list[tuple[Correction, int]]) -> None:
    """`numbered` has the rows of one step, each with the present number of its object."""
    touched = {(row.kind, number, row.slot) for row, number in numbered}
    added = {(row.kind, number) for row, number in numbered if row.action == "add"}
    for (kind, number, slot), last in state.latest.items():
        is_same = (kind, number, slot) in touched or (kind, number) in added
        if is_same and last.step > numbered[0][0].step:
            raise GonadiaError(f"{last.who} changed this {kind} again in step {last.step}; undo that first")


def _has_tubule_outline(row: Correction, value: object) -> bool:
    return (row.kind, row.field) == ("tubule", OUTLINE) and value is not None
