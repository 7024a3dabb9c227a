"""What the page shows of flags, failed files and doubtful smears."""

import tomllib
from importlib.resources import files

import pandas as pd

from gonadia.outputs.results import Tables
from gonadia.smear.stage import FOUR_STAGES
from gonadia.study.identity.told import rows_without_file
from gonadia.study.store import Input, Row, Study

EXAMPLES_PER_STAGE = 4
DOUBTFUL_PICTURED = 24
ROWS_LISTED = 60
GLOSSARY = tomllib.loads((files("gonadia.report") / "glossary.toml").read_text(encoding="utf-8"))


def smear_pictures(study: Study, inputs: list[Input], smears: pd.DataFrame) -> Row:
    """Examples of each stage, spread evenly over its sound fields, and the most doubtful fields."""
    by_file, smears = {entry.file: entry for entry in inputs}, smears.fillna({"animal": "", "date": ""})

    def pictured(table: pd.DataFrame) -> list[Row]:
        return [row | {"picture": study.preview(by_file[row["file"]])} for row in table.to_dict("records")]

    sound = (smears[~smears.needs_review & (smears.stage == stage)] for stage in FOUR_STAGES)
    examples = [own[:: max(1, len(own) // EXAMPLES_PER_STAGE)][:EXAMPLES_PER_STAGE] for own in sound]
    doubtful = smears[smears.needs_review].sort_values("confidence", na_position="first", kind="stable")
    shown = {"examples": pictured(pd.concat(examples)), "doubtful": pictured(doubtful[:DOUBTFUL_PICTURED])}
    return shown | {"n_doubtful": len(doubtful), "has_metestrus": "p_metestrus" in smears}


def quality_section(study: Study, inputs: list[Input], tables: Tables) -> Row:
    samples, days = study.samples(), tables.get("days", pd.DataFrame(columns=["flags"]))
    flagged_days = days[days["flags"] != ""]
    return {
        "flags": [row for kind in GLOSSARY if f"{kind}s" in tables for row in _flags(tables, kind)],
        "days": flagged_days[:ROWS_LISTED].to_dict("records"),
        "n_days": len(flagged_days),
        "failures": study.failures(),
        "rows_without_file": rows_without_file(study),
        "files_without_row": [entry.file for entry in inputs if entry.id not in samples] if samples else [],
        "skipped": sorted({file for run in study.runs() for file in run["skipped"]}),
        "projected": [f"{entry.file} ({entry.projection})" for entry in study.smears() if entry.projection],
    }


def _flags(tables: Tables, kind: str) -> list[Row]:
    table = tables[f"{kind}s"]
    flags = table["flags"][table["flags"] != ""].astype(str).str.split(";").explode()
    excluded = table.excluded if "excluded" in table else table.stage == "unscorable"
    counts = excluded[flags.index].groupby(flags.to_numpy()).agg(["size", "sum"])
    return [
        {"kind": kind, "flag": flag, "n": n, "excluded": int(n_excluded), "meaning": _meaning(kind, flag)}
        for flag, n, n_excluded in counts.sort_values("size", ascending=False, kind="stable").itertuples()
    ]


def _meaning(kind: str, flag: str) -> str:
    general = next((part for part in ("missing-", "low-", "extra-", "-or-") if part in flag), flag)
    return GLOSSARY[kind].get(flag) or GLOSSARY[kind].get(general) or GLOSSARY["smear"].get(flag, "")
