"""Print the latest day: who is in which stage, whom to mate, and what to photograph again."""

import pandas as pd

from gonadia.analysis.rules import CYCLE
from gonadia.cli.terminal import say
from gonadia.outputs.today import retake_note
from gonadia.paths import TABLES
from gonadia.report.wording import NAMES_SHOWN, listed
from gonadia.smear.stage import UNSCORABLE
from gonadia.study.store import Row


def say_today(today: pd.DataFrame) -> None:
    """A line per stage and the top of the mating list, so that a rack of 40 fits on a screen."""
    say("")
    say(f"Latest day, {' and '.join(today.date.unique())}:")
    animals: dict[str, list[str]] = {name: [] for name in (*CYCLE, UNSCORABLE, "missing")}
    for row in today.to_dict("records"):
        animals["missing" if row["status"] == "missing" else row["stage"]].append(_with_remarks(row))
    for stage, names in animals.items():
        if names:
            say(f"  {stage:<11}{len(names):>3}  {', '.join(names)}")
    if len(ranked := today.dropna(subset="mating_order").sort_values("mating_order")):
        _say_mating_list(ranked)
    say("")


def say_retakes(smears: pd.DataFrame) -> None:
    """The photographs that got no stage and belong to no day, so that no daily list names them."""
    lost = smears[(smears.stage == UNSCORABLE) & (smears.animal.isna() | smears.date.isna())]
    for note, files in lost.file.groupby(lost["flags"].map(retake_note)):
        say(f"No stage for {listed(files)} ({note}).")


def _with_remarks(row: Row) -> str:
    remarks = [row["note"]] if pd.notna(row["note"]) else []
    if row["status"] == "doubtful":
        remarks.append(f"doubtful: {row['flags'].replace(';', ', ')}")
    elif row["status"] == "missing" and pd.notna(row["last_date"]):
        remarks.append(f"last seen {row['last_date']}")
    return row["animal"] + f" ({'; '.join(remarks)})" * bool(remarks)


def _say_mating_list(ranked: pd.DataFrame) -> None:
    """The first dozen, and at least every animal that is in proestrus."""
    shown = ranked[: max([NAMES_SHOWN, *ranked.mating_order[ranked.stage == "proestrus"]])]
    width = max(map(len, ["animal", *shown.animal]))
    say(f"Mating list (forecast table: {ranked.forecast_table.iloc[0]}):")
    say(f"  {'animal':<{width}}  stage       proestrus today  tomorrow  yesterday  days in stage")
    for row in shown.to_dict("records"):
        stage = row["stage"] + "?" * (row["status"] == "doubtful")
        yesterday, note = (row[name] if pd.notna(row[name]) else "" for name in ("stage_yesterday", "note"))
        chances = f"{row['p_proestrus']:>15.0%}  {row['p_proestrus_tomorrow']:>8.0%}"
        record = f"{yesterday:<9}  {row['days_in_stage']:>13}"
        say(f"  {row['animal']:<{width}}  {stage:<10}  {chances}  {record}  {note}".rstrip())
    if len(ranked) > len(shown):
        say(f"  and {len(ranked) - len(shown):,} more; sort {TABLES}/today.csv by mating_order")
