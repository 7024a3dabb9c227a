"""The study's tables, rebuilt from `study.db`."""

from collections.abc import Mapping

import pandas as pd

from gonadia.analysis.cycles import cycle_tables
from gonadia.corrections.corrected_smear import CorrectedSmear
from gonadia.corrections.findings import findings_table
from gonadia.models.card import Card
from gonadia.outputs.call_rows import DAY_DECISION, smear_row
from gonadia.outputs.days import day_table
from gonadia.outputs.record_tables import record_tables
from gonadia.outputs.results import Results, Tables, sheet_row
from gonadia.outputs.slide_tables import SlideRows, slide_tables
from gonadia.outputs.today import today_table
from gonadia.smear.cells import CELL_TYPES
from gonadia.smear.stage import FOUR_STAGES, STAGES
from gonadia.study.animals import animal_groups, awaited_animals, cycling_animals, stored_scores
from gonadia.study.design import rules_of
from gonadia.study.records import SMEAR_JOB, SmearRecord
from gonadia.study.store import Input, Study


def build_tables(study: Study, slides: list[SlideRows]) -> Results:
    """Build the tables of each job that has run. The groups are compared when `Results` is asked for it."""
    cards, inputs = [Card(**run["card"]) for run in study.runs()], study.inputs()
    calls = {smear.file: CorrectedSmear(study, smear).call for smear in study.smears()}
    smears, tables = _described(_smears(calls), samples := _samples(study, inputs)), {}
    if any(card.task == SMEAR_JOB for card in cards):
        columns = dict.fromkeys(["file", "animal", "date", *smears.columns.drop(DAY_DECISION)])
        tables["smears"] = smears[list(columns)]
    if tables or stored_scores(study):
        tables["days"] = days = _days(study, smears)
        tables |= _cycle_tables(study, days) if len(days) else {}
    if testis := [card for card in cards if card.task == "testis"]:
        samples = samples if samples.date.notna().any() else samples.drop(columns="date")
        tables |= {name: _described(table, samples) for name, table in slide_tables(slides, testis).items()}
        if len(findings := findings_table(study)):
            findings.insert(1, "protocol", findings.file.map({entry.file: entry.job for entry in inputs}))
            # A pathologist's finding counts even if the model's analysis of that slide is in doubt.
            tables["findings"] = _described(findings, samples.drop(columns="held_back", errors="ignore"))
    return Results(study, tables | record_tables(study, tables), slides)


def day_rows(study: Study, inputs: list[Input], calls: Mapping[str, SmearRecord]) -> pd.DataFrame:
    """The table of days from these smears' calls, by file. The review shows it before it is written."""
    return _days(study, _described(_smears(calls), _samples(study, inputs)))


def _days(study: Study, smears: pd.DataFrame) -> pd.DataFrame:
    periods = study.setting("periods", [])
    return day_table(smears, stored_scores(study), animal_groups(study), periods, rules_of(study))


def today_rows(study: Study, days: pd.DataFrame) -> pd.DataFrame:
    """The table of the latest day, from a table of days that has rows."""
    expected = cycling_animals(study) | awaited_animals(study)
    groups = {name: group for name, group in animal_groups(study).items() if name in expected}
    return today_table(days, groups, rules_of(study).species)


def _samples(study: Study, inputs: list[Input]) -> pd.DataFrame:
    """By file: its animal, date, group, and whatever else a sheet or its name says. A duplicate has none."""
    samples, groups, rows = study.samples(), animal_groups(study), dict[str, dict[str, str | None]]()
    for entry in inputs:
        if sample := samples.get(entry.id):
            rows[entry.file] = {**sheet_row(sample), "date": sample.date, "group": groups[sample.animal]}
            for name in ("duplicate_of", "held_back"):
                if name in rows[entry.file]:  # one of the tables was edited, and given as a sheet
                    rows[entry.file][f"sheet_{name}"] = rows[entry.file].pop(name)
    files = {entry.id: entry.file for entry in inputs}
    rows |= {files[number]: {"duplicate_of": first} for number, first in study.duplicates().items()}
    for slide in (slide for slide in study.slides() if slide.is_held_back):
        rows.setdefault(slide.file, {})["held_back"] = ";".join(slide.doubts)
    columns = dict.fromkeys(["animal", "date", "group", *(name for row in rows.values() for name in row)])
    return pd.DataFrame(list(rows.values()), list(rows), list(columns), dtype=object)


def _described(table: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """A sheet's own `stage`, or any other column that the table has already, becomes `sheet_stage`."""
    own = samples.reindex(table.file).set_axis(table.index)
    own = own.loc[:, own.notna().any() | own.columns.isin(["animal", "date", "group"])]
    for name in own.columns.intersection(table.columns):
        renamed = f"sheet_{name}"
        while renamed in own:
            renamed = f"sheet_{renamed}"
        own = own.rename(columns={name: renamed})
    return pd.concat([table, own], axis=1)


def _smears(calls: Mapping[str, SmearRecord]) -> pd.DataFrame:
    rows = [{"file": file} | smear_row(call) for file, call in calls.items()]
    stages = FOUR_STAGES if any("p_metestrus" in row for row in rows) else STAGES
    columns = [
        *("file", "stage", "model_stage", *(f"p_{stage}" for stage in stages), "confidence", "needs_review"),
        *("flags", *CELL_TYPES, *(f"pct_{name}" for name in CELL_TYPES), "reviewed", DAY_DECISION),
    ]
    kinds = dict.fromkeys(CELL_TYPES, "Int64") | dict.fromkeys(["needs_review", "reviewed"], "bool")
    return pd.DataFrame(rows, columns=columns).astype(kinds | {"confidence": "float"})


def _cycle_tables(study: Study, days: pd.DataFrame) -> Tables:
    cycling = cycling_animals(study)
    groups = {animal: group for animal, group in animal_groups(study).items() if animal in cycling}
    cycles, transitions = cycle_tables(days, groups, study.setting("periods", []), rules_of(study))
    return {"today": today_rows(study, days), "cycles": cycles, "transitions": transitions}
