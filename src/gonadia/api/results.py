"""The commands that turn stages into tables and a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gonadia.api.publishing import publish
from gonadia.corrections.reviewed import ReviewedSlide
from gonadia.options import PathLike
from gonadia.outputs.slide_exports import slide_rows
from gonadia.outputs.tables import build_tables
from gonadia.pipeline.batch import Outcome
from gonadia.sheets.headings import ColumnChoices
from gonadia.sheets.scores import read_score_sheet
from gonadia.sheets.stages import parse_codes
from gonadia.study.design import store_choices
from gonadia.study.identity.describing import Describing, describe_inputs
from gonadia.study.identity.picture import FILE_NAME, stored_descriptions
from gonadia.study.identity.told import Told, read_told, remember_unmatched, told_of_inputs
from gonadia.study.job_settings import job_settings, jobs_of, store_job_settings
from gonadia.study.scores import record_scores
from gonadia.study.store import Study, open_study


def cycles(
    scores: PathLike,
    out: PathLike,
    *,
    codes: str | None = None,
    columns: Sequence[str] = (),
    sheet: PathLike | None = None,
    rules: PathLike | None = None,
    periods: Sequence[str] | None = None,
    control: str | None = None,
    baseline: str | None = None,
    primary: Sequence[str] | None = None,
    replace_all: bool = False,
) -> Outcome:
    """Add stages that were scored by eye to a study, and count each animal's cycles.

    Args:
        scores: A CSV or Excel sheet with a row per animal and day, or a column per day.
        out: The study's folder, which is made if it is new.
        codes: The stage of each code in the sheet, as in `"1=P,2=E,3=M,4=D"`. The study keeps it.
        columns: What a column of a sheet is, as in `["animal=ID"]`.
        sheet: A sheet of animal and group.
        rules: How cycles are counted: `"mouse"`, `"rat"` or a TOML file.
        periods: Days to score apart, each as `"NAME=FIRST..LAST"`.
        control: The group that each other group is compared with.
        baseline: The period that each animal is compared with.
        primary: The endpoints that can give a finding, in place of their job's defaults.
        replace_all: Drop all of the study's earlier scores.

    Returns:
        The study's `tables` by name, and the `changes` that this call made.

    Examples:
        >>> api.cycles("scores.xlsx", "study", control="vehicle").tables["cycles"]
    """
    choices = ColumnChoices(columns)
    with Study(Path(out)) as study:
        kept = study.setting("codes", "") if codes is None else ""
        scored = read_score_sheet(Path(scores), parse_codes(codes or kept), choices)
        told = read_told([], sheet, None, choices, has_animals=True)
        outcome = Outcome(folder=study.folder, scores_read=len(scored.scores), sheet_reading=scored.reading)
        if kept:
            outcome.notes.append(f"As the study has it: --codes {kept}.")
        with study.db.transaction():
            describing = Describing(study, outcome.notes)
            outcome.scores_replaced = record_scores(
                study, Path(scores), scored.scores, describing, replace_all
            )
            describing.finish(told)
            remember_unmatched(study, None, told)
            store_choices(study, control=control, periods=periods, rules=rules, codes=codes)
            _choose_endpoints(study, baseline, primary)
        return publish(study, outcome, told)


def report(
    study: PathLike,
    *,
    control: str | None = None,
    rules: PathLike | None = None,
    periods: Sequence[str] | None = None,
    sheet: PathLike | None = None,
    pattern: str | None = None,
    columns: Sequence[str] = (),
    baseline: str | None = None,
    primary: Sequence[str] | None = None,
    reference: PathLike | None = None,
) -> Outcome:
    """Rebuild a study's tables and report, and compare its groups. This needs no images.

    The study remembers each option, and an empty value takes one away.

    Args:
        study: The study's folder.
        control: The group that each other group is compared with.
        rules: How cycles are counted: `"mouse"`, `"rat"` or a TOML file.
        periods: Days to score apart, each as `"NAME=FIRST..LAST"`.
        sheet: A sheet with a row per file, or per animal.
        pattern: Reads the same from file names, as in `"{date}_{animal}"`.
        columns: What a column of a sheet is, as in `["animal=ID"]`.
        baseline: The period that each animal is compared with.
        primary: The endpoints that can give a finding, in place of their job's defaults.
        reference: A sheet of stage frequencies to draw beside the study's.

    Returns:
        The study's `tables` by name, and the `changes` that this call made.

    Examples:
        >>> api.report("study", control="vehicle").tables["comparisons"]
    """
    with open_study(Path(study)) as opened:
        outcome, choices = Outcome(folder=opened.folder), ColumnChoices(columns)
        told = told_of_inputs(opened, sheet, pattern, choices)
        with opened.db.transaction():
            if sheet or pattern:
                describe_inputs(opened, told, outcome.notes, is_correction=bool(sheet))
            if pattern is not None:
                _keep_pattern(opened, pattern, told)
            remember_unmatched(opened, None, told)
            store_choices(opened, control=control, periods=periods, rules=rules, references=reference)
            _choose_endpoints(opened, baseline, primary)
        if told.pictures or told.sheet.by_file:
            described = stored_descriptions(opened)
            outcome.files_without_row.extend(
                entry.file for entry in opened.inputs() if entry.id not in described
            )
        return publish(opened, outcome, told)


def _choose_endpoints(study: Study, baseline: str | None, primary: Sequence[str] | None) -> None:
    """Store both, and refuse what the study's tables would not have. No file is written for this."""
    store_choices(study, baseline=baseline, primary=primary)
    if baseline or primary:
        results = build_tables(study, [slide_rows(ReviewedSlide(study, entry)) for entry in study.slides()])
        results.check_options(baseline, bool(primary))


def _keep_pattern(study: Study, pattern: str, told: Told) -> None:
    """A pattern becomes that of each job with an image that it fits. An empty one takes every job's away."""
    fitted = {own.entry.job for own in told.pictures if own.entry and FILE_NAME in own.statements}
    for job in fitted if pattern else jobs_of(study):
        store_job_settings(study, job, replace(job_settings(study, job), pattern=pattern))
