"""The commands that turn stages into tables and a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gonadia.api.publishing import Outcome, publish
from gonadia.options import PathLike, optional_path
from gonadia.outputs.comparison_tables import check_options
from gonadia.outputs.slide_exports import slide_export
from gonadia.outputs.tables import build_tables
from gonadia.sheets.headings import ColumnChoices
from gonadia.sheets.scores import read_score_sheet
from gonadia.sheets.stages import parse_codes
from gonadia.study.animal_changes import AnimalChanges
from gonadia.study.descriptions import FILE_NAME, stored_descriptions
from gonadia.study.design import store_choices
from gonadia.study.job_settings import job_settings, store_job_settings
from gonadia.study.sample_metadata import describe_inputs, remember_unmatched
from gonadia.study.scores import record_scores
from gonadia.study.store import Study, new_or_open_study, open_study
from gonadia.study.told import Told, told_of_inputs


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

    Example:
        >>> api.cycles("scores.xlsx", "study", control="vehicle").tables["cycles"]
    """
    choices = ColumnChoices(columns)
    with new_or_open_study(Path(out)) as study:
        outcome = Outcome(folder=study.folder)
        if codes is None and (kept := study.setting("codes")):
            outcome.notes.append(f"As the study has it: --codes {kept}.")
        scored = read_score_sheet(
            Path(scores), parse_codes(study.setting("codes", "") if codes is None else codes), choices
        )
        told = told_of_inputs(study, None, optional_path(sheet), choices, with_files=False)
        choices.check_used()
        with study.db.transaction():
            animals = AnimalChanges(study, outcome.notes)
            replaced = record_scores(study, Path(scores), scored.scores, animals, replace_all)
            describe_inputs(study, told, animals, outcome.notes)
            remember_unmatched(study, None, told)
            store_choices(study, control=control, periods=periods, rules=rules, codes=codes)
            _choose_endpoints(study, baseline, primary)
        outcome = replace(outcome, scores_read=len(scored.scores), scores_replaced=replaced)
        return publish(study, replace(outcome, sheet_reading=scored.reading), told)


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

    Example:
        >>> api.report("study", control="vehicle").tables["comparisons"]
    """
    with open_study(Path(study)) as opened:
        outcome, choices = Outcome(folder=opened.folder), ColumnChoices(columns)
        told = told_of_inputs(opened, pattern, optional_path(sheet), choices)
        choices.check_used()
        with opened.db.transaction():
            if sheet or pattern:
                describe_inputs(
                    opened, told, AnimalChanges(opened, outcome.notes, bool(sheet)), outcome.notes
                )
            if pattern is not None:
                _keep_pattern(opened, pattern, told)
            remember_unmatched(opened, None, told)
            store_choices(opened, control=control, periods=periods, rules=rules, references=reference)
            _choose_endpoints(opened, baseline, primary)
        if told.by_image or told.sheet.by_file:
            described = stored_descriptions(opened)
            outcome.files_without_row.extend(
                entry.file for entry in opened.inputs() if entry.id not in described
            )
        return publish(opened, outcome, told)


def _choose_endpoints(study: Study, baseline: str | None, primary: Sequence[str] | None) -> None:
    """Store both, and refuse what the study's tables would not have. No file is written for this."""
    store_choices(study, baseline=baseline, primary=primary)
    if baseline or primary:
        tables = build_tables(study, [slide_export(study, entry) for entry in study.slides()])
        check_options(study, tables, baseline, bool(primary))


def _keep_pattern(study: Study, pattern: str, told: Told[int]) -> None:
    """A pattern becomes that of each job with an image that it fits. An empty one takes every job's away."""
    fitted = (
        entry for entry in study.inputs() if not pattern or FILE_NAME in told.by_image.get(entry.id, {})
    )
    for job in {entry.job for entry in fitted}:
        store_job_settings(study, job, replace(job_settings(study, job), pattern=pattern))
