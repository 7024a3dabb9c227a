"""The choices that hold for a whole study, such as its control group, its periods and its cycle rules."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from gonadia.analysis.calendar import calendar_of, day_indices
from gonadia.analysis.rules import Rules, load_rules
from gonadia.errors import GonadiaError, Remedy
from gonadia.options import PathLike, as_list
from gonadia.sheets.dates import read_days
from gonadia.sheets.reference import read_reference
from gonadia.sheets.spellings import group_key
from gonadia.study.animals import animal_groups
from gonadia.study.store import Study
from gonadia.testis.protocol import Protocol, Reference

_DASHES = Remedy("--")  # before the name of an option

Period = tuple[str, str | None, str | None]  # name, first day and last day; an end may be open

# For each choice, the function that turns what a user gives into what the study stores.
CHOICES: dict[str, Callable[[Study, Any], object]] = {
    "control": lambda study, name: name and _group_called(study, name),
    "periods": lambda _, texts: parse_periods(texts),
    "rules": lambda _, name: load_rules(os.fspath(name)).model_dump(),
    "baseline": lambda _, name: name.strip(),
    "primary": lambda _, names: [name.strip() for name in as_list(names) if name.strip()],
    "references": lambda study, path: _with_reference(study, path) if os.fspath(path) else {},
    "codes": lambda _, text: text,
}


def store_choices(study: Study, **given: object) -> None:
    """Store and log some of `CHOICES`. None leaves a choice as it is, and an empty value takes it away."""
    for name, value in given.items():
        if value is not None:
            before = study.setting(name)
            study.set_setting(name, CHOICES[name](study, value))
            if study.setting(name) != before:
                was, now = _as_text(before), _as_text(study.setting(name))
                study.history.changed("study", name, was, now + " (edited)" * (now == was))


def rules_of(study: Study) -> Rules:
    return Rules(**study.setting("rules", {}))


def control_of(study: Study, groups: Iterable[str | None]) -> str | None:
    """The control as `groups` spell it, if it still is among them."""
    control = group_key(study.setting("control", ""))
    return next((group for group in groups if group and group_key(group) == control), None)


def reference_of(study: Study, protocol: Protocol) -> Reference | None:
    """The stage frequencies that the user gave for this protocol, or else its own."""
    given = study.setting("references", {}).get(protocol.name)
    return Reference(**given) if given else protocol.reference


def periods_by_day(periods: Sequence[Period], days: Iterable[str]) -> dict[str, str]:
    """The period of each day that lies in one."""
    days = set(days)
    index = day_indices([*days, *(end for _, *ends in periods for end in ends if end)])
    return {
        day: name
        for name, first, last in periods
        for day in days
        if calendar_of(day) == calendar_of(first or last or "")
        and index[first or day] <= index[day] <= index[last or day]
    }


def parse_periods(texts: Sequence[str]) -> list[Period]:
    """Read texts of the form `NAME=FIRST..LAST`. Periods that overlap are refused."""

    def refusal(text: str, cause: str) -> GonadiaError:
        return GonadiaError(_DASHES + f"period {text}: {cause}")

    names: dict[str, str] = {}
    ends: dict[tuple[str, int], str] = {}
    for text in filter(None, as_list(texts)):
        name, _, span = text.rpartition("=")
        first, dots, last = map(str.strip, span.partition(".."))
        if not (name.strip() and dots and (first or last)):
            raise refusal(text, "write NAME=FIRST..LAST, as in dosing=2026-03-16..2026-03-29")
        names[text] = name.strip()
        ends |= {(text, side): day for side, day in enumerate((first, last)) if day}
    days = read_days(ends, lambda place, cause: refusal(place[0], cause))
    periods = {text: (name, days.get((text, 0)), days.get((text, 1))) for text, name in names.items()}
    held = {text: periods_by_day([period], days.values()).keys() for text, period in periods.items()}
    for text in periods:
        if not held[text]:
            raise refusal(text, "it ends before it starts")
    for text, other in combinations(periods, 2):
        if held[text] & held[other]:
            raise refusal(text, f"it overlaps {other}")
    return list(periods.values())


def _group_called(study: Study, name: str) -> str:
    groups = {group_key(group): group for group in animal_groups(study).values() if group}
    if group_key(name) not in groups:
        known = (
            f"the groups are {', '.join(groups.values())}" if groups else "add a sheet with a column group"
        )
        raise GonadiaError(_DASHES + f"control {name}: no animal is in this group; {known}")
    return groups[group_key(name)]


def _with_reference(study: Study, path: PathLike) -> dict[str, object]:
    """The study's references by protocol. The sheet becomes that of each protocol that has all its stages."""
    reference, fitting = read_reference(Path(path)), {}
    protocols = {slide.job: slide.protocol for slide in study.slides()}
    for job, protocol in protocols.items():
        stages = {_plain(stage): stage for stage in protocol.stages}
        if all(_plain(stage) in stages for stage in reference.percent):
            percents = {stages[_plain(stage)]: percent for stage, percent in reference.percent.items()}
            fitting[job] = Reference(source=reference.source, percent=percents).model_dump()
    if not fitting:
        known = "; ".join(f"{job} has {', '.join(scheme.stages)}" for job, scheme in protocols.items())
        raise GonadiaError(f"{path}: its stages are not those of this study: {known or 'it has no slides'}")
    return study.setting("references", {}) | fitting


def _plain(stage: str) -> str:
    """Papers print a range with a dash, which is typed as a hyphen."""
    return re.sub(r"\W+", "-", stage.casefold())


def _as_text(choice: object) -> str:
    if isinstance(choice, dict):  # rules have a name, and references go by protocol
        return choice.get("name") or ", ".join(choice)
    if isinstance(choice, list):  # of endpoints, or of periods
        return ", ".join(
            own if isinstance(own, str) else "{}={}..{}".format(*(part or "" for part in own))
            for own in choice
        )
    return str(choice or "")
