"""The commands that turn stages into tables and a report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from gonadia.images.sources import Source
from gonadia.options import PathLike, optional_path
from gonadia.outputs.comparison_tables import check_options
from gonadia.outputs.slide_exports import publish_slide
from gonadia.outputs.table_files import write_tables
from gonadia.outputs.tables import Tables, build_tables
from gonadia.pipeline.batch import Tally
from gonadia.report.page import about, write_report
from gonadia.sheets.headings import ColumnChoices
from gonadia.sheets.samples import Samples, read_samples
from gonadia.sheets.scores import parse_codes, read_score_sheet
from gonadia.study.analysis_options import AnalysisOptions
from gonadia.study.animals import check_animals, record_scores
from gonadia.study.design import Design
from gonadia.study.sample_metadata import record_samples, rows_without_file
from gonadia.study.store import Study, open_study


@dataclass(frozen=True, kw_only=True)
class Outcome(Tally):
    """What this call did with each file, and the tables of the whole study, by name."""

    folder: Path
    tables: Tables = field(default_factory=dict)
    rows_without_file: list[str] = field(default_factory=list)  # of the sample sheet
    files_without_row: list[str] = field(default_factory=list)
    scores_replaced: int = 0  # earlier scores by eye that this call changed or removed
    sheet_reading: list[str] = field(default_factory=list)  # lines that say how its sheets were understood


def cycles(
    scores: PathLike,
    out: PathLike,
    *,
    codes: str = "",
    columns: Sequence[str] = (),
    sheet: PathLike | None = None,
    rules: PathLike | None = None,
    periods: Sequence[str] | None = None,
    control: str | None = None,
    baseline: str | None = None,
    primary: Sequence[str] | None = None,
    replace_all: bool = False,
) -> Outcome:
    """Add stages that were scored by eye to the study `out`. The other options are those of `report`.

    `codes` explains a sheet of numbers, as in `"1=P,2=E,3=M,4=D"`. `replace_all` drops all earlier scores.
    """
    choices = ColumnChoices(columns)
    design, scored = (
        Design.given(rules, periods, control),
        read_score_sheet(Path(scores), parse_codes(codes), choices),
    )
    samples = read_samples(optional_path(sheet), None, [], has_animals=True, columns=choices)
    choices.check_used()
    with Study(Path(out)) as study:
        with _with_options(study, AnalysisOptions.given(baseline, primary)):
            replaced = record_scores(study, Path(scores), scored.scores, replace_all)
            _redesign(study, samples, design)
        return publish(
            study,
            Outcome(folder=study.folder, scores_replaced=replaced, sheet_reading=scored.reading),
            samples,
        )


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
    """Rebuild the tables and the report of a study, without its images. The study remembers each option.

    `rules` is `"mouse"`, `"rat"` or a file, and each period is `"NAME=FIRST..LAST"`. An empty `control` or
    `periods` takes the remembered one away. `sheet` has a row per file or per animal.

    `baseline` is the period that each animal is compared with, `primary` names the endpoints that can give a
    finding, and `reference` is a sheet of stage frequencies. An empty value takes each away.
    """
    design = Design.given(rules, periods, control)
    with open_study(Path(study)) as opened:
        sources = [
            Source(entry.path, entry.file.count("/") + 1, entry.scene, entry.channel_files)
            for entry in opened.inputs()
        ]
        choices = ColumnChoices(columns)
        samples = read_samples(optional_path(sheet), pattern, sources, has_animals=True, columns=choices)
        choices.check_used()
        if samples.by_animal and not pattern:
            samples = replace(samples, files_without_row=[])
        with _with_options(opened, AnalysisOptions.given(baseline, primary, reference)):
            _redesign(opened, samples, design)
        return publish(opened, Outcome(folder=opened.folder), samples)


def publish(study: Study, outcome: Outcome, samples: Samples | None = None) -> Outcome:
    """Write the tables and report of an open study. `outcome` gets the tables, and what `samples` lack."""
    if samples:
        outcome.rows_without_file[:] = rows_without_file(study, samples.unmatched)
        outcome.files_without_row[:] = samples.files_without_row
        outcome.sheet_reading.extend(samples.reading)
    slides = [publish_slide(study, entry) for entry in study.slides()]
    outcome.tables.update(build_tables(study, slides))
    write_report(study, outcome.tables, slides)
    write_tables(study, outcome.tables, about(study, outcome.tables))
    return outcome


@contextmanager
def _with_options(study: Study, options: AnalysisOptions) -> Iterator[None]:
    """A transaction that ends by storing `options`, and is undone if the study then lacks what they name."""
    must_check = bool(options.baseline or options.primary)
    slides = [publish_slide(study, entry) for entry in study.slides()] if must_check else []
    with study.db.transaction():
        yield
        options.store(study)
        if must_check:
            check_options(study, build_tables(study, slides), options)


def _redesign(study: Study, samples: Samples, design: Design) -> None:
    record_samples(study, None, samples)
    if samples != Samples() or study.db.get("SELECT 1 FROM scores LIMIT 1"):
        check_animals(study)
    design.store(study)
